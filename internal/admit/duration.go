package admit

import (
	"math"
	"time"
)

const (
	secondsPerMinute = 60
	day              = 24 * time.Hour

	// longestWait caps a computed wait, so that a tiny rate cannot overflow a time.Duration.
	longestWait = 366 * day
)

// seconds converts s to a duration, rounding up so that a wait is never just too short.
func seconds(s float64) time.Duration {
	s = min(s, longestWait.Seconds())
	return time.Duration(math.Ceil(s * float64(time.Second)))
}
