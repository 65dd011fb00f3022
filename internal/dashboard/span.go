package dashboard

import (
	"slices"
	"time"
)

// Span is the time that a figure covers.
type Span struct {
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Text names it, as in "the last 5 min" or "the 34 s since the start".
	Text string `json:"text"`
}

// A span is enough to judge by if it has so many calls or attempts, or so many that went unanswered.
const (
	enoughToJudge    = 20
	fewestForTrouble = 3
)

// span returns the slots' best fit to a length of time that ends now. It is up to a slot shorter.
func (v *view) span(length time.Duration) Span {
	cutoff := v.now.Add(-length)
	if v.started.After(cutoff) {
		return v.sinceStart()
	}
	since := v.sampled
	if slots := within(v.calls, Span{Since: cutoff}); len(slots) > 0 {
		since = slots[0].from
	}
	// The fit is worse only if samples have been missed.
	if actual := v.now.Sub(since); (length - actual).Abs() > 2*sampleInterval {
		length = actual
	}
	return Span{Since: since, Until: v.now, Text: "the last " + duration(length)}
}

func (v *view) sinceStart() Span {
	return Span{Since: v.started, Until: v.now, Text: "the " + duration(v.now.Sub(v.started)) + " since the start"}
}

// present returns the shortest span that holds enough to judge by, as count says, or else the longest. So
// under heavy traffic trouble shows and clears in seconds, and under light traffic it is not soon forgotten.
func (v *view) present(count func(Span) (all, unanswered int)) Span {
	for _, length := range []time.Duration{10 * time.Second, time.Minute} {
		span := v.span(length)
		if all, unanswered := count(span); all >= enoughToJudge || unanswered >= fewestForTrouble {
			return span
		}
	}
	return v.span(longestSpan)
}

// within returns the slots that begin in a span, which must end with the last of them.
func within[T any](slots []slot[T], span Span) []slot[T] {
	first, _ := slices.BinarySearchFunc(slots, span.Since, func(s slot[T], since time.Time) int {
		return s.from.Compare(since)
	})
	return slots[first:]
}
