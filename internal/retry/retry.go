// Package retry decides whether a failed call is sent to the same model again, and after how long.
// It is handed the time and the dice, and never sleeps.
package retry

import (
	"time"

	"github.com/weir/weir/internal/dialect"
)

const (
	// A 500 can be the request's own doing, as with an over-long input at Gemini.
	maxServerFaults = 2
	// quickRetry bounds the single retry that precedes a fallback.
	quickRetry = 100 * time.Millisecond
)

// Policy is one model's retry settings.
type Policy struct {
	MaxRetries     int
	BeforeFallback int
	MaxThrottled   int
	Share          float64 // of recent calls, for the Budget
	Backoff        Backoff
}

// Tally counts the retries that one call has had on one model.
type Tally struct {
	retries      int
	serverFaults int
	throttled    int
}

// Failure is a failed attempt and its circumstances.
type Failure struct {
	Verdict  dialect.Verdict
	Hinted   bool // the server asked for a wait, which the quota now enforces
	Fallback bool // another model is at hand
	Dice     float64
}

// Next reports whether to try the same model again and after what delay, and counts the retry.
func (p *Policy) Next(now time.Time, f Failure, t *Tally, budget *Budget) (delay time.Duration, again bool) {
	switch f.Verdict {
	case dialect.Throttled:
		return p.throttled(f, t)
	case dialect.Transient, dialect.ServerFault, dialect.Stalled:
	default:
		return 0, false
	}

	allowed := p.MaxRetries
	if f.Fallback {
		allowed = p.BeforeFallback
	}
	switch {
	case t.retries >= allowed,
		f.Verdict == dialect.Stalled && f.Fallback,
		f.Verdict == dialect.ServerFault && t.serverFaults >= maxServerFaults,
		!budget.Withdraw(now, p.Share):
		return 0, false
	}

	delay = p.Backoff.Delay(t.retries, f.Dice)
	if f.Fallback && allowed == 1 {
		delay = min(delay, time.Duration((1+f.Dice)/2*float64(quickRetry)))
	}
	t.retries++
	if f.Verdict == dialect.ServerFault {
		t.serverFaults++
	}
	return delay, true
}

func (p *Policy) throttled(f Failure, t *Tally) (delay time.Duration, again bool) {
	if t.throttled >= p.MaxThrottled {
		return 0, false
	}
	if !f.Hinted {
		delay = p.Backoff.Delay(t.throttled, f.Dice)
	}
	t.throttled++
	return delay, true
}
