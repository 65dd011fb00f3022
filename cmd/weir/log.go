package main

import (
	"fmt"
	"io"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/gateway"
)

// logFlags holds the flags that shape a gateway's log, as they were typed. logger checks them.
type logFlags struct {
	level  string
	format string
}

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

	// The sink reports to the log that writes to it. No line can be dropped before that log exists.
	sink := gateway.NewSink(w, func(lines int) { log.Warn("log lines dropped", "lines", lines) })
	options := &slog.HandlerOptions{Level: level}
	if f.format == "json" {
		log = slog.New(slog.NewJSONHandler(sink, options))
	} else {
		log = slog.New(slog.NewTextHandler(sink, options))
	}
	return log, sink.Close, nil
}
