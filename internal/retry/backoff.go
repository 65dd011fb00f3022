package retry

import (
	"math"
	"time"
)

const (
	// longestDelay keeps an uncapped delay from overflowing.
	longestDelay = 24 * time.Hour

	// A wait that a server asked for is stretched by up to a tenth, and by maxHintJitter at most.
	hintJitterDivisor = 10
	maxHintJitter     = 250 * time.Millisecond
)

// Backoff is a delay that grows exponentially with each retry.
type Backoff struct {
	Base       time.Duration
	Max        time.Duration // before jitter; zero means no cap
	Multiplier float64

	// Jitter scales the delay by a factor between Low and High, and adds up to Add.
	Low, High float64
	Add       time.Duration
}

// Delay returns the wait after n earlier retries. random is uniform in [0, 1).
func (b Backoff) Delay(n int, random float64) time.Duration {
	limit := longestDelay
	if b.Max > 0 {
		limit = min(b.Max, longestDelay)
	}
	// An infinite growth times a zero base would not be a number.
	growth := min(math.Pow(b.Multiplier, float64(n)), float64(longestDelay))
	delay := min(float64(b.Base)*growth, float64(limit))
	factor := b.Low + random*(b.High-b.Low)
	return time.Duration(delay*factor + random*float64(b.Add))
}

// Hinted returns the wait that a server asked for with a little jitter on top, so that clients
// which were told the same moment do not return together.
func (b Backoff) Hinted(hint time.Duration, random float64) time.Duration {
	hasJitter := b.Low != b.High || b.Add != 0
	if !hasJitter {
		return hint
	}
	most := min(hint/hintJitterDivisor, maxHintJitter)
	return hint + time.Duration(random*float64(most))
}
