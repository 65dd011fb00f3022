package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/usage"
	"github.com/weir/weir/internal/usage/disk"
)

func usageCommand() *cobra.Command {
	var flags usageFlags
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Show the gateway's calls, tokens and cost over the last 13 months",
		Long: `Show the gateway's calls, tokens and cost over the last 13 months. Days are in UTC.

It reads the history from Redis or data_dir, whether or not the gateway is running. The exit status is 1
if a part of it could not be read.`,
		Example: `  weir usage
  weir usage --by client --since 2026-11 --until 2026-11
  weir usage --by day,model --since 2026-12-01 --format csv > usage.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return flags.run(cmd) },
	}
	flags.declare(cmd)
	return cmd
}

// usageFlags holds the flags of weir usage, as they were typed.
type usageFlags struct {
	path   string
	by     string
	since  string
	until  string
	format string
}

func (f *usageFlags) declare(cmd *cobra.Command) {
	declareConfigFlag(cmd, &f.path)
	set := cmd.Flags()
	set.StringVar(&f.by, "by", usage.DefaultBy, "the `list` to group by, of client, model, route, provider and day")
	set.StringVar(&f.since, "since", "", "the first `day` or month (default the month of --until)")
	set.StringVar(&f.until, "until", "", "the last `day` or month, which is included (default today)")
	set.StringVar(&f.format, "format", "table", "table, json or csv")
}

func (f *usageFlags) run(cmd *cobra.Command) error {
	write, known := map[string]func(*usage.Report, io.Writer) error{
		"table": (*usage.Report).WriteTable,
		"json":  (*usage.Report).WriteJSON,
		"csv":   (*usage.Report).WriteCSV,
	}[f.format]
	if !known {
		return fmt.Errorf("--format: %q is not table, json or csv", f.format)
	}
	query, err := usage.ParseQuery(f.by, f.since, f.until, usage.DayOf(time.Now()))
	if err != nil {
		return fmt.Errorf("--%w", err)
	}
	storage, err := f.storage(cmd)
	if err != nil {
		return err
	}
	report, err := readUsage(cmd, storage, query)
	if err != nil {
		return err
	}

	if err := write(report, cmd.OutOrStdout()); err != nil {
		return err
	}
	if query.Since < report.KeptSince {
		fmt.Fprintf(cmd.ErrOrStderr(), "note: nothing is kept from before %v\n", report.KeptSince)
	}
	for _, notice := range report.Notices {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", notice)
	}
	if len(report.Notices) > 0 {
		return errors.New("these figures are incomplete")
	}
	return nil
}

// storage says where the history is. With no file, it is where weir serve --upstream keeps it.
func (f *usageFlags) storage(cmd *cobra.Command) (config.Storage, error) {
	storage, err := config.LoadStorage(f.path)
	if errors.Is(err, fs.ErrNotExist) && !cmd.Flags().Changed("config") {
		if _, dirErr := os.Stat(config.DefaultStorage().DataDir); dirErr == nil {
			return config.DefaultStorage(), nil
		}
	}
	return storage, err
}

func readUsage(cmd *cobra.Command, storage config.Storage, query usage.Query) (*usage.Report, error) {
	if storage.Redis.URL == "" {
		folder := disk.In(storage.DataDir)
		if _, err := os.Stat(folder.Dir); err != nil {
			// A relative data_dir is easily looked for in the wrong place, which must not pass for no usage.
			path, _ := filepath.Abs(folder.Dir)
			fmt.Fprintf(cmd.ErrOrStderr(), "note: no history is to be found in %s\n", path)
		}
		return usage.Read(cmd.Context(), folder, query)
	}
	store, err := storage.Redis.Open(reportRedis)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	return usage.Read(cmd.Context(), store, query)
}
