package slow

import (
	"slices"
	"time"
)

const (
	// A wait is long if it is above longPercentile of the last keptWaits, and above leastLongWait.
	longPercentile = 90
	keptWaits      = 64
	leastLongWait  = time.Second

	// Until enoughWaits are known, no wait under coldLongWait is long.
	enoughWaits  = 10
	coldLongWait = 15 * time.Second

	// sortEvery spares most answers the work of finding the percentile.
	sortEvery = 8
)

// waits is how long callers have lately waited to hear anything, when the answer was not late. The zero
// waits is ready.
type waits struct {
	ring  [keptWaits]time.Duration
	caps  [keptWaits]int // of the same calls
	added int

	// These are as of the last sorting.
	percentile time.Duration
	largestCap int
}

func (w *waits) add(wait time.Duration, outputCap int) {
	w.ring[w.added%keptWaits] = wait
	w.caps[w.added%keptWaits] = outputCap
	w.added++
	if w.added > enoughWaits && w.added%sortEvery != 0 {
		return
	}
	n := min(w.added, keptWaits)
	sorted := w.ring
	slices.Sort(sorted[:n])
	w.percentile = sorted[n*longPercentile/100]
	w.largestCap = slices.Max(w.caps[:n])
}

// cold reports whether too little is known to say what is usual.
func (w *waits) cold() bool { return w.added < enoughWaits }

// long returns the wait that few calls exceed.
func (w *waits) long() time.Duration {
	if w.cold() {
		return max(coldLongWait, w.percentile)
	}
	return max(leastLongWait, w.percentile)
}
