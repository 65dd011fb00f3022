package weir

import (
	"cmp"
	"net/http"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/vendors"
)

// holdings is what an attempt has taken from others. acquire takes all of it or none, and settle gives
// it back, corrected by what the attempt really used. An attempt on a lane that is not metered has none.
type holdings struct {
	tickets tickets        // its place in the model's quota
	tokens  vendors.Count  // that they reserve
	money   money          // set aside from the client's budget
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
	moneyBusy   bool // what quota has refused was a wait for money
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

// take gets the attempt's holdings. It asks for money only once it has its tickets, so that a call in a queue
// keeps none from the client's other calls. If it has to wait for money, it first gives the tickets back.
func (a *attempt) take(now time.Time, wait queueWait) denial {
	c := a.call
	l := a.lane()
	defer func() { a.queued = a.began.Sub(now) }()
	claim, f := a.claim()
	if f != nil {
		return denial{budget: f}
	}
	if d := a.takeTickets(now, wait); d != (denial{}) {
		return d
	}

	if othersWait := claim.most > 0 && c.account.client.line.Busy(); othersWait || !a.takeMoney(claim) {
		l.settle(a.began, &a.held.tickets, admit.Outcome{})
		if d := a.takeMoneyFirst(now.Add(wait.most), wait.recheck); d != (denial{}) {
			return d
		}
	}

	if l.model.isWithdrawn() {
		a.giveBackUnused()
		return denial{quota: admit.Refusal{Cause: admit.Withdrawn}}
	}

	// The permit comes last, so that a probe never sits in a queue.
	permit, change, allowed := a.candidate.allow(a.began, !a.hasFallback)
	if !allowed {
		a.giveBackUnused()
		return denial{breakerOpen: true}
	}
	c.announce(a.began, a.candidate, nil, change)
	a.held.permit = permit
	return denial{}
}

// giveBackUnused returns the money and the tickets of an attempt that will not be sent after all.
func (a *attempt) giveBackUnused() {
	a.settleMoney(a.began, a.held.money, 0)
	a.lane().settle(a.began, &a.held.tickets, admit.Outcome{})
}

func (a *attempt) takeMoney(claim claim) (taken bool) {
	a.held.money, taken, _ = a.setAside(a.began, claim) // If it is refused, takeMoneyFirst finds out why.
	return taken
}

// takeMoneyFirst waits for money and then for tickets, until a time at the latest.
func (a *attempt) takeMoneyFirst(until time.Time, recheck time.Duration) (d denial) {
	c := a.call
	most := until.Sub(a.began)
	if by := c.sendBy(a.began, a.lane()); by.disproof == 0 {
		most = min(most, by.at.Sub(a.began)) // Nobody is turned away on a patience that is only suspected.
	}
	asked := a.began
	if most > 0 {
		c.beginWait(asked, a.candidate, hooks.ForBudget)
	}
	a.held.money, d = a.awaitMoney(most)
	a.began = c.now()
	c.endWait(asked, a.began, a.candidate, hooks.ForBudget)
	if d != (denial{}) {
		return d
	}
	d = a.takeTickets(a.began, queueWait{most: until.Sub(a.began), recheck: recheck})
	if d != (denial{}) {
		a.settleMoney(a.began, a.held.money, 0)
	}
	return d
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
	k.lane.flights.Leave(now, &a.flight, f == nil)
	if f.neverSent() {
		c.totals.discount(a.number)
	}
	if f == nil {
		k.lane.answerTimes.add(a.began, a.firstContent, now)
	}
	if f == nil && answer.Usage.Reported {
		k.lane.estimator.Learn(a.facts(), answer.Usage)
		k.lane.noteTaken(answer.Usage)
	}
	c.transport.affinity.SetIssuer(answer.Resume, k.model().name)

	tokens, processed := a.tokensUsed(f, answer)
	k.lane.settle(now, &a.held.tickets, a.quotaOutcome(f, tokens, processed))
	var usage Usage
	if processed && !a.facts().CountsTokens() {
		billed := tokens
		if !answer.Usage.Reported {
			billed.Output = max(tokens.Output, a.unseenOutput(f))
		}
		usage = k.lane.bill(billed, &answer)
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
		Dropped:  a.dropped,
	}
	if !a.firstContent.IsZero() {
		e.FirstToken = a.firstContent.Sub(a.began)
	}
	c.emit(now, k, f, &e)
	a.reportToBreaker(now, f)
	a.endTiming(now, f, tokens.Output)
	c.announceSpeed(now, k)
}

// tokensUsed returns the attempt's tokens, as reported or else estimated. processed is false if the
// model never set to work on the request, so that there is nothing to pay.
func (a *attempt) tokensUsed(f *failure, answer format.Answer) (tokens format.Usage, processed bool) {
	tokens = answer.Usage
	seen := estimate.Tokens(answer.OutputBytes)
	errorStatus := a.result.status >= http.StatusMultipleChoices && !timedOutOnTheWay(a.result.status)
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
		return format.Usage{Input: a.forecast.Input, Output: cmp.Or(a.forecast.Bound, a.forecast.Unseen())}, true
	case f.neverSent(), f.throttled() && answer.OutputBytes == 0, errorStatus, neverWritten:
		return format.Usage{}, false
	}
	// The provider has seen the prompt, and may bill it.
	return format.Usage{Input: a.forecast.Input, Output: seen}, true
}

// statusOriginTimedOut is Cloudflare's 504.
const statusOriginTimedOut = 524

// timedOutOnTheWay reports whether a status is a proxy's, behind which the model may have gone on working.
func timedOutOnTheWay(status int) bool {
	return status == http.StatusGatewayTimeout || status == statusOriginTimedOut
}

// unseenOutput estimates the answer of an attempt that has ended with f before any of it came. A provider
// stops a stream when nobody listens, but finishes and bills an answer that is not streamed.
func (a *attempt) unseenOutput(f *failure) int {
	answerCame := f == nil || a.result.status == http.StatusOK && f.FromProvider()
	switch {
	case answerCame, a.facts().Stream:
		return 0
	case f.Verdict == fault.Stalled, f.Verdict == fault.Abandoned && !f.overtaken:
		return a.forecast.Unseen()
	}
	return min(a.forecast.Output, a.forecast.Feared)
}
