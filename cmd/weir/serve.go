package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/gateway"
)

func serveCommand() *cobra.Command {
	var (
		source source
		logs   logFlags
		listen string
	)
	load := func() (config.File, error) {
		file, err := source.load()
		file.Listen = cmp.Or(listen, file.Listen)
		return file, err
	}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Example: `  weir serve --upstream https://api.openai.com/v1
  weir serve --config weir.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			log, flush, err := logs.logger(cmd.ErrOrStderr())
			if err != nil {
				return err
			}
			defer flush()
			collectLessOften()
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			// A pipe can be read only once, and is not watched.
			var text []byte
			info, err := os.Stat(source.path)
			watched := source.upstream == "" && err == nil && info.Mode().IsRegular()
			if watched {
				text, _ = config.Read(source.path) // load reports an error
			}
			file, err := load()
			if err != nil {
				return err
			}
			g, err := gateway.New(file, log)
			if err != nil {
				return err
			}
			defer func() { err = errors.Join(err, g.Close()) }()
			l, err := g.Listen()
			if err != nil {
				return err
			}

			ctx, stop := context.WithCancel(cmd.Context())
			var watching sync.WaitGroup
			defer watching.Wait()
			defer stop()
			if watched {
				watching.Go(func() { g.Watch(ctx, source.path, text, hangups, load) })
			}
			return g.Serve(ctx, l)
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

// logger returns a log that never blocks, and a function that writes its last lines.
func (f *logFlags) logger(w io.Writer) (log *slog.Logger, flush func(), err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, nil, fmt.Errorf("--log-level: %q is not debug, info, warn or error", f.level)
	}
	if f.format != "text" && f.format != "json" {
		return nil, nil, fmt.Errorf("--log-format: %q is not text or json", f.format)
	}
	sink := gateway.NewSink(w, func(lines int) { log.Warn("log lines dropped", "lines", lines) })
	options := &slog.HandlerOptions{Level: level}
	if log = slog.New(slog.NewTextHandler(sink, options)); f.format == "json" {
		log = slog.New(slog.NewJSONHandler(sink, options))
	}
	return log, sink.Close, nil
}
