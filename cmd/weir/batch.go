package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/batch"
	"github.com/weir/weir/internal/config"
)

func batchCommand() *cobra.Command {
	var (
		source source
		job    batch.Job
		keyEnv string
		dryRun bool
	)
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Run a file of requests at the full quota; run it again to carry on",
		Long: `Run a file of requests, one JSON object a line, at the full quota. Run it again to carry on.

The exit status is 0 if every row was answered, 2 if some failed, and 3 if it stopped early.`,
		Example: `  weir batch --config weir.yaml in.jsonl --output out.jsonl
  weir batch --upstream https://api.openai.com/v1 in.jsonl --dry-run`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case job.Output == "" && !dryRun:
				return errors.New("--output is required")
			case job.Concurrency < 1 || job.Concurrency > 100_000:
				return errors.New("--concurrency must be from 1 to 100000")
			case cmd.Flags().Changed("max-cost") && !(job.MaxCost > 0 && job.MaxCost <= 1e7):
				return errors.New("--max-cost must be above 0, and at most 10000000")
			case keyEnv != "" && source.upstream == "":
				return errors.New("--key-env goes with --upstream; a configuration file has api_key")
			case keyEnv != "" && os.Getenv(keyEnv) == "":
				return fmt.Errorf("--key-env: %s is not set", keyEnv)
			}
			file, err := source.load()
			if err != nil {
				return err
			}
			if source.upstream != "" {
				takeKey(file, keyEnv)
			}
			info, err := os.Stderr.Stat()
			job.Input, job.Config, job.Log, job.Terminal = args[0], file.Engine(), os.Stderr, err == nil && info.Mode()&os.ModeCharDevice != 0
			if os.Getenv("GOGC") == "" { // the index of a large job is most of the heap, and has no pointers to scan
				debug.SetGCPercent(40)
			}
			if dryRun {
				return job.DryRun(cmd.OutOrStdout())
			}
			if file.Redis.URL != "" { // so that it keeps to the same quotas as the gateways
				store, err := file.Redis.Open(func(err error) { fmt.Fprintln(os.Stderr, "redis:", cmp.Or[any](err, "back")) })
				if err != nil {
					return err
				}
				defer store.Close()
				job.Config.Store = store
			}
			return job.Run(cmd.Context(), cmd.OutOrStdout())
		},
	}
	source.declare(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&job.Output, "output", "o", "", "the `file` of results, which is also the job's state")
	flags.StringVar(&keyEnv, "key-env", "", "with --upstream, the `variable` that holds the key (default the vendor's, such as OPENAI_API_KEY)")
	flags.StringVar(&job.URL, "url", "/v1/chat/completions", "the `path` for rows that have none")
	flags.BoolVar(&job.RetryFailed, "retry-failed", false, "send the rows that have failed again")
	flags.BoolVar(&job.RedoChanged, "redo-changed", false, "send the rows that have changed since they were answered again")
	flags.Float64Var(&job.MaxCost, "max-cost", 0, "stop before all runs together cost more than so many `dollars`")
	flags.DurationVar(&job.MaxWait, "max-wait", time.Hour, "stop when an outage has lasted this long; 0 is never")
	flags.IntVar(&job.Concurrency, "concurrency", 1000, "the most `rows` in flight")
	flags.BoolVar(&dryRun, "dry-run", false, "check every row, and estimate tokens, cost and time")
	return cmd
}

// takeKey gives the upstream its key. An unknown host gets none by default: it may not be meant to have one.
func takeKey(file config.File, variable string) {
	resolved, _ := file.Resolve() // it has been checked
	for name, p := range file.Providers {
		p.APIKey = os.Getenv(cmp.Or(variable, strings.ToUpper(resolved.Providers[name].Vendor)+"_API_KEY"))
		file.Providers[name] = p
	}
}
