package main

import (
	"cmp"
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

// reportFormats are the choices of --format.
var reportFormats = map[string]func(*drill.Report, io.Writer) error{
	"table":    (*drill.Report).Table,
	"json":     (*drill.Report).JSON,
	"html":     (*drill.Report).HTML,
	"markdown": (*drill.Report).Markdown,
}

// extensionFormats are those that the name of the output chooses. Any other name gets the table.
var extensionFormats = map[string]string{
	".json":     "json",
	".html":     "html",
	".htm":      "html",
	".md":       "markdown",
	".markdown": "markdown",
}

func drillCommand() *cobra.Command {
	var flags drillFlags
	cmd := &cobra.Command{
		Use:   "drill",
		Short: "See what a configuration does when its provider misbehaves; nothing is sent anywhere",
		Long: `Run the real engine, on a faster clock, against simulated providers that misbehave.

The exit status is 2 if a threshold is missed.`,
		Example: `  weir drill --config weir.yaml
  weir drill --only flaky,outage --min-answered 99 --output drill.html`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd)
		},
	}
	flags.declare(cmd)
	return cmd
}

// drillFlags holds the flags of weir drill. The format and the paths are checked by run, and the rest
// by the plan.
type drillFlags struct {
	plan       drill.Plan // Most flags set a field of it, and run fills in Config and Trace.
	configPath string
	tracePath  string
	format     string
	outputPath string
}

func (f *drillFlags) declare(cmd *cobra.Command) {
	declareConfigFlag(cmd, &f.configPath)
	set := cmd.Flags()
	set.StringVar(&f.plan.Model, "model", "",
		"the route or model to call (default the first route that no other lists, or else the first model)")
	set.StringVar((*string)(&f.plan.Format), "call-format", string(drill.Chat),
		"the `format` of the calls: chat, responses, messages or gemini")
	set.Float64Var(&f.plan.Rate, "rate", 0,
		"`calls` a minute (default the trace's own, or 60, or less if the limits allow less)")
	set.StringVar(&f.tracePath, "trace", "",
		"a CSV `file` of time, input tokens and output tokens, to take the traffic from")
	set.DurationVar(&f.plan.Duration, "duration", 0,
		"how long the traffic lasts, in simulated time (default 3m, or longer at a low rate)")
	set.DurationVar(&f.plan.Patience, "patience", 5*time.Minute, "how long a caller waits before it leaves")
	set.StringSliceVar(&f.plan.Only, "only", nil, "the `drills` to run, of "+strings.Join(drill.Names(), ", "))
	set.Float64Var(&f.plan.MinAnswered, "min-answered", 0, "the least `percent` that must be answered in each drill")
	set.DurationVar(&f.plan.MaxP95, "max-p95", 0, "the longest that 95% of answers may take in each drill")
	set.StringVar(&f.format, "format", "",
		"table, json, html or markdown (default by the extension of --output, or else table)")
	set.StringVarP(&f.outputPath, "output", "o", "", "the `file` to write the report to; standard output still gets the table")
}

// run writes the report even if a threshold was missed, and then returns the miss as its error.
func (f *drillFlags) run(cmd *cobra.Command) error {
	extension := strings.ToLower(filepath.Ext(f.outputPath))
	render, known := reportFormats[cmp.Or(f.format, extensionFormats[extension], "table")]
	if !known {
		return fmt.Errorf("--format: %q is not table, json, html or markdown", f.format)
	}
	text, err := config.Read(f.configPath)
	if err != nil {
		return err
	}
	file, err := parseWithoutSecrets(f.configPath, text)
	if err != nil {
		return err
	}
	// The output is created after the run, but a mistyped folder should not cost the user that wait.
	if _, err := os.Stat(filepath.Dir(f.outputPath)); err != nil {
		return fmt.Errorf("--output: %w", err)
	}
	if info, err := os.Stat(f.outputPath); err == nil && info.IsDir() {
		return fmt.Errorf("--output: %s is a folder", f.outputPath)
	}

	plan := f.plan
	plan.Config = file.Config
	if f.tracePath != "" {
		plan.Trace, err = readTrace(f.tracePath)
		if err != nil {
			return err
		}
	}
	report, err := plan.Run(cmd.Context(), cmd.ErrOrStderr())
	if err != nil {
		return err
	}

	if f.outputPath == "" || isStandardOutput(f.outputPath) {
		return errors.Join(render(report, cmd.OutOrStdout()), report.Err())
	}
	// The file comes first, since a reader of the table that stops early, such as head, ends the program.
	saveErr := saveReport(f.outputPath, report, render)
	return errors.Join(saveErr, report.Table(cmd.OutOrStdout()), report.Err())
}

// isStandardOutput reports whether a path, such as /dev/stdout, leads there. A table beside the report would spoil it.
func isStandardOutput(path string) bool {
	named, namedErr := os.Stat(path)
	stdout, stdoutErr := os.Stdout.Stat()
	return namedErr == nil && stdoutErr == nil && os.SameFile(named, stdout)
}

func saveReport(path string, report *drill.Report, render func(*drill.Report, io.Writer) error) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	renderErr := render(report, out)
	return errors.Join(renderErr, out.Close())
}

// parseWithoutSecrets parses a configuration file in which variables may be unset. A drill uses no key
// or URL, so it can run where the secrets are not at hand.
func parseWithoutSecrets(path string, text []byte) (config.File, error) {
	unset := map[string]bool{}
	file, err := config.Parse(path, text, func(name string) (string, bool) {
		if value, ok := os.LookupEnv(name); ok {
			return value, true
		}
		unset[name] = true
		return placeholder(name), true
	})
	if err != nil && len(unset) > 0 {
		names := strings.Join(slices.Sorted(maps.Keys(unset)), ", ")
		err = fmt.Errorf("%w\nthese variables are not set, and were taken for keys or URLs: %s", err, names)
	}
	return file, err
}

// placeholder returns a value for an unset variable. It is a URL, because that also passes for a key.
func placeholder(variable string) string {
	if strings.Contains(variable, "REDIS") || strings.Contains(variable, "VALKEY") {
		return "redis://unset.invalid"
	}
	// The name is included because some keys, such as those of clients, must differ from each other.
	return "http://unset.invalid/" + variable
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
