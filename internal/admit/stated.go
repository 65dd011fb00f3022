package admit

import (
	"math"
	"time"

	"github.com/weir/weir/internal/dialect"
)

// Allowances are the limits that one reply's headers state.
type Allowances = [dialect.NumAllowances]dialect.Allowance

const (
	// spareShare of a stated token bucket is left untouched. A saturated quota runs with its bucket
	// empty, where any estimate that is too low would be refused. It costs a few seconds, once.
	spareShare = 0.08

	// A stated limit is forgotten this long after it was last heard. A spent daily allowance stops
	// all traffic and with it all news, so it is put to the test sooner.
	statedMemory     = time.Hour
	statedLongMemory = 5 * time.Minute
)

func statedUnit(allowance int) Unit {
	switch allowance {
	case dialect.Requests:
		return Requests
	case dialect.InputTokens:
		return InputTokens
	case dialect.OutputTokens:
		return OutputTokens
	}
	return Tokens
}

// statedRule returns the rule that an allowance describes. It returns old if nothing has changed
// beyond the rounding in headers.
func statedRule(old Rule, a dialect.Allowance, limits Limits) Rule {
	r := Rule{Unit: old.Unit, Limit: a.Limit, Period: time.Minute, Burst: a.Limit}
	r.Window = r.Unit == Requests || old.Window && old.Limit == a.Limit

	if used := a.Limit - a.Remaining; a.Remaining >= 0 && a.Reset >= 0 && used > 0 {
		refill := a.Limit / 60
		// Anthropic rounds what remains to 1,000 tokens, and Azure the reset to seconds.
		slack := 0.0
		if r.Unit != Requests {
			slack = 500
		}
		switch reset := a.Reset.Seconds(); {
		case reset > 62: // no limit a minute takes this long to fill
			r.Period = min(seconds(reset*a.Limit/used).Round(time.Minute), day)
		case reset > 1.1*(used+slack)/refill+1.5: // it comes back in one piece, not steadily
			r.Window = true
		case r.Unit == Requests || !r.Window:
			r.Burst = min(a.Limit, max(a.Remaining+reset*refill, refill, 1))
		}
	}

	switch {
	case r.Period > time.Minute: // an allowance, which may be spent at once
		r.Window = false
	case r.Unit == Requests:
		r.Burst = min(math.Round(r.Burst), limits.burst(a.Limit))
	default:
		r.Spare = spareShare * r.Burst
	}

	near := func(a, b float64) bool { return math.Abs(a-b) <= 0.05*b }
	if r.Limit == old.Limit && r.Window == old.Window && near(r.Burst, old.Burst) && near(r.Period.Seconds(), old.Period.Seconds()) {
		return old
	}
	return r
}

// stated follows the limits that a provider states.
type stated struct {
	heard [dialect.NumAllowances]time.Time
}

// hear returns rules with the allowances in force, and notes their readings in a.
func (s *stated) hear(now time.Time, rules *Rules, allowances *Allowances, limits Limits, a *Amendment) *Rules {
	for i, allowance := range allowances {
		if allowance.Limit <= 0 {
			continue
		}
		r := statedRule(rules.Meters[Stated+i], allowance, limits)
		rules = rules.with(now, Stated+i, r)
		s.heard[i] = now
		a.Remaining[i], a.Read[i] = allowance.Remaining, allowance.Remaining >= 0
	}
	return rules
}

// forget returns rules without the limits that have not been heard for long.
func (s *stated) forget(now time.Time, rules *Rules) *Rules {
	for i := range s.heard {
		r := &rules.Meters[Stated+i]
		if r.Limit == 0 {
			continue
		}
		memory := statedMemory
		if r.Period > time.Minute {
			memory = statedLongMemory
		}
		if now.Sub(s.heard[i]) > memory {
			rules = rules.with(now, Stated+i, Rule{Unit: r.Unit})
		}
	}
	return rules
}
