package batch

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir"
)

const (
	// longQueue is a wait for quota which shows that enough rows are in flight.
	longQueue = 2 * time.Second

	// The backoff between rounds doubles from firstBackoff, and reaches maxBackoff within maxDoublings.
	firstBackoff = time.Second
	maxBackoff   = 10 * time.Second
	maxDoublings = 4
)

// judge decides what follows a row's round: a result, another round, or the end of the run.
func (r *runner) judge(ctx context.Context, t *task) {
	r.addRoundCost(&t.round)
	h := t.to.named(t.call.Model)
	for _, name := range t.failedOn {
		if other := t.to.named(name); other != h {
			r.noteFailure(other, t, "it failed, and another model of the route was tried")
		}
	}

	switch {
	case t.call.Verdict == weir.OK:
		h.answered = t.row
		r.noteAnswer(h, &t.round, t.earlierFailures+t.failedAttempts)
		r.widenWindow(t)
		r.finish(t)
	case ctx.Err() != nil:
		// The run is stopping, which may be why the round failed. The row is left to the next run.
	case t.isOverBudget():
		// The engine has a row wait for what the others have set aside, so this refusal is final.
		r.stopReason = r.whyOverBudget(t.row)
	case t.wasRefused():
		r.reject(h, t)
	case t.onlyWaited():
		r.lastFailure = h.name + ": " + t.call.Cause
		r.backOff(t)
	default:
		r.noteFailure(h, t, t.call.Cause)
		r.suspect(h, t)
	}
}

// reject deals with a row that h will not answer. If h is a fallback, the row did not ask for it, and must
// not fail because its own model is down.
func (r *runner) reject(h *health, t *task) {
	if !t.to.isFallback {
		r.finish(t)
		return
	}
	t.refusedBy = append(t.refusedBy, h)
	t.fallbackStrikes = 0
	r.release([]*task{t})
}

// widenWindow makes room for one more round, unless t's had to queue for long.
func (r *runner) widenWindow(t *task) {
	if t.queued < longQueue {
		r.window = min(r.window+1, r.job.Concurrency)
	}
}

func (r *runner) noteFailure(h *health, t *task, cause string) {
	h.noteFailure(t.row, cause)
	r.troubled[h] = true
	r.lastFailure = h.name + ": " + cause
}

// suspect has a row that failed wait until it is known whose fault that was.
func (r *runner) suspect(h *health, t *task) {
	t.struck = false
	switch {
	case h.isDown():
		r.release([]*task{t})
	case t.call.Attempt == 0:
		r.backOff(t)
	case t.unsound && h.takesRows():
		// The provider has replied to this very row as if all were well, so there is no need to ask whether it is up.
		if h.convicts(t.strike()) {
			r.reject(h, t)
		} else {
			r.backOff(t)
		}
	default:
		r.awaitAnswer(h, t)
	}
}

// awaitAnswer has t wait until h answers a round that has yet to begin.
func (r *runner) awaitAnswer(h *health, t *task) {
	t.failedAfter = r.rounds
	h.suspects = append(h.suspects, t)
}

// noteAnswer acts on the proof that a model works, which is also proof against the rows that it failed before.
func (r *runner) noteAnswer(h *health, answered *round, failedAttempts int) {
	r.lastAnswer = time.Now()
	r.lastFailure = ""
	if h.isDown() {
		r.display.say(fmt.Sprintf("%q is back", h.name))
	}
	if !h.takesRows() {
		r.releaseHeld()
	}
	for _, t := range h.noteAnswer(answered.number, failedAttempts) {
		strikes := t.strike()
		r.widenWindow(t) // Otherwise a long stretch of bad rows at the start would crawl.
		switch {
		case !h.convicts(strikes):
			r.backOff(t)
		case h.answers < leastAnswers:
			r.awaitAnswer(h, t)
		default:
			r.reject(h, t)
		}
	}
}

// addRoundCost counts what a round has cost, and stops the run if that reaches the limit. The engine's
// budget is not enough for that, because a month that ends during the run renews it.
func (r *runner) addRoundCost(ended *round) {
	for _, c := range ended.charges {
		r.addCost(c.model, c.cost)
	}
	if limit := r.job.MaxCost; limit > 0 && r.cost.amount.Dollars() >= limit {
		r.stopReason = cmp.Or(r.stopReason, fmt.Sprintf("%v is spent, which reaches --max-cost", r.cost.amount))
	}
}

func (r *runner) whyOverBudget(refused *row) string {
	requested := refused.request.Model
	if r.job.firstPrice(requested, 0) == nil {
		return fmt.Sprintf("--max-cost cannot count %q, which has no price", requested)
	}
	return fmt.Sprintf("%v is spent, and the next row may not fit in --max-cost", r.cost.amount)
}

// backOff schedules a task's next round.
func (r *runner) backOff(t *task) {
	t.due = time.Now().Add(backoff(t.failedRounds, t.retryAfter))
	t.failedRounds++
	i, _ := slices.BinarySearchFunc(r.backingOff, t.due, func(other *task, due time.Time) int { return other.due.Compare(due) })
	r.backingOff = slices.Insert(r.backingOff, i, t)
}

// backoff returns the pause after a failure that follows so many others. Half of it is fixed, unless the
// reply asked for longer, and half is jitter.
func backoff(earlierFailures int, retryAfter time.Duration) time.Duration {
	half := min(firstBackoff<<min(earlierFailures, maxDoublings), maxBackoff) / 2
	return max(retryAfter, half) + rand.N(half)
}
