package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
)

func checkCommand() *cobra.Command {
	var path string
	cmd := &cobra.Command{
		Use:   "check [file]",
		Short: "Validate a configuration file and show the settings in effect",
		Example: `  weir check
  weir check examples/free-tier.yaml`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if cmd.Flags().Changed("config") {
					return errors.New("name the file once, with --config or as an argument")
				}
				path = args[0]
			}
			file, err := config.Load(path)
			if err != nil {
				return err
			}
			settings, err := file.Show()
			if err != nil {
				return err
			}
			for _, warning := range file.Warnings() {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), settings)
			return err
		},
	}
	cmd.Flags().StringVar(&path, "config", "weir.yaml", "the configuration `file`")
	return cmd
}
