package batch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/weir/weir"
)

const (
	// firstWindow is small, so that a provider's limits are known before a crowd meets them.
	firstWindow = 8
	// No new row is begun while those that have no result yet hold this many bytes of requests.
	maxBytes = 64 << 20
	// A row that backs off makes way for others, so that a few bad ones cannot block all. But no new
	// row is begun while this many are backing off, as in an outage.
	maxBackingOff = 1000
	// tickEvery is how often the output is synced, progress is shown, and rows that are due are begun.
	tickEvery = time.Second
)

// runner sends rows and writes their results.
//
// One goroutine owns all of it. Each round runs on a goroutine of its own, which touches only its task
// and hands that back through ended. A task that has no result yet is in flight or in
// backingOff. When a run stops, such tasks are forgotten, and the next run begins their rows afresh.
type runner struct {
	progress
	job    *Job
	index  index
	engine *weir.Transport
	out    *os.File

	ended      chan *task
	inFlight   int
	window     int     // how many rounds may be in flight; it grows up to Job.Concurrency
	bytes      int     // of the requests of all tasks
	backingOff []*task // by when they are due

	began       time.Time
	doneBefore  int // rows that had their result when this run began
	lastAnswer  time.Time
	lastFailure string // of the latest round that failed since the last answer, or empty
	stopReason  string // why no more rows are to be sent, or empty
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
		ended:      make(chan *task),
		window:     min(firstWindow, j.Concurrency),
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
	display := newDisplay(r.job.Log, r.job.Terminal, r.total, r.doneBefore)
	defer display.close()
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()

	for {
		r.fillWindow(ctx, next)
		moreRoundsToCome := len(r.backingOff) > 0 && ctx.Err() == nil
		if r.inFlight == 0 && !moreRoundsToCome {
			break
		}
		select {
		case t := <-r.ended:
			r.inFlight--
			r.judge(ctx, t)
		case <-ticker.C:
			_ = r.out.Sync() // Job.Run checks the last one.
			display.show(r.done(), r.status())
			r.checkMaxWait()
		}
		if r.stopReason != "" {
			cancel()
		}
	}
	display.show(r.done(), r.status())

	switch {
	case r.left() <= 0:
		return ""
	case parent.Err() != nil:
		return "it was interrupted"
	}
	// Rows that are left for no reason can only have gone from the input.
	return cmp.Or(r.stopReason, "the input has changed during the run")
}

func (r *runner) checkMaxWait() {
	limit := r.job.MaxWait
	// A run that only waits for quota has no failure, and goes on.
	failing := r.lastFailure != ""
	if limit > 0 && failing && time.Since(r.lastAnswer) > limit {
		r.stopReason = cmp.Or(r.stopReason, fmt.Sprintf("nothing has been answered for %v (--max-wait): %s", limit, r.lastFailure))
	}
}

// fillWindow starts rounds while there is room. Rows that have begun go before new ones.
func (r *runner) fillWindow(ctx context.Context, next nextRow) {
	for ctx.Err() == nil && r.stopReason == "" && r.inFlight < r.window {
		if t := r.popWaiting(); t != nil {
			r.startRound(ctx, t)
			continue
		}
		if len(r.backingOff) >= maxBackingOff || r.bytes >= maxBytes {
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
func (r *runner) popWaiting() *task {
	if len(r.backingOff) > 0 && !r.backingOff[0].due.After(time.Now()) {
		t := r.backingOff[0]
		r.backingOff = r.backingOff[1:]
		return t
	}
	return nil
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
		r.bytes += len(row.request.Body)
		r.startRound(ctx, &task{row: row, result: newResult(row), answeredBefore: r.answered})
	}
}

func (r *runner) startRound(ctx context.Context, t *task) {
	r.inFlight++
	go func() {
		t.send(ctx, r.engine)
		r.ended <- t
	}()
}

// finish makes a task's latest round its result.
func (r *runner) finish(t *task) {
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
	r.count(result)
}
