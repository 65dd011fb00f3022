package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/batch"
	"github.com/weir/weir/internal/config"
)

// These are the largest values of --concurrency and --max-cost.
const (
	maxBatchConcurrency = 100_000
	maxBatchDollars     = 10_000_000
)

func batchCommand() *cobra.Command {
	var flags batchFlags
	cmd := &cobra.Command{
		Use:   "batch FILE",
		Short: "Run a spreadsheet or a file of requests at the full quota; run it again to carry on",
		Long: `Run a file of requests, one JSON object a line, at the full quota. Run it again to carry on.
With --prompt and --model, the file is CSV or TSV, and each row fills in the prompt.

The exit status is 0 if every row was answered, 2 if some failed, 3 if it stopped early,
and 1 if it could not begin.`,
		Example: `  weir batch --config weir.yaml in.csv --prompt 'Summarise: {text}' --model gpt-4.1 --table out.csv
  weir batch --config weir.yaml in.jsonl --output out.jsonl
  weir batch --upstream https://api.openai.com/v1 in.jsonl --dry-run`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return flags.run(cmd, args[0])
		},
	}
	flags.declare(cmd)
	return cmd
}

// batchFlags holds the flags of weir batch. They are unchecked until validate has passed them.
type batchFlags struct {
	source source
	job    batch.Job // Most flags set a field of it, and run fills in the others.
	keyEnv string
	dryRun bool
}

func (f *batchFlags) declare(cmd *cobra.Command) {
	f.source.declare(cmd)
	f.declareSheet(cmd)
	set := cmd.Flags()
	set.StringVarP(&f.job.Output, "output", "o", "", "the `file` of results, which is also the job's state")
	set.StringVar(&f.keyEnv, "key-env", "",
		"with --upstream, the `variable` that holds the key (default the vendor's, such as OPENAI_API_KEY)")
	set.StringVar(&f.job.URL, "url", "/v1/chat/completions", "the `path` for rows that have none")
	set.BoolVar(&f.job.RetryFailed, "retry-failed", false, "send the rows that have failed again")
	set.BoolVar(&f.job.RedoChanged, "redo-changed", false,
		"send the rows that have changed since they were answered again")
	set.BoolVar(&f.job.NoFallback, "no-fallback", false, "wait for a model that is down, in place of using its fallback")
	set.Float64Var(&f.job.MaxCost, "max-cost", 0, "stop before all runs together cost more than so many `dollars`")
	set.DurationVar(&f.job.MaxWait, "max-wait", time.Hour, "stop when an outage has lasted this long; 0 is never")
	set.IntVar(&f.job.Concurrency, "concurrency", 1000, "the most `rows` in flight")
	set.BoolVar(&f.dryRun, "dry-run", false, "check every row, and estimate tokens, cost and time")
}

// validate returns the first thing that is wrong with the flags.
func (f *batchFlags) validate(cmd *cobra.Command) error {
	// The job takes a MaxCost of zero for no limit, which is not what someone who types 0 means.
	maxCostGiven := cmd.Flags().Changed("max-cost")
	maxCostValid := f.job.MaxCost > 0 && f.job.MaxCost <= maxBatchDollars
	switch {
	case f.job.Output == "" && !f.dryRun:
		return errors.New("--output is required")
	case f.job.Concurrency < 1 || f.job.Concurrency > maxBatchConcurrency:
		return fmt.Errorf("--concurrency must be from 1 to %d", maxBatchConcurrency)
	case maxCostGiven && !maxCostValid:
		return fmt.Errorf("--max-cost must be above 0, and at most %d", maxBatchDollars)
	case f.keyEnv != "" && f.source.upstream == "":
		return errors.New("--key-env goes with --upstream; a configuration file has api_key")
	case f.keyEnv != "" && os.Getenv(f.keyEnv) == "":
		return fmt.Errorf("--key-env: %s is not set", f.keyEnv)
	}
	return nil
}

func (f *batchFlags) run(cmd *cobra.Command, input string) error {
	if err := f.resolveSheet(cmd, input); err != nil {
		return err
	}
	if err := f.validate(cmd); err != nil {
		return err
	}
	file, err := f.source.load()
	if err != nil {
		return err
	}
	if f.source.upstream != "" {
		setKeyFromEnv(file, f.keyEnv)
	}

	job := f.job
	job.Input = input
	job.Config = file.Engine()
	job.Config.Prices.OnChange = reportPrices
	job.Log = os.Stderr
	job.Terminal = isTerminal(os.Stderr)
	collectMoreOften()
	if f.dryRun {
		return job.DryRun(cmd.OutOrStdout())
	}

	// With Redis, the job keeps to the same quotas as the gateways that share it.
	if file.Redis.URL != "" {
		store, err := file.Redis.Open(reportRedis)
		if err != nil {
			return err
		}
		defer func() {
			if err := store.Close(); err != nil {
				reportRedis(err)
			}
		}()
		job.Config.Store = store
	}
	return job.Run(cmd.Context(), cmd.OutOrStdout())
}

// setKeyFromEnv gives the provider of --upstream the key in the named variable, or by default in its
// vendor's. So a host of no known vendor is never sent a key that was meant for another.
func setKeyFromEnv(file config.File, variable string) {
	resolved, _ := file.Resolve() // Loading has already checked the file.
	for name, provider := range file.Providers {
		vendorVariable := strings.ToUpper(resolved.Providers[name].Vendor) + "_API_KEY"
		provider.APIKey = os.Getenv(cmp.Or(variable, vendorVariable))
		file.Providers[name] = provider
	}
}

// reportRedis says why Redis has been lost, or with a nil error that it is back.
func reportRedis(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "redis:", err)
	} else {
		fmt.Fprintln(os.Stderr, "redis: back")
	}
}

// reportPrices says why the price list cannot be used, or with a nil error that it has been read again.
func reportPrices(err error) {
	if err != nil {
		fmt.Fprintf(os.Stderr, "prices: %v; the last good list stays in use\n", err)
	} else {
		fmt.Fprintln(os.Stderr, "prices: read again")
	}
}

func isTerminal(f *os.File) bool {
	info, err := f.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
