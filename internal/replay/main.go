// Replay plays recorded exchanges with providers through the gateway, on loopback, and says where the
// gateway has done worse than a direct call. It checks that a good reply arrives byte for byte, that the
// same reply cut short does not look whole, and that its tokens are counted as the provider gave them.
// It also translates each request and reply into every other format, and says what is lost.
//
// Usage:
//
//	make replay RECORDINGS=folder
//
// The folder holds files named *.jsonl.gz, with a [recording] on each line. The exit status is 1 if
// anything was missed.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"
)

func main() {
	err := run(os.Args[1:], os.Stdout)
	if err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func run(args []string, out io.Writer) error {
	if len(args) != 1 {
		return errors.New("name one folder of recordings: make replay RECORDINGS=folder")
	}
	stage := newStage()
	defer stage.close()

	report := report{out: out}
	crossings := crossings{out: out}
	err := forEachRecording(args[0], func(r *recording) error {
		crossings.check(r)
		return report.check(stage, r)
	})
	if err != nil {
		return err
	}
	return errors.Join(report.finish(), crossings.finish())
}
