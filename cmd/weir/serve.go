package main

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/gateway"
	"github.com/weir/weir/weirredis"
)

func serveCommand() *cobra.Command {
	var (
		source source
		logs   logFlags
		listen string
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Example: `  weir serve --upstream https://api.openai.com/v1
  weir serve --config weir.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := logs.logger(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			file, err := source.load()
			if err != nil {
				return err
			}
			file.OnEvent = gateway.Log(log)
			if file.Redis.URL != "" {
				store, err := openRedis(file.Redis, func(err error) {
					if err != nil {
						log.Warn("redis lost", "cause", err)
					} else {
						log.Info("redis back")
					}
				})
				if err != nil {
					return err
				}
				defer store.Close()
				file.Store = store
			}
			t, err := weir.New(file.Config)
			if err != nil {
				return err
			}
			defer t.Close()
			l, err := gateway.Listen(cmp.Or(listen, file.Listen))
			if err != nil {
				return err
			}
			return gateway.Serve(cmd.Context(), l, gateway.New(t, file.Config), log)
		},
	}
	source.declare(cmd)
	logs.declare(cmd)
	cmd.Flags().StringVar(&listen, "listen", "", "the `address` to serve on, in place of the file's (default 127.0.0.1:8787)")
	return cmd
}

// source is where a command's settings come from.
type source struct{ path, upstream string }

func (s *source) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.path, "config", "weir.yaml", "the configuration `file`")
	cmd.Flags().StringVar(&s.upstream, "upstream", "", "a provider's base `URL`, to run with no file")
	cmd.MarkFlagsMutuallyExclusive("config", "upstream")
}

func (s *source) load() (config.File, error) {
	if s.upstream != "" {
		return config.ForUpstream(s.upstream)
	}
	return config.Load(s.path)
}

type logFlags struct{ level, format string }

func (f *logFlags) declare(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.level, "log-level", "info", "debug (a line for every call), info, warn or error")
	cmd.Flags().StringVar(&f.format, "log-format", "text", "text or json")
}

func (f *logFlags) logger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, fmt.Errorf("--log-level: %q is not debug, info, warn or error", f.level)
	}
	options := &slog.HandlerOptions{Level: level}
	switch f.format {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format: %q is not text or json", f.format)
}

func openRedis(r config.Redis, onChange func(error)) (*weirredis.Store, error) {
	roots, err := config.Authorities(r.CAFile)
	if err != nil {
		return nil, err
	}
	return weirredis.Open(r.URL, weirredis.Options{Prefix: r.Prefix, TLS: &tls.Config{RootCAs: roots}, OnChange: onChange})
}
