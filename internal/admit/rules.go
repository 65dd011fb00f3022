package admit

import (
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

// The meters of a quota, as indices into Rules.Meters. The configured meters come first, and those
// from GuessedRequests on are learned.
const (
	RPM = iota
	RPD
	TPM
	GuessedRequests
	GuessedTokens
	Stated    // the first of ratelimit.NumAllowances meters, which are in the order of the allowances
	NumMeters = Stated + ratelimit.NumAllowances

	numConfigured = GuessedRequests
)

func isGuessed(meter int) bool { return meter == GuessedRequests || meter == GuessedTokens }
func isStated(meter int) bool  { return meter >= Stated }

// Rule is the setting of one meter: a token bucket that holds Burst and refills at about Limit in
// each Period. A Rule whose Limit is zero is no limit.
type Rule struct {
	Unit   Unit
	Limit  float64
	Period time.Duration
	Burst  float64
	// Spare is the part of the bucket that admission leaves untouched, against errors in estimates.
	Spare float64
	// Window adds a sliding window, so that no Period holds more than Limit whatever the bucket allows.
	Window bool
}

// A provider times a request as it arrives, and one can take longer on the way than the next. So our
// buckets refill a little slower than theirs, and our windows are a little longer.
const (
	rateMargin   = 0.99
	windowMargin = 1.005
	// gapMargin is added to the time between calls if the bucket holds only one. Such a bucket cannot
	// save up a margin over several calls, so each gap needs its own.
	gapMargin = 10 * time.Millisecond
)

// active reports whether the rule limits anything.
func (r *Rule) active() bool { return r.Limit > 0 }

// longTerm reports whether the rule is an allowance over more than a minute, such as a daily one.
func (r *Rule) longTerm() bool { return r.Period > time.Minute }

// Rate returns what the bucket gains in a second.
func (r *Rule) Rate() float64 {
	rate := rateMargin * r.Limit / r.Period.Seconds()
	if oneAtATime := r.Burst <= 1; oneAtATime {
		gap := 1/rate + gapMargin.Seconds()
		return 1 / gap
	}
	return rate
}

// Span returns how long spending stays in the window.
func (r *Rule) Span() time.Duration { return time.Duration(windowMargin * float64(r.Period)) }

// Rules are all that a ledger enforces.
//
// Rules that are in use are never changed, only replaced by a copy. So they can be read without a
// lock, and an unchanged pointer means unchanged rules. They have a configured part, which is each
// replica's own, and a learned part, which replicas share. The configured part is Concurrency and the
// meters before GuessedRequests.
type Rules struct {
	Meters [NumMeters]Rule
	// Concurrency and GuessedSlots limit the attempts in flight. Zero means any number.
	Concurrency, GuessedSlots int

	// Guess is the reasoning behind the guessed limits. A ledger only stores it.
	Guess Guess
	// Version orders what has been learned, across replicas. It is the time of the last change in
	// microseconds, or one more than the version before if that is later. Zero means nothing yet.
	Version int64
}

// Slots returns how many attempts may be in flight, or zero for any number.
func (r *Rules) Slots() int {
	switch {
	case r.Concurrency == 0:
		return r.GuessedSlots
	case r.GuessedSlots == 0:
		return r.Concurrency
	default:
		return min(r.Concurrency, r.GuessedSlots)
	}
}

// revise returns a copy with a later Version, for the caller to change before anyone else sees it.
func (r *Rules) revise(now time.Time) *Rules {
	next := *r
	next.Version = max(r.Version+1, now.UnixMicro())
	return &next
}

// withMeter returns rules in which one meter is set to rule. It returns r itself if that is no change.
func (r *Rules) withMeter(now time.Time, meter int, rule Rule) *Rules {
	if r.Meters[meter] == rule {
		return r
	}
	next := r.revise(now)
	next.Meters[meter] = rule
	return next
}

// withLearned returns rules that have the configured part of r and the learned part of other.
func (r *Rules) withLearned(other *Rules) *Rules {
	next := *other
	next.Concurrency = r.Concurrency
	copy(next.Meters[:numConfigured], r.Meters[:numConfigured])
	return &next
}

// clip lowers the tokens in c to the limits, so that an attempt whose estimate is above a whole limit
// is admitted by itself instead of never.
func (r *Rules) clip(c Cost) Cost {
	for i := range r.Meters {
		if rule := &r.Meters[i]; rule.active() && rule.Unit.isTokens() {
			c[rule.Unit] = min(c[rule.Unit], rule.Limit)
		}
	}
	return c
}

// timeToEarn returns how long the slowest limit on tokens takes to make room for c.
func (r *Rules) timeToEarn(c Cost) (d time.Duration) {
	for i := range r.Meters {
		if rule := &r.Meters[i]; rule.active() && rule.Unit.isTokens() {
			d = max(d, seconds(c[rule.Unit]/rule.Rate()))
		}
	}
	return d
}
