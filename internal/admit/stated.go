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
)

// stated follows the limits that a provider states in its headers. The limits themselves are the
// stated meters of the Rules, and all that is kept here is when each was last heard.
type stated struct {
	heard [ratelimit.NumAllowances]time.Time
}

// hear returns rules with the allowances in force, and notes their readings in a.
func (s *stated) hear(now time.Time, rules *Rules, allowances *Allowances, limits Limits, a *Amendment) *Rules {
	for i, allowance := range allowances {
		if allowance.Limit <= 0 {
			continue
		}
		rule := statedRule(rules.Meters[Stated+i], allowance, limits)
		rules = rules.withMeter(now, Stated+i, rule)
		s.heard[i] = now
		a.Remaining[i] = allowance.Remaining
		a.Read[i] = allowance.Remaining >= 0
	}
	return rules
}

// renew counts every limit as heard at now.
func (s *stated) renew(now time.Time) {
	for i := range s.heard {
		s.heard[i] = now
	}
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
	// empty, where any estimate that is too low would be refused. The spare costs a few seconds, once.
	spareShare = 0.08

	// longestMinuteReset is the most seconds that a limit by the minute takes to refill, with a little
	// to allow for rounding.
	longestMinuteReset = 62

	// Headers are rounded: Anthropic gives what remains to the nearest 1,000 tokens, and Azure gives
	// the reset in whole seconds. So a reset counts as later than a steady refill would explain only
	// beyond all three of these margins.
	tokenRounding      = 500
	resetMarginFactor  = 1.1
	resetMarginSeconds = 1.5

	// ruleTolerance is the relative change in a burst or a period that is put down to that rounding.
	ruleTolerance = 0.05
)

// statedRule returns the rule that an allowance describes. It returns old if nothing has changed
// beyond the rounding in headers, so that the rules are not replaced on every reply.
func statedRule(old Rule, a ratelimit.Allowance, limits Limits) Rule {
	// One reply can show that a limit is a window but not that it isn't, since a window that is about
	// to reset looks like a bucket. So the finding is kept for as long as the limit stays the same.
	knownWindow := old.Window && old.Limit == a.Limit
	r := Rule{
		Unit:   old.Unit,
		Limit:  a.Limit,
		Period: time.Minute,
		Burst:  a.Limit,
		Window: old.Unit == Requests || knownWindow,
	}
	r.inferFromReset(a)

	switch {
	case r.longTerm():
		// A long-term allowance may be spent all at once, and the provider's readings keep track of it.
		r.Window = false
	case r.Unit == Requests:
		r.Burst = min(math.Round(r.Burst), limits.burst(a.Limit))
	default:
		r.Spare = spareShare * r.Burst
	}

	if r.resembles(&old) {
		return old
	}
	return r
}

// inferFromReset works out what headers do not state: the limit's period, whether it is a window, and
// the size of its bucket. The evidence is how long the provider says it needs to restore what has
// been used. Without that evidence, r is left as it is.
func (r *Rule) inferFromReset(a ratelimit.Allowance) {
	used := a.Limit - a.Remaining
	hasEvidence := a.Remaining >= 0 && a.Reset >= 0 && used > 0
	if !hasEvidence {
		return
	}
	reset := a.Reset.Seconds()
	refillRate := a.Limit / secondsPerMinute
	mostUsed := used
	if r.Unit != Requests {
		mostUsed += tokenRounding
	}
	latestSteadyReset := resetMarginFactor*mostUsed/refillRate + resetMarginSeconds

	switch {
	case reset > longestMinuteReset:
		// The period is longer than a minute. It is the time that all of the limit would take to refill.
		period := seconds(reset * a.Limit / used)
		r.Period = min(period.Round(time.Minute), day)
	case reset > latestSteadyReset:
		// What was used comes back in one piece, and not steadily.
		r.Window = true
	case r.Unit == Requests || !r.Window:
		// The bucket is full at the reset, so it holds what remains plus the refill until then. That
		// may be far less than the limit, but is taken to be at least a second's worth and one unit.
		capacity := max(a.Remaining+reset*refillRate, refillRate, 1)
		r.Burst = min(a.Limit, capacity)
	}
}

// resembles reports whether r differs from old by no more than the rounding in headers explains.
func (r *Rule) resembles(old *Rule) bool {
	near := func(a, b float64) bool { return math.Abs(a-b) <= ruleTolerance*b }
	return r.Limit == old.Limit &&
		r.Window == old.Window &&
		near(r.Burst, old.Burst) &&
		near(r.Period.Seconds(), old.Period.Seconds())
}
