// Package retry decides whether a failed call is sent to the same model again, and after how long.
// It is handed the time and a random number, and never sleeps.
package retry

import (
	"time"

	"github.com/weir/weir/internal/wire/fault"
)

const (
	// maxServerFaults bounds the retries after a 500, which can be the request's own doing, as with
	// an over-long input at Gemini.
	maxServerFaults = 2
	// quickRetry bounds the delay of the single retry that precedes a fallback.
	quickRetry = 100 * time.Millisecond
)

// Policy is one model's retry settings.
type Policy struct {
	MaxRetries     int     // when no other model is at hand
	BeforeFallback int     // when one is
	MaxThrottled   int     // after 429s, which count apart from the others
	Share          float64 // of recent calls, for the Budget
	Backoff        Backoff
}

// Tally counts the retries that one call has had on one model.
type Tally struct {
	retries      int
	serverFaults int // the part of retries that followed a 500
	throttled    int
}

// Failure is a failed attempt and its circumstances.
type Failure struct {
	Verdict  fault.Verdict
	Hinted   bool    // the server asked for a wait, which the quota now enforces
	Fallback bool    // another model is at hand
	Caller   uint64  // tells callers apart
	Random   float64 // uniform in [0, 1), for jitter
}

// Next reports whether to try the same model again and after what delay. If so, it counts the retry
// in the tally and the budget.
func (p *Policy) Next(now time.Time, f Failure, t *Tally, budget *Budget) (delay time.Duration, again bool) {
	if f.Verdict == fault.Throttled {
		return p.afterThrottle(f, t)
	}
	if !p.allows(f, t) || !budget.Withdraw(now, p.Share, f.Caller) {
		return 0, false
	}

	delay = p.Backoff.Delay(t.retries, f.Random)
	if f.Fallback && p.BeforeFallback == 1 {
		upperHalf := (1 + f.Random) / 2
		delay = min(delay, time.Duration(upperHalf*float64(quickRetry)))
	}
	t.retries++
	if f.Verdict == fault.ServerFault {
		t.serverFaults++
	}
	return delay, true
}

// allows reports whether the call has a retry left for a failure other than a 429.
func (p *Policy) allows(f Failure, t *Tally) bool {
	limit := p.MaxRetries
	if f.Fallback {
		limit = p.BeforeFallback
	}
	if t.retries >= limit {
		return false
	}
	switch f.Verdict {
	case fault.Transient:
		return true
	case fault.ServerFault:
		return t.serverFaults < maxServerFaults
	case fault.Stalled:
		return !f.Fallback // A second timeout would cost the caller as much as the first.
	}
	return false
}

// afterThrottle takes nothing from the budget, since the quota already paces these retries.
func (p *Policy) afterThrottle(f Failure, t *Tally) (delay time.Duration, again bool) {
	if t.throttled >= p.MaxThrottled {
		return 0, false
	}
	if !f.Hinted {
		delay = p.Backoff.Delay(t.throttled, f.Random)
	}
	t.throttled++
	return delay, true
}
