// Package batch runs a file of requests at the full quota, and can be stopped and run again at any point.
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
)

// Job is one run over a file.
type Job struct {
	Input, Output string
	Config        weir.Config
	URL           string // of rows that have none

	RetryFailed, RedoChanged bool
	MaxCost                  float64       // in dollars, over all runs; zero is no limit
	MaxWait                  time.Duration // with no answer at all; zero is for ever
	Concurrency              int

	Log      io.Writer // for problems and progress
	Terminal bool      // Log is one
}

// Incomplete is the error of a job that ran, but has not answered every row.
type Incomplete struct {
	Stopped bool // rows are left, and the same command will carry on
	Cause   string
}

func (e *Incomplete) Error() string { return e.Cause }

// ExitCode is 2 if rows have failed, and 3 if the job stopped early.
func (e *Incomplete) ExitCode() int {
	if e.Stopped {
		return 3
	}
	return 2
}

// prepare reads the input and the output, and changes neither.
func (j *Job) prepare() (ix index, p past, err error) {
	if j.Config, err = j.Config.Resolve(); err != nil {
		return nil, p, err
	}
	in, _ := os.Stat(j.Input)
	if out, err := os.Stat(j.Output); err == nil && (os.SameFile(in, out) || !out.Mode().IsRegular()) {
		return nil, p, errors.New("--output must be a regular file, and not the input")
	}
	if ix, err = j.survey(); err != nil {
		return nil, p, err
	}
	p, err = j.readOutput(ix)
	p.total = len(ix)
	return ix, p, err
}

// Run sends the rows that have no result yet, and writes a summary to w.
func (j *Job) Run(ctx context.Context, w io.Writer) error {
	if target, err := filepath.EvalSymlinks(j.Output); err == nil {
		j.Output = target
	}
	unlock, err := lockOutput(j.Output)
	if err != nil {
		return err
	}
	defer unlock()
	ix, p, err := j.prepare()
	if err != nil {
		return err
	}
	out, err := j.openOutput(&p)
	if err != nil {
		return err
	}
	defer out.Close()

	r := &runner{job: j, out: out, index: ix, progress: p.progress, client: "batch-" + rand.Text()}
	if r.engine, err = weir.New(j.engineConfig(r.client, p.cost)); err != nil {
		return err
	}
	defer r.engine.Close()
	why := r.run(ctx)
	if err := out.Sync(); err != nil && why == "" {
		why = "the output cannot be written: " + err.Error()
	}
	fmt.Fprintln(w, r.summary())
	switch {
	case why != "":
		return &Incomplete{true, "stopped, because " + why + "\nRun the same command to carry on."}
	case r.failed > 0:
		return &Incomplete{false, fmt.Sprintf("%d of the rows failed; %s says why, and --retry-failed sends them again", r.failed, j.Output)}
	}
	return nil
}

// engineConfig lets rows queue for as long as it takes, and makes MaxCost a budget.
func (j *Job) engineConfig(client string, spent weir.USD) weir.Config {
	c := j.Config
	c.OnEvent, c.Models, c.Clients = observe, map[string]weir.Model{}, nil
	for name, m := range j.Config.Models {
		m.Deadline, m.Queue.MaxWait, m.Queue.MaxRequests = new(time.Duration(0)), new(time.Duration(0)), new(0)
		c.Models[name] = m
	}
	if j.MaxCost > 0 {
		left := max(j.MaxCost-spent.Dollars(), weir.USD(1).Dollars())
		c.Clients = map[string]weir.Client{client: {Budget: &weir.Budget{USD: left, Per: weir.Month}}}
	}
	return c
}

// firstModel returns the model that a name would go to first.
func (j *Job) firstModel(name string) (key string, m weir.Model, known bool) {
	route, routed := j.Config.Routes[name]
	if !routed {
		if m, known = j.Config.Models[name]; !known {
			m, known = j.Config.Models["*"]
		}
		return name, m, known
	}
	key = route.Models[0]
	for _, other := range route.Models {
		a, b := j.Config.Models[other].Price, j.Config.Models[key].Price
		if route.Order == weir.OrderCheapest && a != nil && (b == nil || a.Input+a.Output < b.Input+b.Output) {
			key = other
		}
	}
	return key, j.Config.Models[key], true
}
