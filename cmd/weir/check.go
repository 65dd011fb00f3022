package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
)

func checkCommand() *cobra.Command {
	var path string
	var testAlert bool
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
			if testAlert {
				return sendTestAlerts(cmd, file)
			}
			return showSettings(cmd, file)
		},
	}
	declareConfigFlag(cmd, &path)
	cmd.Flags().BoolVar(&testAlert, "send-test-alert", false,
		"send a test to each of the alerts, in place of showing the settings")
	return cmd
}

// showSettings prints the settings in effect. Warnings go to standard error, so that the output is
// itself a configuration file.
func showSettings(cmd *cobra.Command, file config.File) error {
	settings, err := file.Show()
	if err != nil {
		return err
	}
	for _, warning := range file.Warnings() {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
	}
	_, err = fmt.Fprint(cmd.OutOrStdout(), settings)
	return err
}

// sendTestAlerts tries every alert target, even after one has failed.
func sendTestAlerts(cmd *cobra.Command, file config.File) error {
	if len(file.Alerts) == 0 {
		return errors.New("the file has no alerts to test")
	}
	var errs []error
	for i, target := range file.Alerts {
		if err := target.Test(cmd.Context()); err != nil {
			errs = append(errs, fmt.Errorf("alerts.%d (%s): %w", i, target.Kind, err))
		} else {
			fmt.Fprintf(cmd.OutOrStdout(), "alerts.%d (%s): delivered\n", i, target.Kind)
		}
	}
	return errors.Join(errs...)
}
