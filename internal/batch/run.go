package batch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
)

const (
	// firstWindow is small, so that a provider's limits are known before a crowd meets them.
	firstWindow = 8
	// No new row is begun while those that have no result yet hold this many bytes of requests.
	maxBytes = 64 << 20
	// A row that waits for another round makes way for others, so that a few bad ones cannot block all. But
	// no new row is begun while this many wait, as in an outage.
	maxWaiting = 1000
	// tickEvery is how often the output is synced, progress is shown, and rows that are due are begun.
	tickEvery = time.Second
)

// runner sends rows and writes their results.
//
// One goroutine owns all of it. Each round runs on a goroutine of its own, which touches only its task or
// check, and hands that back through a channel. A task that has no result yet is in flight, ready, backing
// off, held, or a suspect of some model. When a run stops, such tasks are forgotten, and the next run begins
// their rows afresh.
type runner struct {
	progress
	job     *Job
	index   index
	engine  *weir.Transport
	out     *os.File
	display display

	tasks      int // that have no result yet
	bytes      int // of their requests
	ready      []*task
	backingOff []*task // by when they are due
	held       []*task // for want of a model

	rounds         int // begun so far
	inFlight       int // the rounds of rows
	window         int // how many of those there may be; it grows up to Job.Concurrency
	checksInFlight int
	ended          chan *task
	checked        chan *check

	models   map[string]*health // by name
	troubled map[*health]bool

	began       time.Time
	doneBefore  int // rows that had their result when this run began
	lastAnswer  time.Time
	lastFailure string // of the latest round that failed since the last answer, or empty
	stopReason  string // why no more rows are to be sent, or empty
	unsynced    bool   // results have been written since the last sync
	unwritable  bool   // a write to the output has failed
}

func newRunner(j *Job, ix index, earlier progress, engine *weir.Transport, out *os.File) *runner {
	now := time.Now()
	return &runner{
		progress:   earlier,
		job:        j,
		index:      ix,
		engine:     engine,
		out:        out,
		window:     min(firstWindow, j.Concurrency),
		ended:      make(chan *task),
		checked:    make(chan *check),
		models:     map[string]*health{},
		troubled:   map[*health]bool{},
		began:      now,
		doneBefore: earlier.done(),
		lastAnswer: now,
	}
}

// nextRow pulls a row from the input. Its last result is false at the end.
type nextRow = func() (*row, error, bool)

// run returns why it stopped early, or "". No round is in flight by then.
func (r *runner) run(parent context.Context) (stopReason string) {
	ctx, cancel := context.WithCancel(parent)
	defer cancel()
	next, closeInput := iter.Pull2(r.job.rows())
	defer closeInput()
	r.display = newDisplay(r.job.Log, r.job.Terminal, r.total, r.doneBefore)
	defer r.display.close()
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()

	for {
		r.fillWindow(ctx, next)
		r.stopIfExhausted()
		if r.tasks == 0 || r.stopReason != "" {
			cancel()
		}
		if ctx.Err() == nil {
			r.startChecks(ctx)
		} else if r.inFlight+r.checksInFlight == 0 {
			break
		}
		select {
		case t := <-r.ended:
			r.inFlight--
			r.judge(ctx, t)
		case c := <-r.checked:
			r.checksInFlight--
			r.judgeCheck(ctx, c)
		case <-ticker.C:
			r.sync()
			r.display.show(r.done(), r.status)
			r.stopAfterMaxWait()
		}
	}
	r.display.show(r.done(), r.status)

	switch {
	case r.left() <= 0:
		return ""
	case parent.Err() != nil:
		return "it was interrupted"
	}
	// Rows that are left for no reason can only have gone from the input.
	return cmp.Or(r.stopReason, "the input has changed during the run")
}

func (r *runner) stopAfterMaxWait() {
	limit := r.job.MaxWait
	// A run that only waits for quota has no failure, and goes on.
	failing := r.lastFailure != ""
	if limit > 0 && failing && time.Since(r.lastAnswer) > limit {
		r.stopReason = cmp.Or(r.stopReason, fmt.Sprintf("nothing has been answered for %v (--max-wait): %s", limit, r.lastFailure))
	}
}

