package admit

import (
	"math"
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

// Allowances are the limits that one reply's headers state.
type Allowances = [ratelimit.NumAllowances]ratelimit.Allowance

const (
	// statedTTL is how long a stated limit is kept after it was last heard.
	statedTTL = time.Hour
	// statedLongTermTTL is the same for an allowance over more than a minute. Once that is spent it
	// stops all traffic, and with it all news of the allowance, so it is put to the test sooner.
	statedLongTermTTL = 5 * time.Minute
	// deferFor is how long a replica keeps to another's stricter reading of a limit.
	deferFor = 5 * time.Minute
)

// stated follows the limits that a provider states in its headers. The limits themselves are the
// stated meters of the Rules, and all that is kept here is when each was last heard.
type stated struct {
	heard [ratelimit.NumAllowances]time.Time
	// deferUntil is set when another replica paces a limit that this one would spend at once, as one with a
	// configured burst or of the first release does. Each would otherwise undo the other at every reply.
	deferUntil time.Time
}

// hear returns rules with the allowances in force, and notes their readings in a.
func (s *stated) hear(now time.Time, rules *Rules, allowances *Allowances, limits Limits, a *Amendment) *Rules {
	for i, allowance := range allowances {
		if allowance.Limit <= 0 {
			continue
		}
		old := rules.Meters[Stated+i]
		if deferring := old.Window && old.Limit == allowance.Limit && now.Before(s.deferUntil); !deferring {
			rules = rules.withMeter(now, Stated+i, statedRule(old, allowance, limits))
		}
		s.heard[i] = now
		a.Remaining[i] = allowance.Remaining
		a.Read[i] = allowance.Remaining >= 0
	}
	return rules
}

// adopt takes note that what another replica has learned replaces own.
func (s *stated) adopt(now time.Time, own, learned *Rules) {
	for i := range s.heard {
		// This replica may never have heard the limit itself, and would expire it at once.
		s.heard[i] = now
		if learned.Meters[Stated+i].Window && !own.Meters[Stated+i].Window {
			s.deferUntil = now.Add(deferFor)
		}
	}
}

// explains reports whether the stated limits account for the refusal of t, so that nothing need be guessed.
// That is so if one has run out, and the provider says for how long or Weir did not know of that limit.
func explains(o *Outcome, t *Ticket) bool {
	if o.Allowances == nil {
		return false
	}
	for i, allowance := range o.Allowances {
		if allowance.Limit <= 0 || hasRoom(allowance, t.cost[statedUnit(i)]) {
			continue
		}
		isNew := t.rules.Meters[Stated+i].Limit != allowance.Limit
		ranOut := allowance.Remaining >= 0
		if isNew || ranOut && o.Pause > 0 {
			return true
		}
	}
	return false
}

// hasRoom reports whether an allowance is stated, and is said to have so much left.
func hasRoom(a ratelimit.Allowance, amount float64) bool {
	return a.Limit > 0 && a.Remaining >= max(1, amount)
}

// forget returns rules without the limits that have not been heard within their time to live.
func (s *stated) forget(now time.Time, rules *Rules) *Rules {
	for i := range s.heard {
		r := &rules.Meters[Stated+i]
		if !r.active() {
			continue
		}
		ttl := statedTTL
		if r.longTerm() {
			ttl = statedLongTermTTL
		}
		if now.Sub(s.heard[i]) > ttl {
			rules = rules.withMeter(now, Stated+i, Rule{Unit: r.Unit})
		}
	}
	return rules
}

// statedUnit returns the unit that an allowance counts.
func statedUnit(allowance int) Unit {
	switch allowance {
	case ratelimit.Requests:
		return Requests
	case ratelimit.InputTokens:
		return InputTokens
	case ratelimit.OutputTokens:
		return OutputTokens
	default:
		return Tokens
	}
}

const (
	// spareShare of a stated bucket of tokens is left untouched. A saturated quota runs with its bucket
	// empty, where any estimate that is too low would be refused. The spare costs about a second, once.
	spareShare = 0.02

	// longestMinuteReset is the most seconds that a limit by the minute takes to refill, with a little
	// to allow for rounding.
	longestMinuteReset = 62

	// ruleTolerance is the relative change in a burst or a period that is put down to the rounding in headers.
	ruleTolerance = 0.05
)

// statedRule returns the rule that an allowance describes. It returns old if nothing has changed
// beyond the rounding in headers, so that the rules are not replaced on every reply.
func statedRule(old Rule, a ratelimit.Allowance, limits Limits) Rule {
	r := Rule{Unit: old.Unit, Limit: a.Limit, Period: time.Minute, Burst: a.Limit}
	r.inferFromReset(a)
	if old.Limit == r.Limit && !old.longTerm() && !old.Window {
		// A window that is about to reset looks like a small bucket, so the largest that was seen stands.
		r.Burst = max(r.Burst, old.Burst)
	}

	switch {
	case r.longTerm():
		// A long-term allowance may be spent all at once, and the provider's readings keep track of it.
	case r.Unit != Requests:
		r.Spare = spareShare * r.Burst
	case limits.Burst > 0:
		r.Burst = min(math.Round(r.Burst), float64(limits.Burst))
		r.Window = true
	default:
		r.Burst = math.Round(r.Burst)
	}

	if r.resembles(&old) {
		return old
	}
	return r
}

// inferFromReset works out what headers do not state: the limit's period, and the size of its bucket. The
// evidence is how long the provider says it needs to restore what has been used. Without that evidence, r
// is left as it is.
func (r *Rule) inferFromReset(a ratelimit.Allowance) {
	used := a.Limit - a.Remaining
	hasEvidence := a.Remaining >= 0 && a.Reset >= 0 && used > 0
	if !hasEvidence {
		return
	}
	reset := a.Reset.Seconds()
	if reset > longestMinuteReset {
		// The period is longer than a minute. It is the time that all of the limit would take to refill.
		period := seconds(reset * a.Limit / used)
		r.Period = min(period.Round(time.Minute), day)
		return
	}
	// The bucket is full at the reset, so it holds what remains plus the refill until then. That may be
	// far less than the limit, but is taken to be at least a second's worth and one unit.
	refillRate := a.Limit / secondsPerMinute
	capacity := max(a.Remaining+reset*refillRate, refillRate, 1)
	r.Burst = min(a.Limit, capacity)
}

// resembles reports whether r differs from old by no more than the rounding in headers explains.
func (r *Rule) resembles(old *Rule) bool {
	near := func(a, b float64) bool { return math.Abs(a-b) <= ruleTolerance*b }
	return r.Limit == old.Limit &&
		r.Window == old.Window &&
		near(r.Burst, old.Burst) &&
		near(r.Period.Seconds(), old.Period.Seconds())
}

// statedBurst returns how many of a minute's requests the provider says that it takes at once, or zero.
func (r *Rules) statedBurst() float64 {
	if stated := &r.Meters[Stated+ratelimit.Requests]; !stated.longTerm() {
		return stated.Burst
	}
	return 0
}
