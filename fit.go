package weir

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/measure"
)

// This file spares a call the round trip to a model whose context, by the price list, is too small for it.
// A list can be wrong, so it only changes the order: such a model is still tried if no other serves the call.

// skipIfTooSmall makes k a last resort and turns the call to another model, if the prompt surely does not fit
// k and may fit one that is at hand. It reports whether it has.
func (c *call) skipIfTooSmall(now time.Time, k *candidate) bool {
	untried := k.state == eligible && k.attempts == 0
	if !untried || len(c.routing.candidates) < 2 || !c.overflows(k) {
		return false
	}
	mayServe := func(other candidate) bool { return other.atHand(now) && !c.overflows(&other) }
	if !slices.ContainsFunc(c.routing.candidates, mayServe) {
		return false
	}

	// The reason is not kept as k's failure, so that no call can end with it.
	k.move(lastResort, nil)
	k.tooSmall = true
	next := c.bestAtHand(now)
	if next == nil {
		return false // The other has gone out of service this moment.
	}
	const text = "the prompt has at least %d tokens, and by the price list %q takes %d"
	message := fmt.Sprintf(text, c.leastInput(), k.lane.key.model, k.lane.entry.MaxInput)
	why := newFailure(fault.TooLarge, fault.OfPairing, 0, errcode.TooSmall, message)
	c.routing.moveTo(next, k, why)
	c.emit(now, k, why, &Event{Kind: EventFallback, Next: next.lane.key.model})
	c.tellOfSkipsBefore(now, next, k)
	return true
}

// overflows reports whether the prompt is surely longer than the list says that k takes.
func (c *call) overflows(k *candidate) bool {
	l := k.lane
	facts := &c.in.facts
	// A limit on embeddings is for each of a request's inputs.
	if l.entry == nil || l.entry.MaxInput == 0 || !facts.HasOutput() || l.outgrewList.Load() {
		return false
	}
	if facts.Input <= l.entry.MaxInput || c.leastInput() <= l.entry.MaxInput {
		return false // The estimate comes first, because it costs nothing.
	}
	mayGetBeta := measure.AsksForLongContext(c.in.request.Header, l.model.provider.settings.Headers)
	return !mayGetBeta && !l.model.Params.mayMakeRoom()
}

// leastInput returns how many tokens the prompt is sure to have.
func (c *call) leastInput() int {
	r := &c.routing
	if !r.hasLeastInput {
		r.leastInput = measure.LeastTokens(c.in.facts.Body)
		r.hasLeastInput = true
	}
	return r.leastInput
}

// mayMakeRoom reports whether p, which may be nil, sets a field by which a longer prompt can be taken.
func (p *Params) mayMakeRoom() bool {
	if p == nil {
		return false
	}
	for path := range p.Set {
		if field, _, _ := strings.Cut(path, "."); measure.MakesRoom(field) {
			return true
		}
	}
	return false
}

// noteTaken learns from an answer that the model takes more than the list says, if it does.
func (l *lane) noteTaken(tokens format.Usage) {
	if l.entry != nil && l.entry.MaxInput > 0 && tokens.Prompt() > l.entry.MaxInput {
		l.outgrewList.Store(true)
	}
}