// stopIfExhausted stops a run whose rows all wait for models that no short wait will bring back.
func (r *runner) stopIfExhausted() {
	if r.tasks == 0 || len(r.held) < r.tasks {
		return
	}
	var reasons []string
	for h := range r.troubled {
		switch {
		case h.takesRows():
		case h.isMissing():
			reasons = append(reasons, fmt.Sprintf("the provider does not know %q; check the name and the base URL: %s", h.name, h.cause))
		case h.isDown() && h.exhausted:
			reasons = append(reasons, fmt.Sprintf("%q has no credit or quota left, or its key is refused: %s", h.name, h.cause))
		default:
			return
		}
	}
	slices.Sort(reasons)
	r.stopReason = cmp.Or(r.stopReason, strings.Join(reasons, "; "))
}

// fillWindow starts rounds while there is room. Rows that have begun go before new ones.
func (r *runner) fillWindow(ctx context.Context, next nextRow) {
	for ctx.Err() == nil && r.stopReason == "" && r.inFlight < r.window {
		if t := r.popWaiting(); t != nil {
			r.startRound(ctx, t)
			continue
		}
		if r.tasks-r.inFlight >= maxWaiting || r.bytes >= maxBytes {
			return
		}
		row, err, more := next()
		if !more {
			return
		}
		if err != nil {
			r.stopReason = err.Error()
			return
		}
		r.begin(ctx, row)
	}
}

// popWaiting takes a task that is ready for another round, or returns nil.
func (r *runner) popWaiting() (t *task) {
	switch {
	case len(r.backingOff) > 0 && !r.backingOff[0].due.After(time.Now()):
		t = r.backingOff[0]
		r.backingOff = r.backingOff[1:]
	case len(r.ready) > 0:
		t = r.ready[0]
		r.ready = r.ready[1:]
	}
	return t
}

// release makes tasks ready for another round.
func (r *runner) release(tasks []*task) { r.ready = append(r.ready, tasks...) }

// releaseHeld has the tasks that wait for a model look again.
func (r *runner) releaseHeld() {
	r.release(r.held)
	r.held = nil
}

// begin deals with the next row of the input.
func (r *runner) begin(ctx context.Context, row *row) {
	entry, indexed := r.index[digestOf(row.id)]
	unchanged := indexed && entry.sum == row.sum && int(entry.line) == row.line
	switch {
	case !unchanged:
		r.stopReason = fmt.Sprintf("%s:%d has changed during the run", r.job.Input, row.line)
	case entry.done:
		// An earlier run has left its result.
	case row.problem != "":
		result := newResult(row)
		result.Error = &rowError{Code: codeBadRow, Message: fmt.Sprintf("line %d: %s", row.line, row.problem)}
		r.write(&result)
	default:
		r.tasks++
		r.bytes += len(row.request.Body)
		r.startRound(ctx, &task{row: row, result: newResult(row)})
	}
}

func (r *runner) newRound() round {
	r.rounds++
	return round{number: r.rounds}
}

// startRound sends t, or holds it if no model may take it now.
func (r *runner) startRound(ctx context.Context, t *task) {
	t.to = r.choose(t)
	if len(t.to.models) == 0 {
		r.held = append(r.held, t)
		return
	}
	t.round = r.newRound()
	r.inFlight++
	go func() {
		t.send(ctx, r.engine)
		r.ended <- t
	}()
}

// finish makes a task's latest round its result.
func (r *runner) finish(t *task) {
	r.tasks--
	r.bytes -= len(t.row.request.Body)
	r.write(&t.result)
}

// write adds a result in one piece. After an error it adds no more, so a torn line can only be the last.
func (r *runner) write(result *result) {
	if r.unwritable {
		return
	}
	if _, err := r.out.Write(result.encode()); err != nil {
		r.unwritable = true
		r.stopReason = cannotWrite(err)
		return
	}
	r.unsynced = true
	r.count(result)
}

func (r *runner) sync() {
	if r.unsynced {
		_ = r.out.Sync() // Job.Run checks the last one.
		r.unsynced = false
	}
}
