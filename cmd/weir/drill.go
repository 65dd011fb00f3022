package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/drill"
)

func drillCommand() *cobra.Command {
	var (
		plan                        drill.Plan
		path, trace, format, output string
	)
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "See what a configuration does when its provider misbehaves; nothing is sent anywhere",
		Long: `Run the real engine, on a faster clock, against simulated providers that misbehave.

The exit status is 2 if a threshold is missed.`,
		Example: `  weir drill --config weir.yaml
  weir drill --only flaky,outage --min-answered 99 --format html --output drill.html`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			render := map[string]func(*drill.Report, io.Writer) error{"table": (*drill.Report).Table, "json": (*drill.Report).JSON, "html": (*drill.Report).HTML}[format]
			if render == nil {
				return fmt.Errorf("--format: %q is not table, json or html", format)
			}
			text, err := config.Read(path)
			if err != nil {
				return err
			}
			file, err := parseWithoutSecrets(path, text)
			if err != nil {
				return err
			}
			if _, err := os.Stat(filepath.Dir(output)); err != nil { // better now than after the run
				return fmt.Errorf("--output: %w", err)
			}
			if plan.Config = file.Config; trace != "" {
				if plan.Trace, err = readTrace(trace); err != nil {
					return err
				}
			}
			report, err := plan.Run(cmd.Context(), cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			if output == "" {
				return errors.Join(render(report, cmd.OutOrStdout()), report.Err())
			}
			f, err := os.Create(output)
			if err != nil {
				return err
			}
			return errors.Join(render(report, f), f.Close(), report.Err())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&path, "config", "weir.yaml", "the configuration `file`")
	flags.StringVar(&plan.Model, "model", "", "the route or model to call (default the first route, or else the first model)")
	flags.Float64Var(&plan.Rate, "rate", 0, "`calls` a minute (default the trace's own, or 60, or less if the limits allow less)")
	flags.StringVar(&trace, "trace", "", "a CSV `file` of time, input tokens and output tokens, to take the traffic from")
	flags.DurationVar(&plan.Duration, "duration", 0, "how long the traffic lasts, in simulated time (default 3m, or longer at a low rate)")
	flags.DurationVar(&plan.Patience, "patience", 5*time.Minute, "how long a caller waits before it leaves")
	flags.StringSliceVar(&plan.Only, "only", nil, "the `drills` to run, of "+strings.Join(drill.Names(), ", "))
	flags.Float64Var(&plan.MinAnswered, "min-answered", 0, "the least `percent` that must be answered in each drill")
	flags.DurationVar(&plan.MaxP95, "max-p95", 0, "the longest that 95% of answers may take in each drill")
	flags.StringVar(&format, "format", "table", "table, json or html")
	flags.StringVarP(&output, "output", "o", "", "the `file` to write, in place of standard output")
	return cmd
}

// parseWithoutSecrets puts URLs in place of the variables that are not set, since a drill uses no key or URL.
func parseWithoutSecrets(path string, text []byte) (config.File, error) {
	unset := map[string]bool{}
	file, err := config.Parse(path, text, func(name string) (string, bool) {
		if value, ok := os.LookupEnv(name); ok {
			return value, true
		}
		if unset[name] = true; strings.Contains(name, "REDIS") || strings.Contains(name, "VALKEY") {
			return "redis://unset.invalid", true
		}
		return "http://unset.invalid/" + name, true
	})
	if err != nil && len(unset) > 0 {
		err = fmt.Errorf("%w\nthese variables are not set, and were taken for keys or URLs: %s", err, strings.Join(slices.Sorted(maps.Keys(unset)), ", "))
	}
	return file, err
}

func readTrace(path string) ([]drill.Arrival, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	trace, err := drill.ReadTrace(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return trace, nil
}
