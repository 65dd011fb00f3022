package retry

import (
	"math"
	"time"
)

// Backoff is a delay that grows with each retry.
type Backoff struct {
	Base       time.Duration
	Max        time.Duration // before jitter; zero means no cap
	Multiplier float64

	// Jitter scales the delay by a factor between Low and High, and adds up to Add.
	Low, High float64
	Add       time.Duration
}

// longest keeps an uncapped delay from overflowing.
const longest = 24 * time.Hour

// Delay returns the wait after n earlier retries. dice is uniform in [0, 1).
func (b Backoff) Delay(n int, dice float64) time.Duration {
	limit := longest
	if b.Max > 0 {
		limit = min(b.Max, longest)
	}
	growth := min(math.Pow(b.Multiplier, float64(n)), float64(longest))
	d := min(float64(b.Base)*growth, float64(limit))
	return time.Duration(d*(b.Low+dice*(b.High-b.Low)) + dice*float64(b.Add))
}

// Hinted returns the wait that a server asked for with a little jitter on top, so that clients
// which were told the same moment do not return together.
func (b Backoff) Hinted(hint time.Duration, dice float64) time.Duration {
	if b.Low == b.High && b.Add == 0 {
		return hint
	}
	return hint + time.Duration(dice*float64(min(hint/10, 250*time.Millisecond)))
}
