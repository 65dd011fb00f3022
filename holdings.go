package weir

import (
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/vendors"
)

// holdings is what an attempt has taken from others. acquire takes all of it or none, and settle gives
// it back, corrected by what the attempt really used. An attempt on a lane that is not metered has none.
type holdings struct {
	tickets tickets        // its place in the model's quota
	tokens  vendors.Count  // that they reserve
	money   USD            // set aside from the client's budget
	permit  breaker.Permit // the breaker's leave
}

// queueWait is how long an attempt may wait for its ticket. The zero queueWait is not at all.
type queueWait struct {
	most    time.Duration
	recheck time.Duration // if not zero, ends the wait sooner, so that the call can look elsewhere
}

// denial says who refused an attempt its holdings. The zero denial means that it has them.
type denial struct {
	quota       admit.Refusal
	budget      *failure
	breakerOpen bool
}

// acquire takes the attempt's holdings and makes its request, or says why not and holds nothing.
func (a *attempt) acquire(now time.Time, wait queueWait) denial {
	a.began = now
	if a.lane().metered {
		if d := a.take(now, wait); d != (denial{}) {
			return d
		}
	}
	a.call.totals.attempts++
	a.call.totals.numbered++
	a.number = a.call.totals.numbered
	a.makeRequest()
	return denial{}
}

func (a *attempt) take(now time.Time, wait queueWait) denial {
	c := a.call
	l := a.lane()
	reserved, likely := l.reserve(a.forecast)
	ask := c.account.ask(&c.in, reserved, likely)
	tickets, refused := c.takeTickets(now, l, ask, wait)
	a.began = c.now()
	a.queued = a.began.Sub(now)
	if refused.Cause != 0 {
		return denial{quota: refused}
	}

	money, f := a.reserveMoney()
	if f != nil {
		l.settle(a.began, &tickets, admit.Outcome{})
		return denial{budget: f}
	}

	// The permit comes last, so that a probe never sits in a queue.
	permit, change, allowed := a.candidate.allow(a.began, !a.hasFallback)
	if !allowed {
		a.settleMoney(a.began, money, 0)
		l.settle(a.began, &tickets, admit.Outcome{})
		return denial{breakerOpen: true}
	}
	c.announce(a.began, a.candidate, nil, change)
	a.held = holdings{tickets: tickets, tokens: reserved, money: money, permit: permit}
	return denial{}
}

// settle ends the attempt and reports it. f is nil for a whole answer.
func (a *attempt) settle(f *failure, answer format.Answer) {
	a.exchange.Stop()
	c := a.call
	k := a.candidate
	if !k.lane.metered {
		return
	}
	now := c.now()
	if f.neverSent() {
		c.totals.discount(a.number)
	}
	if f == nil {
		k.lane.answerTimes.add(a.began, a.firstContent, now)
	}
	if f == nil && answer.Usage.Reported {
		k.lane.estimator.Learn(a.facts(), answer.Usage)
	}
	c.transport.affinity.SetIssuer(answer.Resume, k.model().name)

	tokens, processed := a.tokensUsed(f, answer)
	k.lane.settle(now, &a.held.tickets, a.quotaOutcome(f, tokens, processed))
	var usage Usage
	if processed && !a.facts().CountsTokens() {
		usage = priced(tokens, k.model().Price, answer.Unbilled)
	}
	a.settleMoney(now, a.held.money, usage.Cost)
	c.totals.usage.add(usage)

	e := Event{
		Kind:     EventAttempt,
		Attempt:  a.number,
		Role:     a.role,
		Verdict:  OK,
		Status:   a.result.status,
		Wait:     a.queued,
		Duration: now.Sub(a.began),
		Usage:    usage,
	}
	if !a.firstContent.IsZero() {
		e.FirstToken = a.firstContent.Sub(a.began)
	}
	c.emit(now, k, f, e)
	a.reportToBreaker(now, f)
	a.endTiming(now, f, tokens.Output)
	c.announceSpeed(now, k)
}

// tokensUsed returns the attempt's tokens, as reported or else estimated. processed is false if the
// model never set to work on the request, so that there is nothing to pay.
func (a *attempt) tokensUsed(f *failure, answer format.Answer) (tokens format.Usage, processed bool) {
	tokens = answer.Usage
	seen := estimate.Tokens(answer.OutputBytes)
	errorStatus := a.result.status >= 300
	neverWritten := a.result.status == 0 && a.provider().pool != nil && !a.exchange.Written()

	switch {
	case tokens.Reported && f == nil:
		return tokens, true
	case tokens.Reported:
		if countIsStale := a.facts().Stream || seen > tokens.Output; countIsStale {
			tokens.Output = max(tokens.Output, seen)
			tokens.Reported = false
		}
		return tokens, true
	case answer.Deferred && f == nil:
		// The answer will be made later, and its usage will never pass this way.
		return format.Usage{Input: a.forecast.Input, Output: a.forecast.Budget}, true
	case f.neverSent(), f.throttled() && answer.OutputBytes == 0, errorStatus, neverWritten:
		return format.Usage{}, false
	}
	// The provider has seen the prompt, and may bill it.
	return format.Usage{Input: a.forecast.Input, Output: seen}, true
}

// priced returns tokens with their cost. price is nil if it is unknown.
func priced(tokens format.Usage, price *Price, unbilled bool) Usage {
	usage := Usage{
		Input:        tokens.Input,
		CacheRead:    tokens.CacheRead,
		CacheWrite:   tokens.CacheWrite,
		CacheWrite1h: tokens.CacheWrite1h,
		Output:       tokens.Output,
		Reasoning:    tokens.Reasoning,
		Estimated:    !tokens.Reported,
	}
	switch {
	case unbilled:
	case price != nil:
		usage.Cost = price.Cost(usage)
	default:
		usage.Unpriced = usage.tokens() > 0
	}
	return usage
}
