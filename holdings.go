package weir

import (
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/vendors"
)

// holdings is what an attempt has taken from others. acquire takes all of it or none, and settle gives
// it back, corrected by what the attempt really used. An attempt on a lane that is not metered has none.
type holdings struct {
	ticket admit.Ticket   // its place in the model's quota
	tokens vendors.Count  // that the ticket reserves
	money  USD            // set aside from the client's budget
	permit breaker.Permit // the breaker's leave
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
	reserved, likely := l.target.Vendor.Reserve(a.forecast.Input, a.forecast.Cap, a.forecast.Output)
	ask := c.account.ask(&c.in, reserved, likely)
	ticket, refused := c.queue(now, l.gate, l, ask, wait)
	a.began = c.now()
	a.queued = a.began.Sub(now)
	if refused.Cause != 0 {
		return denial{quota: refused}
	}

	money, f := a.reserveMoney()
	if f != nil {
		l.gate.Return(a.began, &ticket)
		return denial{budget: f}
	}

	// The permit comes last, so that a probe never sits in a queue.
	permit, change, allowed := l.breaker.Allow(a.began, !a.hasFallback)
	if !allowed {
		a.settleMoney(a.began, money, 0)
		l.gate.Return(a.began, &ticket)
		return denial{breakerOpen: true}
	}
	c.announce(a.began, a.candidate, nil, change)
	a.held = holdings{ticket: ticket, tokens: reserved, money: money, permit: permit}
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
	k.lane.gate.Settle(now, &a.held.ticket, a.quotaOutcome(f, tokens, processed))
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

// quotaOutcome returns what the gate should learn from the attempt, and what to count against the quota.
func (a *attempt) quotaOutcome(f *failure, tokens format.Usage, processed bool) admit.Outcome {
	var outcome admit.Outcome
	if a.result.hasAllowances {
		outcome.Allowances = &a.result.allowances
	}
	// A wait that comes with a 429 or an overload is meant for every caller of the quota.
	if f != nil && f.Wait > 0 && (f.throttled() || countsAgainstModel(f.Verdict)) {
		backoff := a.candidate.model().retry.Backoff
		outcome.Pause = backoff.Hinted(f.Wait, retry.Random(a.call.in.ctx))
	}

	vendor := a.lane().target.Vendor
	switch {
	case processed:
		outcome.Charged = admit.CostOf(vendor.Charge(a.held.tokens, tokens))
	case f.neverSent():
	case f.throttled():
		outcome.Refused = true
		outcome.Tokens = f.Tokens
	default:
		outcome.Charged = admit.CostOf(vendor.ChargeFailed(a.held.tokens))
	}
	return outcome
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

// reportToBreaker gives back the attempt's permit, with what it says of the model's health.
func (a *attempt) reportToBreaker(now time.Time, f *failure) {
	l := a.lane()
	permit := a.held.permit
	var change breaker.Change
	switch {
	case f == nil:
		l.health.Answered()
		change = l.breaker.Report(now, permit, breaker.Success)
	case f.Verdict == fault.Exhausted:
		l.parkedBy.Store(f)
		change = l.breaker.Park(now, permit, f.Wait)
	case f.Verdict == fault.Stalled:
		l.health.Failed()
		change = l.breaker.Report(now, permit, breaker.Stall)
	case countsAgainstModel(f.Verdict):
		l.health.Failed()
		change = l.breaker.Report(now, permit, breaker.Failure)
	default:
		change = l.breaker.Report(now, permit, breaker.Neutral)
	}
	a.call.announce(now, a.candidate, f, change)
}

// giveUp tells the breaker that the call will not try this model again after f. The textbook forms of
// the breaker count calls, not attempts.
func (a *attempt) giveUp(now time.Time, f *failure) {
	if countsAgainstModel(f.Verdict) {
		change := a.lane().breaker.GiveUp(now, a.held.permit)
		a.call.announce(now, a.candidate, f, change)
	}
}
