package batch

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/weir/weir"
)

const (
	// The rows in flight start few, so that a provider's limits are known before a crowd meets them.
	// Each answer that did not have to queue long allows one more.
	firstWindow = 8
	longQueue   = 2 * time.Second
	maxBytes    = 64 << 20 // of the rows that have begun, beyond the first
	// A row that waits for its next round makes way for others, so that a few bad ones cannot block all.
	maxPaused = 1000

	// A row is at fault, and not the provider, if it fails so many rounds while others are answered. The
	// last rows have no others beside them, and are given up after so long of nothing but 500s.
	maxStrikes             = 4
	lastRows, lastRowsWait = 16, 2 * time.Minute // or one row in a hundred

	longestPause = 10 * time.Second
)

// runner sends rows and writes their results. Only tasks run on other goroutines.
type runner struct {
	progress
	job    *Job
	index  index
	out    *os.File
	engine *weir.Transport
	client string

	ended            chan *task
	window, inFlight int
	bytes            int
	held             []*task // for which the budget had no room
	paused           []*task // by when they are due

	began, lastAnswer time.Time
	before            int    // rows that were done when this run began
	trouble           string // of the latest round that failed, since the last answer
	stop              string // why no more rows are to be sent
	unwritable        bool
}

// run returns why it stopped early, or "".
func (r *runner) run(parent context.Context) string {
	ctx, cancel := context.WithCancel(weir.WithClient(parent, r.client))
	defer cancel()
	next, closeInput := iter.Pull2(r.job.rows())
	defer closeInput()
	r.ended, r.window, r.before = make(chan *task), min(firstWindow, r.job.Concurrency), r.answered+r.failed
	r.began, r.lastAnswer = time.Now(), time.Now()
	display := newDisplay(r.job.Log, r.job.Terminal, r.total, r.before)
	defer display.close()
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()

	for r.fill(ctx, next); r.inFlight > 0 || len(r.paused) > 0 && ctx.Err() == nil; r.fill(ctx, next) {
		select {
		case t := <-r.ended:
			r.inFlight--
			r.judge(ctx, t)
		case <-ticker.C:
			_ = r.out.Sync() // the last one is checked
			display.show(r.answered+r.failed, r.status())
			if limit := r.job.MaxWait; limit > 0 && r.trouble != "" && time.Since(r.lastAnswer) > limit {
				r.stop = cmp.Or(r.stop, fmt.Sprintf("nothing has been answered for %v (--max-wait): %s", limit, r.trouble))
			}
		}
		if r.stop != "" {
			cancel()
		}
	}
	display.show(r.answered+r.failed, r.status())
	if r.answered+r.failed < r.total {
		if parent.Err() != nil {
			return "it was interrupted"
		}
		return cmp.Or(r.stop, "the input has changed during the run")
	}
	return ""
}

// fill starts rows while there is room.
func (r *runner) fill(ctx context.Context, next func() (*row, error, bool)) {
	for ctx.Err() == nil && r.stop == "" && r.inFlight < r.window {
		switch {
		case len(r.held) > 0:
			r.start(ctx, r.held[0])
			r.held = r.held[1:]
			continue
		case len(r.paused) > 0 && !r.paused[0].due.After(time.Now()):
			r.start(ctx, r.paused[0])
			r.paused = r.paused[1:]
			continue
		case len(r.paused) >= maxPaused, r.bytes >= maxBytes:
			return
		}
		row, err, more := next()
		if !more {
			return
		} else if err != nil {
			r.stop = err.Error()
			return
		}
		switch e, known := r.index[keyOf(row.id)]; {
		case !known || e.sum != row.sum || int(e.line) != row.line:
			r.stop = fmt.Sprintf("%s:%d has changed during the run", r.job.Input, row.line)
		case e.state != pending:
		case row.problem != "":
			t := &task{row: row, result: newResult(row)}
			t.Error = &rowError{codeBadRow, fmt.Sprintf("line %d: %s", row.line, row.problem)}
			r.write(t)
		default:
			r.bytes += len(row.facts.Body)
			r.start(ctx, &task{row: row, result: newResult(row), answers: r.answered})
		}
	}
}

func (r *runner) start(ctx context.Context, t *task) {
	t.alone = r.inFlight == 0 && r.window == 1
	r.inFlight++
	go func() {
		t.send(ctx, r.engine)
		r.ended <- t
	}()
}

// judge decides what follows a round: a result, another round, or the end of the run.
func (r *runner) judge(ctx context.Context, t *task) {
	e := &t.call
	r.cost, r.unpriced = r.cost+e.Usage.Cost, r.unpriced || e.Usage.Unpriced
	switch {
	case e.Verdict == weir.OK:
		if r.lastAnswer, r.trouble = time.Now(), ""; e.Wait < longQueue && len(r.held) == 0 {
			r.window = min(r.window+1, r.job.Concurrency)
		}
		r.write(t)
	case ctx.Err() != nil:
	case e.Reason == "budget_exceeded" && t.alone:
		r.stop = fmt.Sprintf("%v is spent, and the next row may not fit in --max-cost", r.cost)
		if _, m, _ := r.job.firstModel(t.facts.Model); m.Price == nil {
			r.stop = fmt.Sprintf("--max-cost cannot count %q, which has no price", t.facts.Model)
		}
	case e.Reason == "budget_exceeded": // what the others have set aside may come back
		r.window, r.held = max(1, r.inFlight), append(r.held, t)
	case e.Verdict == weir.Exhausted, e.Status == http.StatusUnauthorized:
		r.stop = fmt.Sprintf("%q has no credit or quota left, or its key is refused: %s", e.Model, e.Cause)
	case e.Verdict == weir.CallerFault, e.Verdict == weir.TooLarge, r.hopeless(t):
		r.write(t)
	default:
		r.trouble = e.Model + ": " + e.Cause
		pause := min(time.Second<<min(t.rounds, 4), longestPause)
		t.rounds, t.due = t.rounds+1, time.Now().Add(max(t.retryAfter, pause/2)+rand.N(pause/2))
		i, _ := slices.BinarySearchFunc(r.paused, t.due, func(other *task, due time.Time) int { return other.due.Compare(due) })
		r.paused = slices.Insert(r.paused, i, t)
	}
	// A month that ends during the run renews the engine's budget.
	if limit := r.job.MaxCost; limit > 0 && r.cost.Dollars() >= limit {
		r.stop = cmp.Or(r.stop, fmt.Sprintf("%v is spent, which reaches --max-cost", r.cost))
	}
}

func (r *runner) hopeless(t *task) bool {
	e := &t.call
	if e.Attempt == 0 || e.Verdict == weir.Throttled {
		return false
	}
	if r.answered > t.answers {
		t.strikes, t.answers = t.strikes+1, r.answered
	}
	if t.failingSince = cmp.Or(t.failingSince, time.Now()); e.Verdict != weir.ServerFault {
		t.failingSince = time.Time{}
	}
	last := r.answered > 0 && r.total-r.answered-r.failed <= max(lastRows, r.total/100)
	return t.strikes >= maxStrikes || last && e.Verdict == weir.ServerFault && time.Since(t.failingSince) > lastRowsWait
}

// write adds a result in one piece. After an error it adds no more, so a torn line can only be the last.
func (r *runner) write(t *task) {
	if t.problem == "" {
		r.bytes -= len(t.facts.Body)
	}
	if r.unwritable {
		return
	}
	if _, err := r.out.Write(t.encode()); err != nil {
		r.stop, r.unwritable = "the output cannot be written: "+err.Error(), true
		return
	}
	r.count(&t.result)
}
