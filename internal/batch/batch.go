// Package batch runs a file of requests at the full quota, and can be stopped and run again at any point.
//
// The output is a job's only state: a row is done once its result is a whole line there. A run has
// three steps, and the first two change nothing and spend nothing:
//
//  1. It reads the whole input into an index of ids and fingerprints (index.go).
//  2. It reads the output of earlier runs, and marks the rows that are done (resume.go).
//  3. It mends the output (output.go), reads the input again, and sends the other rows (run.go).
//
// A spreadsheet's rows become requests as they are read (spreadsheet.go). Its table is made afresh from
// the input and the output when a run ends (table.go).
//
// Sending a row once is a round: one call to the engine, with the engine's own queueing and retries.
// choose.go says which model it goes to, and judge.go whether its outcome is the row's result. Both go by
// what the job knows of each model (health.go).
package batch

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/prices/quote"
)

// Job is one run over a file.
type Job struct {
	// Input and Output are the paths of JSON Lines files, unless Sheet makes the input a spreadsheet.
	Input, Output string
	Sheet         Sheet
	Config        weir.Config
	// URL is the path for rows that name none.
	URL string

	// RetryFailed sends again the rows that failed in an earlier run.
	RetryFailed bool
	// RedoChanged sends again the rows that have changed since they were answered. Without it, such
	// a row is an error.
	RedoChanged bool
	// NoFallback has rows wait for their own model even while it is down.
	NoFallback bool
	// MaxCost bounds the dollars spent over all runs. Zero is no limit.
	MaxCost float64
	// MaxWait stops a run that has had only failures for this long. Zero waits for ever.
	MaxWait time.Duration
	// Concurrency bounds the rows in flight.
	Concurrency int

	// Log is told of problems and progress.
	Log io.Writer
	// Terminal says that Log is one, so that progress can be shown as a bar.
	Terminal bool

	// These are set by prepare.
	spreadsheet *spreadsheet // or nil
	book        *quote.Book
	priced      weir.Config // with the price list written into its models
}

// Incomplete is the error of a job that ran, but has not answered every row.
type Incomplete struct {
	Stopped bool // rows are left, and the same command will carry on
	Cause   string
}

const (
	exitRowsFailed = 2
	exitStopped    = 3
)

func (e *Incomplete) Error() string { return e.Cause }

// ExitCode is 2 if rows have failed, and 3 if the job stopped early.
func (e *Incomplete) ExitCode() int {
	if e.Stopped {
		return exitStopped
	}
	return exitRowsFailed
}

// prepare resolves the configuration, and reads the input and the output. It changes neither file.
func (j *Job) prepare() (index, *earlierRuns, error) {
	config, err := j.Config.Resolve()
	if err != nil {
		return nil, nil, err
	}
	j.Config = config
	j.book, err = quote.Open(config)
	if err != nil {
		return nil, nil, err
	}
	j.priced = j.book.Config("")
	if err := j.checkOutputPath(); err != nil {
		return nil, nil, err
	}
	ix, err := j.indexInput()
	if err != nil {
		return nil, nil, err
	}
	earlier, err := j.readOutput(ix)
	return ix, earlier, err
}

func (j *Job) checkOutputPath() error {
	// A missing input is reported when it is read, and a missing output is made.
	in, _ := os.Stat(j.Input)
	out, err := os.Stat(j.Output)
	exists := err == nil
	if exists && (os.SameFile(in, out) || !out.Mode().IsRegular()) {
		return errors.New("--output must be a regular file, and not the input")
	}
	return nil
}

// Run sends the rows that have no result yet, and writes a summary to w.
func (j *Job) Run(ctx context.Context, w io.Writer) error {
	// The output may be replaced by renaming, which must not turn a link into a file.
	if target, err := filepath.EvalSymlinks(j.Output); err == nil {
		j.Output = target
	}
	unlock, err := lockOutput(j.Output)
	if err != nil {
		return err
	}
	defer unlock()
	ix, earlier, err := j.prepare()
	if err != nil {
		return err
	}
	out, err := j.openOutput(earlier)
	if err != nil {
		return err
	}
	defer out.Close()

	// Each run is a client of its own, so that its budget in a shared Redis begins at zero.
	client := "batch-" + rand.Text()
	engine, err := weir.New(j.engineConfig(client, earlier.cost.amount))
	if err != nil {
		return err
	}
	defer engine.Close()

	r := newRunner(j, ix, earlier.progress, engine, out)
	stopReason := r.run(weir.WithClient(ctx, client))
	if err := out.Sync(); err != nil && stopReason == "" {
		stopReason = cannotWrite(err)
	}
	fmt.Fprintln(w, r.summary())
	if err := j.writeTable(ix, w); err != nil {
		stopReason = alsoTable(stopReason, err)
	}
	switch {
	case stopReason != "":
		return &Incomplete{Stopped: true, Cause: "stopped, because " + stopReason + "\nRun the same command to carry on."}
	case r.failed > 0:
		return &Incomplete{Cause: fmt.Sprintf("%d of the rows failed; %s says why, and --retry-failed sends them again", r.failed, j.Output)}
	}
	return nil
}
