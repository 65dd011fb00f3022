package patience

import (
	"slices"
	"sync"
	"time"
)

const (
	// keptDurations is how many of the latest answers are remembered.
	keptDurations = 128
	// usualPercent of answers take no longer than what Usual returns.
	usualPercent = 90
)

// Durations is how long a model's latest answers took. The zero Durations is empty, and safe for
// concurrent use.
type Durations struct {
	mu     sync.Mutex      // guards the rest
	ring   []time.Duration // in order of arrival, starting at oldest
	oldest int
	sorted []time.Duration // the same
}

// Add notes the time that an answer took.
func (d *Durations) Add(took time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.ring) < keptDurations {
		d.ring = append(d.ring, took)
	} else {
		gone, _ := slices.BinarySearch(d.sorted, d.ring[d.oldest])
		d.sorted = slices.Delete(d.sorted, gone, gone+1)
		d.ring[d.oldest] = took
		d.oldest = (d.oldest + 1) % keptDurations
	}
	place, _ := slices.BinarySearch(d.sorted, took)
	d.sorted = slices.Insert(d.sorted, place, took)
}

// Usual returns the time within which most answers come, or zero if that is not known. Answers that took
// longer than patience are left out: they say nothing of a caller who would never have waited for them.
func (d *Durations) Usual(patience time.Duration) time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	within, _ := slices.BinarySearch(d.sorted, patience)
	if within == 0 {
		return 0
	}
	return d.sorted[within*usualPercent/100]
}
