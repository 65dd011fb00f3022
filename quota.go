package weir

import (
	"net/http"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ratelimit"
	"github.com/weir/weir/internal/wire/vendors"
)

// This file says what an attempt takes from its lane's gates, and what they learn from it.

// tickets are an attempt's holds on its lane's gate and, if the lane has one, its ceiling.
type tickets struct {
	own     admit.Ticket
	ceiling *admit.Ticket
}

// takeTickets waits for the attempt's tickets, and notes when that wait has ended.
func (a *attempt) takeTickets(now time.Time, wait queueWait) denial {
	c := a.call
	l := a.lane()
	reserved, likely := l.reserve(a.forecast)
	a.held.tokens = reserved
	ask := c.account.ask(&c.in, reserved, likely)
	ask.Withdrawn = l.model.withdrawn

	l.asking.Add(1)
	// The lane's own comes first, so that a key that has to wait holds nothing that other keys want.
	refused := a.takeTicket(now, l.gate, &ask, wait, &a.held.tickets.own)
	if refused.Cause == 0 && l.ceiling != nil {
		refused = a.takeCeilingTicket(now, &ask, wait)
	}
	l.asking.Add(-1)

	a.began = c.now()
	c.endWait(now, a.began, a.candidate, hooks.ForQuota)
	return denial{quota: refused}
}

// takeCeilingTicket goes on with a wait that began at a time. If it is refused, it gives back the lane's own.
func (a *attempt) takeCeilingTicket(began time.Time, ask *admit.Ask, wait queueWait) admit.Refusal {
	l := a.lane()
	t := &a.held.tickets
	now := a.call.now()
	if t.own.Queued {
		wait.most -= now.Sub(began)
	}
	l.ceiling.FollowBurst(l.gate)
	t.ceiling = new(admit.Ticket)
	refused := a.takeTicket(now, l.ceiling, ask, wait, t.ceiling)
	if refused.Cause != 0 {
		l.gate.Return(a.call.now(), &t.own)
	}
	return refused
}

// takeTicket fills in a ticket from one gate, at once if it can, and otherwise from the queue.
func (a *attempt) takeTicket(now time.Time, gate *admit.Gate, ask *admit.Ask, wait queueWait, ticket *admit.Ticket) admit.Refusal {
	if gate.Try(now, ask, ticket) {
		return admit.Refusal{}
	}
	if wait.most > 0 {
		a.call.beginWait(a.began, a.candidate, hooks.ForQuota) // A wait at the ceiling goes on from the first.
	}
	return a.call.queue(now, gate, a.lane(), ask, wait, ticket)
}

// settle gives back tickets. The ceiling counts what was used, and hears nothing that the provider said.
func (l *lane) settle(now time.Time, t *tickets, outcome admit.Outcome) {
	l.gate.Settle(now, &t.own, outcome)
	if t.ceiling == nil {
		return
	}
	if outcome.Refused {
		outcome.Charged = admit.Cost{admit.Calls: 1}
	}
	l.ceiling.Settle(now, t.ceiling, admit.Outcome{Charged: outcome.Charged})
}

// closedFor returns the time for which the lane is known to admit nothing.
func (l *lane) closedFor(now time.Time) time.Duration {
	if l.ceiling == nil {
		return l.gate.Closed(now)
	}
	return max(l.gate.Closed(now), l.ceiling.Closed(now))
}

// room is as admit.Gate.Room.
func (l *lane) room(now time.Time, ask *admit.Ask) float64 {
	if l.ceiling == nil {
		return l.gate.Room(now, ask)
	}
	return min(l.gate.Room(now, ask), l.ceiling.Room(now, ask))
}

func (l *lane) countsTokens() bool {
	return l.gate.CountsTokens() || l.ceiling != nil && l.ceiling.CountsTokens()
}

// reserve returns the tokens to set aside for a request, and those that will probably count in the end.
func (l *lane) reserve(f estimate.Forecast) (reserved, likely vendors.Count) {
	if f.Cap > 0 && l.capIsFree.Load() {
		return l.target.Vendor.Reserve(f.Input, 0, min(f.Cap, f.Output))
	}
	return l.target.Vendor.Reserve(f.Input, f.Cap, f.Output)
}

// checkCapCounts learns from the headers of an answer whether the provider counts the output cap. If it
// did, at least that much of its limit would be in use. Half is allowed for refill and rounding.
func (a *attempt) checkCapCounts() {
	tokens := a.result.allowances[ratelimit.Tokens]
	hasReading := a.result.status == http.StatusOK && tokens.Limit > 0 && tokens.Remaining >= 0
	if hasReading && tokens.Limit-tokens.Remaining < min(float64(a.forecast.Cap), tokens.Limit)/2 {
		a.lane().capIsFree.Store(true)
	}
}

// exceedsTokenLimit reports whether a request that drew a 429 is by itself more than a limit on tokens that
// the provider has stated, now or before. No wait would cure that.
func (a *attempt) exceedsTokenLimit(f *failure) bool {
	size := float64(a.lane().target.Vendor.SurelyCounted(a.forecast.Input, a.forecast.Cap))
	exceeds := func(limit float64) bool { return limit > 0 && size > limit }
	return exceeds(float64(f.TokenLimit)) ||
		exceeds(a.result.allowances[ratelimit.Tokens].Limit) ||
		exceeds(a.lane().gate.StatedTokens())
}

// quotaOutcome returns what the gate should learn from the attempt, and what to count against the quota.
func (a *attempt) quotaOutcome(f *failure, tokens format.Usage, processed bool) admit.Outcome {
	var outcome admit.Outcome
	if a.result.hasAllowances {
		outcome.Allowances = &a.result.allowances
	}
	// A wait that comes with a 429 or an overload is meant for every caller of the quota.
	if f != nil && f.Wait > 0 && (f.throttled() || f.countsAgainstModel()) {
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
	case f.Verdict == fault.Transient:
		outcome.Charged = admit.CostOf(vendor.ChargeFailed(a.held.tokens))
	default:
		// The request may be to blame, and others must not wait for what it reserved.
		outcome.Charged = admit.CostOf(vendors.Count{})
	}
	return outcome
}
