package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
)

// source holds the flags that say where a command's settings come from. That is the file at path,
// unless upstream is set: then they are the defaults for that one provider.
type source struct {
	path     string
	upstream string
}

func (s *source) declare(cmd *cobra.Command) {
	declareConfigFlag(cmd, &s.path)
	cmd.Flags().StringVar(&s.upstream, "upstream", "", "a provider's base `URL`, to run with no file")
	cmd.MarkFlagsMutuallyExclusive("config", "upstream")
}

func declareConfigFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "config", "weir.yaml", "the configuration `file`")
}

func (s *source) load() (config.File, error) {
	if s.upstream != "" {
		return config.ForUpstream(s.upstream)
	}
	return config.Load(s.path)
}

// watchable reports whether the settings come from a regular file. A pipe, such as a shell's process
// substitution, can be read only once.
func (s *source) watchable() bool {
	if s.upstream != "" {
		return false
	}
	info, err := os.Stat(s.path)
	return err == nil && info.Mode().IsRegular()
}
