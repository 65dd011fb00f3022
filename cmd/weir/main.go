// Command weir is a gateway that makes calls to LLM APIs dependable, and the tools around it.
//
// Each subcommand has a file of its name, which declares its flags, checks them, and hands the work to
// a package.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal asks the command to finish. Signals are then no longer caught, so a second one
	// ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := rootCommand().ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "weir:", err)
		if e, ok := errors.AsType[exitCoder](err); ok {
			os.Exit(e.ExitCode())
		}
		os.Exit(1)
	}
}

// exitCoder is an error that chooses the exit status. Any other gives 1.
type exitCoder interface {
	error
	ExitCode() int
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "weir",
		Short:         "Weir makes calls to LLM APIs dependable",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(
		serveCommand(),
		batchCommand(),
		drillCommand(),
		checkCommand(),
		usageCommand(),
		simCommand(),
		demoCommand(),
		versionCommand(),
	)
	return root
}
