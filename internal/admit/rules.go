package admit

import (
	"math"
	"time"

	"github.com/weir/weir/internal/dialect"
)

// Unit is something that a limit counts.
type Unit uint8

// The units.
const (
	Calls    Unit = iota // attempts sent
	Requests             // attempts that the provider did not refuse
	Tokens
	InputTokens
	OutputTokens
	NumUnits
)

// Cost is an amount of each unit.
type Cost [NumUnits]float64

// CostOf returns the cost of one attempt.
func CostOf(c dialect.Count) Cost {
	return Cost{Calls: 1, Requests: 1, Tokens: float64(c.Total), InputTokens: float64(c.Input), OutputTokens: float64(c.Output)}
}

// add adds factor times d.
func (c *Cost) add(d Cost, factor float64) {
	for u := range c {
		c[u] += factor * d[u]
	}
}

// The meters of a quota.
const (
	RPM = iota
	RPD
	TPM
	GuessedRequests // the first of the learned meters
	GuessedTokens
	Stated    // the first of dialect.NumAllowances, in their order
	NumMeters = Stated + dialect.NumAllowances
)

// Rule is the setting of one meter. The zero Rule is no limit.
type Rule struct {
	Unit   Unit
	Limit  float64 // in each Period
	Period time.Duration
	Burst  float64 // the size of the bucket
	Spare  float64 // the part of the bucket left untouched, against errors in estimates
	Window bool    // no Period holds more than Limit, whatever the bucket allows
}

// A provider times a request as it arrives, and one can take longer on the way than the next. So
// buckets refill a little slower than theirs, and windows are a little longer.
const (
	rateMargin   = 0.99
	windowMargin = 1.005
	// A bucket of one call cannot save up a margin, so each gap needs its own.
	gapMargin = 10 * time.Millisecond
)

// Rate is what the bucket gains in a second.
func (r *Rule) Rate() float64 {
	rate := rateMargin * r.Limit / r.Period.Seconds()
	if r.Window && r.Burst < 2 {
		return 1 / (1/rate + gapMargin.Seconds())
	}
	return rate
}

// Span is how long spending stays in the window.
func (r *Rule) Span() time.Duration { return time.Duration(windowMargin * float64(r.Period)) }

// Rules are all that a ledger enforces. They are never changed, only replaced.
type Rules struct {
	Meters [NumMeters]Rule
	// Concurrency is configured and GuessedSlots is learned. Zero means any number.
	Concurrency, GuessedSlots int

	// Guess is the reasoning behind what is guessed. A ledger only keeps it.
	Guess Guess
	// Version orders what has been learned, across replicas: it is the time of the last change in
	// microseconds, or one more than the version before if that is later. Zero means nothing yet.
	Version int64
}

// Slots returns how many attempts may be in flight, or zero for any number.
func (r *Rules) Slots() int {
	if r.Concurrency == 0 || r.GuessedSlots != 0 && r.GuessedSlots < r.Concurrency {
		return r.GuessedSlots
	}
	return r.Concurrency
}

// revise returns a copy to change.
func (r *Rules) revise(now time.Time) *Rules {
	next := *r
	next.Version = max(r.Version+1, now.UnixMicro())
	return &next
}

// with returns rules in which one meter is set to m, copying them only if that is a change.
func (r *Rules) with(now time.Time, meter int, m Rule) *Rules {
	if r.Meters[meter] != m {
		r = r.revise(now)
		r.Meters[meter] = m
	}
	return r
}

// adopt returns the learned part of other with the configured part of r.
func (r *Rules) adopt(other *Rules) *Rules {
	next := *other
	next.Concurrency = r.Concurrency
	copy(next.Meters[:GuessedRequests], r.Meters[:])
	return &next
}

// clip lowers a cost to the limits, so that an estimate above a whole limit goes out by itself
// instead of never.
func (r *Rules) clip(c Cost) Cost {
	for i := range r.Meters {
		if m := &r.Meters[i]; m.Limit > 0 && m.Unit >= Tokens {
			c[m.Unit] = min(c[m.Unit], m.Limit)
		}
	}
	return c
}

// Limits are the configured ceilings of a quota and the bounds of its queue. Zero means none.
type Limits struct {
	Concurrency, RPM, RPD, TPM int
	Burst                      int // zero means a second's worth

	MaxWaiting int
	MaxBytes   int64
}

func (l Limits) rules() *Rules {
	r := &Rules{Concurrency: l.Concurrency}
	rpm, rpd, tpm := float64(l.RPM), float64(l.RPD), float64(l.TPM)
	r.Meters[RPM] = Rule{Unit: Calls, Limit: rpm, Period: time.Minute, Burst: l.burst(rpm), Window: true}
	r.Meters[RPD] = Rule{Unit: Calls, Limit: rpd, Period: day, Burst: rpd, Window: true}
	r.Meters[TPM] = Rule{Unit: Tokens, Limit: tpm, Period: time.Minute, Burst: tpm}
	r.Meters[GuessedRequests].Unit, r.Meters[GuessedTokens].Unit = Requests, Tokens
	for i := range dialect.NumAllowances {
		r.Meters[Stated+i].Unit = statedUnit(i)
	}
	return r
}

// burst is how many of rpm requests may go at once. Providers may enforce a minute's by the second.
func (l Limits) burst(rpm float64) float64 {
	if l.Burst > 0 {
		return min(float64(l.Burst), rpm)
	}
	return max(1, math.Floor(rpm/60))
}

const day = 24 * time.Hour

// seconds converts to a duration, rounding up so that a wait is never just too short.
func seconds(s float64) time.Duration {
	return time.Duration(math.Ceil(min(s, 366*day.Seconds()) * float64(time.Second)))
}
