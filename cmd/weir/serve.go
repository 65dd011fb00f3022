package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/gateway"
)

func serveCommand() *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the gateway",
		Example: `  weir serve --upstream https://api.openai.com/v1
  weir serve --config weir.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd.Context(), cmd.ErrOrStderr())
		},
	}
	flags.declare(cmd)
	return cmd
}

// serveFlags holds the flags of weir serve. They do not change once parsed, so a reload can read them
// from another goroutine.
type serveFlags struct {
	source    source
	logs      logFlags
	listen    string
	accessLog string
}

func (f *serveFlags) declare(cmd *cobra.Command) {
	f.source.declare(cmd)
	f.logs.declare(cmd)
	cmd.Flags().StringVar(&f.listen, "listen", "",
		"the `address` to serve on, in place of the file's (default 127.0.0.1:8787)")
	cmd.Flags().StringVar(&f.accessLog, "access-log", "",
		"append a JSON line for each call to this `file`; - is standard output")
}

// load reads the settings and applies --listen to them, at the start and at each reload.
func (f *serveFlags) load() (config.File, error) {
	file, err := f.source.load()
	file.Listen = cmp.Or(f.listen, file.Listen)
	return file, err
}

// reload is load for a gateway that is running from a file.
func (f *serveFlags) reload() (config.File, error) {
	file, err := config.Reload(f.source.path)
	file.Listen = cmp.Or(f.listen, file.Listen)
	return file, err
}

// run serves until ctx ends, and reloads the configuration file when it changes or on SIGHUP.
func (f *serveFlags) run(ctx context.Context, stderr io.Writer) (err error) {
	log, flush, err := f.logs.logger(stderr)
	if err != nil {
		return err
	}
	defer flush()
	collectLessOften()
	keepUnderMemoryLimit()

	// SIGHUP is caught even if there is no file to reload, because otherwise it would end the process.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	if f.accessLog == "-" {
		signal.Ignore(syscall.SIGPIPE) // Otherwise a reader of the log that went away would end the process.
	}

	// The file is read before it is loaded, so that an edit in between is seen as a change.
	watch := f.source.watchable()
	var initial []byte
	if watch {
		initial, _ = config.Read(f.source.path) // If this fails, load fails too and says why.
	}
	file, err := f.load()
	if err != nil {
		return err
	}

	g, err := gateway.Open(file, log, gateway.Records{History: true, AccessLog: f.accessLog})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, g.Close()) }()
	listener, err := g.Listen()
	if err != nil {
		return err
	}
	if watch {
		stop := inBackground(ctx, func(ctx context.Context) {
			g.Watch(ctx, f.source.path, initial, hangups, f.reload)
		})
		defer stop()
	}
	return g.Serve(ctx, listener)
}
