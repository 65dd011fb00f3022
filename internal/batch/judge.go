package batch

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir"
)

const (
	// Each answer that queued for less than this widens the window by one.
	longQueue = 2 * time.Second

	// A row is at fault, and not the provider, if it fails this many rounds while others are answered.
	maxStrikes = 4
	// The last rows have no others beside them to show that the provider is well. They are the last
	// tailRows, or one in tailShare if that is more, and fail after tailWait of nothing but server faults.
	tailRows  = 16
	tailShare = 100
	tailWait  = 2 * time.Minute

	// The backoff between a row's rounds doubles from firstBackoff, and reaches maxBackoff within maxDoublings.
	firstBackoff = time.Second
	maxBackoff   = 10 * time.Second
	maxDoublings = 4

	// reasonOverBudget is the Reason of a call that its client's budget has no room for.
	reasonOverBudget = "budget_exceeded"
)

// judge decides what follows a round: a result, another round, or the end of the run.
func (r *runner) judge(ctx context.Context, t *task) {
	call := &t.call
	r.addCost(call.Usage.Cost, call.Usage.Unpriced)
	overBudget := call.Reason == reasonOverBudget
	accountUnusable := call.Verdict == weir.Exhausted || call.Status == http.StatusUnauthorized
	rowAtFault := call.Verdict == weir.CallerFault || call.Verdict == weir.TooLarge
	switch {
	case call.Verdict == weir.OK:
		r.noteAnswer(call)
		r.finish(t)
	case ctx.Err() != nil:
		// The run is stopping, which may be why the round failed. The row is left to the next run.
	case overBudget:
		// The engine has a row wait for what the others have set aside, so this refusal is final.
		r.stopReason = r.whyOverBudget(t)
	case accountUnusable:
		r.stopReason = fmt.Sprintf("%q has no credit or quota left, or its key is refused: %s", call.Model, call.Cause)
	case rowAtFault:
		r.finish(t)
	default:
		r.retryOrGiveUp(t)
	}
	// The engine's budget is not enough, because a month that ends during the run renews it.
	if limit := r.job.MaxCost; limit > 0 && r.cost.Dollars() >= limit {
		r.stopReason = cmp.Or(r.stopReason, fmt.Sprintf("%v is spent, which reaches --max-cost", r.cost))
	}
}

func (r *runner) noteAnswer(call *weir.Event) {
	r.lastAnswer = time.Now()
	r.lastFailure = ""
	if call.Wait < longQueue {
		r.window = min(r.window+1, r.job.Concurrency)
	}
}

func (r *runner) whyOverBudget(t *task) string {
	requested := t.row.request.Model
	if r.job.firstPrice(requested, 0) == nil {
		return fmt.Sprintf("--max-cost cannot count %q, which has no price", requested)
	}
	return fmt.Sprintf("%v is spent, and the next row may not fit in --max-cost", r.cost)
}

// retryOrGiveUp follows a failure that may be the provider's or the row's. An outage is waited out,
// but a row that breaks a healthy provider must not keep the run going for ever.
func (r *runner) retryOrGiveUp(t *task) {
	// A round that was never sent, or was only told to slow down, says nothing about its row.
	tried := t.call.Attempt > 0 && t.call.Verdict != weir.Throttled
	if tried {
		t.noteFailure(r.answered)
		if t.strikes >= maxStrikes || r.stuckInTail(t) {
			r.finish(t)
			return
		}
	}
	r.lastFailure = t.call.Model + ": " + t.call.Cause
	r.backOff(t)
}

// noteFailure gathers the evidence against a row, given how many rows have been answered by now.
func (t *task) noteFailure(answered int) {
	if answered > t.answeredBefore {
		t.strikes++
		t.answeredBefore = answered
	}
	if t.call.Verdict != weir.ServerFault {
		t.serverFaultSince = time.Time{}
	} else if t.serverFaultSince.IsZero() {
		t.serverFaultSince = time.Now()
	}
}

// stuckInTail reports whether t is among the last rows, and has long had nothing but server faults.
func (r *runner) stuckInTail(t *task) bool {
	inTail := r.answered > 0 && r.left() <= max(tailRows, r.total/tailShare)
	return inTail && t.call.Verdict == weir.ServerFault && time.Since(t.serverFaultSince) > tailWait
}

// backOff schedules a task's next round. Half of the backoff is fixed, unless the reply asked for
// longer, and half is jitter.
func (r *runner) backOff(t *task) {
	backoff := min(firstBackoff<<min(t.failedRounds, maxDoublings), maxBackoff)
	t.failedRounds++
	t.due = time.Now().Add(max(t.retryAfter, backoff/2) + rand.N(backoff/2))
	i, _ := slices.BinarySearchFunc(r.backingOff, t.due, func(other *task, due time.Time) int { return other.due.Compare(due) })
	r.backingOff = slices.Insert(r.backingOff, i, t)
}
