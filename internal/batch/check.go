package batch

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/ping"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/responses"
)

// checkTime is how long a check may take. It doubles with each that fails, so that a model which is merely
// slow passes in the end.
const checkTime = time.Minute

// check is a round that asks whether a model answers at all.
type check struct {
	round
	model  *health
	isPing bool // and not a row that the model has answered
}

// questionLike returns the smallest call in the format of a row.
func questionLike(r *format.Request) ping.Question {
	q := ping.Question{OutputCap: ping.TinyCap}
	embeds := r.Operation == format.EmbedOperation
	switch {
	case r.API == messages.API:
		q.Operation = ping.Messages
	case r.API == gemini.API && embeds:
		q.Operation = ping.EmbedContent
	case r.API == gemini.API:
		q.Operation = ping.GenerateContent
	case embeds:
		q.Operation = ping.Embeddings
	case r.Operation == responses.Operation:
		q.Operation = ping.Responses
	default:
		q.Operation = ping.Chat
		if !gjson.GetBytes(r.Body, "max_tokens").Exists() {
			q.OutputCap = ping.RoomyCap // It may be a model that reasons, and refuses that field.
		}
	}
	return q
}

// startChecks sends a check to each model that needs one. Checks take no room in the window, since one
// that hangs must not keep rows from another model.
func (r *runner) startChecks(ctx context.Context) {
	now := time.Now()
	noOtherRows := r.inFlight < r.window
	for h := range r.troubled {
		if !h.isTroubled() {
			delete(r.troubled, h)
		} else if h.needsCheck(now, noOtherRows) {
			r.startCheck(ctx, h)
		}
	}
}

func (r *runner) startCheck(ctx context.Context, h *health) {
	ctx = weir.WithPriority(ctx, weir.High)
	ctx = hooks.WithSteering(ctx, &hooks.Steering{Models: []string{h.key}})
	c := &check{round: r.newRound(), model: h, isPing: !h.refusesPing || h.answered == nil}
	var request *http.Request
	if c.isPing {
		ctx = weir.WithDeadline(ctx, checkTime<<min(h.failedChecks, maxDoublings))
		request = questionLike(&h.sample.request).Request(ctx, h.sample.request.Model)
	} else {
		request = requestFor(ctx, h.answered)
	}

	h.checking = true
	r.checksInFlight++
	go func() {
		c.send(request, r.engine)
		r.checked <- c
	}()
}

// judgeCheck takes in the outcome of a check.
func (r *runner) judgeCheck(ctx context.Context, c *check) {
	h := c.model
	h.checking = false
	r.addRoundCost(&c.round)
	switch {
	case c.call.Verdict == weir.OK:
		r.noteAnswer(h, &c.round, c.failedAttempts)
		return
	case ctx.Err() != nil:
		return
	case c.isOverBudget() && !c.isPing:
		r.stopReason = r.whyOverBudget(h.answered)
	case c.wasRefused(), c.isOverBudget():
		r.noteRefusedCheck(h, c)
		c.retryAfter = 0 // It was about that request, as when a budget names the end of its month.
	case !c.onlyWaited():
		r.noteFailedCheck(h, c)
	}
	h.nextCheck = time.Now().Add(backoff(h.failedChecks, c.retryAfter))
}

// noteRefusedCheck takes in a check that says nothing of the model, since what refused it may stand in front
// of one that is down. Unless a better check can be made, the rows find out for themselves, and none is blamed.
func (r *runner) noteRefusedCheck(h *health, c *check) {
	h.refusesPing = true
	if c.isPing && h.answered != nil {
		return
	}
	h.liftDoubt()
	r.releaseHeld()
	for _, t := range h.clearSuspects() {
		r.backOff(t)
	}
}

func (r *runner) noteFailedCheck(h *health, c *check) {
	wasDown := h.isDown()
	h.noteFailedCheck(&c.round)
	r.lastFailure = h.name + ": " + h.cause
	if !h.isDown() || wasDown {
		return
	}
	r.display.say(fmt.Sprintf("%q is down: %s", h.name, h.cause))
	r.release(h.clearSuspects())
	r.releaseHeld()
}
