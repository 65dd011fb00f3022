package weir

import (
	"fmt"
	"hash/maphash"
	"net/http"
	"time"

	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/outbound"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/fault"
)

// This file decides whose matter a failure is, and tells the model's breaker no more than that allows.

const (
	// maxNetworkError is how much of the text of a network error goes into a message.
	maxNetworkError = 200
	// statusOverloaded is what some providers send in place of a 503.
	statusOverloaded = 529
)

// interruption explains an error from the network.
func (a *attempt) interruption(err error) *failure {
	if a.call.in.ctx.Err() != nil {
		return abandoned(causeCallerLeft)
	}
	if expiry, ok := a.exchange.TimedOut(err); ok {
		return timedOut(expiry)
	}
	text := err.Error()
	text = text[:min(len(text), maxNetworkError)]
	if outbound.OutOfResources(err) {
		f := broken("this process has no file, port or memory left for a connection: " + text)
		f.Scope = fault.OfReplica
		return f
	}
	return broken("the connection to the provider failed: " + text)
}

// attribute decides whose matter a provider's failure is, from what the provider cannot know: who chose
// the key, the model and the words of the request. It returns nil for nil.
func (a *attempt) attribute(judged *wire.Failure) *failure {
	if judged == nil {
		return nil
	}
	if f := a.renewAfter(&judged.Fault); f != nil {
		return f
	}
	f := fromWire(judged)
	k := a.candidate
	switch {
	case f.Refused == fault.RefusedKey && k.callerKey:
		f.reclassify(fault.CallerFault, fault.OfCaller)
	case f.Refused == fault.RefusedKey:
		k.lane.attributeRefusedKey(f)
	case f.Refused == fault.RefusedModel && k.model().isPrefix():
		// The name is the caller's own text.
		f.reclassify(fault.CallerFault, fault.OfRequest)
	case f.throttled() && a.exceedsTokenLimit(f):
		f.reclassify(fault.TooLarge, fault.OfPairing)
		f.Wait = 0
	}

	callerChoseThis := k == a.call.routing.first() && !k.plan.Translated()
	if f.Verdict == fault.CallerFault && !callerChoseThis {
		f.Scope = fault.OfPairing
	}
	k.plan.Explain(&f.Failure)
	return f
}

// attributeRefusedKey decides on a refusal of the configured key. It takes several in a row to park a model.
func (l *lane) attributeRefusedKey(f *failure) {
	if promptRefused := l.health.Excuse(f.Doubt); promptRefused {
		// Something in front of this model has taken exception to this prompt.
		f.reclassify(fault.CallerFault, fault.OfPairing)
		return
	}
	f.Scope = fault.OfReplica // Another replica may have a newer key.
	if l.health.Stray() {
		f.Scope = fault.OfPairing
	}
	// The key is the operator's, so the caller can neither mend it nor be shown the provider's words.
	f.Cause = fmt.Sprintf("provider %q refused the configured key (%s)", l.providerName(), f.Cause)
	f.Status = http.StatusBadGateway
	f.code = errcode.Credentials
}

// source returns what tells the call, and its caller, from others.
func (c *call) source() breaker.Source {
	request := c.account.arrival // Once the body has been let go, it is a request of its own.
	if body := c.in.facts.Body; body != nil {
		request = maphash.Bytes(c.transport.seed, body)
	}
	return breaker.Source{Caller: c.callerID(), Request: request}
}

func (c *call) callerID() uint64 { return maphash.String(c.transport.seed, c.account.caller) }

// suspect returns the source of a failure that the request may have brought about, and otherwise zero.
func (a *attempt) suspect(f *failure) breaker.Source {
	overloaded := f.Status == http.StatusServiceUnavailable || f.Status == statusOverloaded
	neverArrived := a.result.status == 0 && !a.exchange.Written()
	// A request can draw "no such model" from a sound model, as by going to the wrong endpoint.
	aboutAccount := f.Verdict == fault.Exhausted && f.Refused == 0
	if overloaded || neverArrived || aboutAccount {
		return breaker.Source{}
	}
	return a.call.source()
}

// consultBreakers brings the candidates' breakers into line with other replicas, and notes which of them
// hold back only calls that are unlike this one.
func (c *call) consultBreakers(now time.Time) {
	for k := range c.routing.all() {
		c.hearReplicas(now, k)
		c.unparkForNewKey(now, k)
		suspect := k.lane.breaker.Suspect()
		k.exempt = suspect != breaker.Source{} && suspect.Clears(c.source())
	}
}

// reportToBreaker gives back the attempt's permit, with what it says of the model's health.
func (a *attempt) reportToBreaker(now time.Time, f *failure) {
	l := a.lane()
	permit := a.held.permit
	var change breaker.Change
	switch {
	case f == nil:
		l.health.Answered()
		change = l.breaker.Report(now, permit, breaker.Success)
	case f.parksModel():
		l.noteParked(f, a.proof)
		change = l.breaker.Park(now, permit, f.Wait, a.suspect(f))
	case !f.countsAgainstModel():
		change = l.breaker.Report(now, permit, breaker.Neutral)
	case f.Verdict == fault.Stalled:
		l.health.Failed()
		change = l.breaker.ReportFrom(now, permit, breaker.Stall, a.suspect(f))
	default:
		l.health.Failed()
		change = l.breaker.ReportFrom(now, permit, breaker.Failure, a.suspect(f))
	}
	a.call.announce(now, a.candidate, f, change)
}

func (f *failure) parksModel() bool {
	return f.Verdict == fault.Exhausted && f.Scope != fault.OfPairing
}

func (f *failure) countsAgainstModel() bool {
	return f.Scope == fault.OfModel && countsAgainstModel(f.Verdict)
}

// giveUp tells the breaker that the call will not try this model again after f. The textbook forms of
// the breaker count calls, not attempts.
func (a *attempt) giveUp(now time.Time, f *failure) {
	if f.countsAgainstModel() {
		change := a.lane().breaker.GiveUp(now, a.held.permit)
		a.call.announce(now, a.candidate, f, change)
	}
}
