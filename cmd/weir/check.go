package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/probe"
)

func checkCommand() *cobra.Command {
	var path string
	var testAlert, probeModels bool
	var probeTimeout time.Duration
	cmd := &cobra.Command{
		Use:   "check [file]",
		Short: "Validate a configuration file and show the settings in effect",
		Example: `  weir check
  weir check examples/free-tier.yaml
  weir check --probe`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				if cmd.Flags().Changed("config") {
					return errors.New("name the file once, with --config or as an argument")
				}
				path = args[0]
			}
			if cmd.Flags().Changed("probe-timeout") && !probeModels {
				return errors.New("--probe-timeout needs --probe")
			}
			if probeTimeout <= 0 {
				return errors.New("--probe-timeout must be more than zero")
			}
			file, err := config.Load(path)
			if err != nil {
				return err
			}
			if testAlert {
				return sendTestAlerts(cmd, file)
			}
			if probeModels {
				return runProbe(cmd, file, probeTimeout)
			}
			return showSettings(cmd, file)
		},
	}
	declareConfigFlag(cmd, &path)
	cmd.Flags().BoolVar(&testAlert, "send-test-alert", false,
		"send a test to each of the alerts, in place of showing the settings")
	cmd.Flags().BoolVar(&probeModels, "probe", false,
		"make one tiny call to each model, which may be billed, in place of showing the settings")
	cmd.Flags().DurationVar(&probeTimeout, "probe-timeout", 30*time.Second, "how long each model has to answer the probe")
	cmd.MarkFlagsMutuallyExclusive("probe", "send-test-alert")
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

// runProbe warns of the cost, calls the models, and prints what it has found.
func runProbe(cmd *cobra.Command, file config.File, timeout time.Duration) error {
	p, err := probe.New(file.Engine())
	if err != nil {
		return err
	}
	defer p.Close()
	fmt.Fprintf(cmd.ErrOrStderr(), "Probing %d of %d models, with one tiny call each. These calls may be billed.\n",
		p.Calls(), len(file.Models))
	report, err := p.Run(cmd.Context(), timeout)
	if err != nil {
		return err
	}
	fmt.Fprint(cmd.OutOrStdout(), report)
	return report.Err()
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
