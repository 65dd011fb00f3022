package admit

import "time"

// flow is one caller's waiters within a class.
//
// While its queue drains in time it is first come, first served. Once a hurried waiter's turn would come
// too late, the queue is standing: in order of arrival everyone would be served at the last moment, and
// many in vain. So until no hurried waiter is left, those are served newest first. Patient waiters stay
// in order of arrival, and the two kinds take turns.
type flow struct {
	caller     string
	weight     float64 // that of the Ask that began the flow
	firstPlace uint64  // the Place of that Ask, which breaks ties in start
	start      float64 // the virtual time at which its next waiter is due

	patient, hurried lineup
	freshest         indexedHeap[waiter] // the hurried waiters again, in the order of a standing queue
	standing         bool
	servedHurried    bool // its last turn went to a hurried waiter

	// These are its indices in fairQueue.byStart and fairQueue.byLength.
	startIndex, lengthIndex int
}

// lineup is waiters by age. That goes by Ask.Place and not by the time of joining, so each end needs a heap.
type lineup struct {
	oldest, newest indexedHeap[waiter] // the same waiters, in opposite orders
	likely         Cost                // the sum of their likely costs
}

func newFlow(a *Ask, start float64) *flow {
	return &flow{
		caller:     a.Caller,
		weight:     a.weight(),
		firstPlace: a.Place,
		start:      start,
		patient:    newLineup(),
		hurried:    newLineup(),
		freshest:   indexedHeap[waiter]{less: isFresher, index: func(w *waiter) *int { return &w.freshIndex }},
	}
}

func newLineup() lineup {
	return lineup{
		oldest: indexedHeap[waiter]{less: isOlder, index: func(w *waiter) *int { return &w.oldestIndex }},
		newest: indexedHeap[waiter]{less: isNewer, index: func(w *waiter) *int { return &w.newestIndex }},
	}
}

func isOlder(a, b *waiter) bool { return a.Place < b.Place }
func isNewer(a, b *waiter) bool { return a.Place > b.Place }

func isFresher(a, b *waiter) bool {
	if a.freshAt.Equal(b.freshAt) {
		return isNewer(a, b)
	}
	return a.freshAt.After(b.freshAt)
}

func (l *lineup) len() int { return l.oldest.Len() }

// before estimates the cost of the waiters that arrived before place. A new call is behind all of them, but
// a retry is not. To save counting, arrivals are taken to be evenly spread.
func (l *lineup) before(place uint64) (sum Cost) {
	if l.len() == 0 {
		return sum
	}
	first, last := l.oldest.top().Place, l.newest.top().Place
	placesBefore := max(place, first) - first
	sum.addScaled(l.likely, min(1, float64(placesBefore)/float64(last-first+1)))
	return sum
}

func (f *flow) len() int { return f.patient.len() + f.hurried.len() }

func (f *flow) lineupOf(a *Ask) *lineup {
	if a.Hurried {
		return &f.hurried
	}
	return &f.patient
}

func (f *flow) add(w *waiter) {
	l := f.lineupOf(&w.Ask)
	l.oldest.add(w)
	l.newest.add(w)
	l.likely.add(w.Likely)
	if w.Hurried {
		f.freshest.add(w)
	}
}

func (f *flow) remove(w *waiter) {
	l := f.lineupOf(&w.Ask)
	l.oldest.remove(w)
	l.newest.remove(w)
	l.likely.sub(w.Likely)
	if w.Hurried {
		f.freshest.remove(w)
	}
	if f.hurried.len() == 0 {
		f.standing = false
	}
}

// head returns the waiter whose turn it is. The flow must not be empty.
func (f *flow) head(now time.Time) *waiter {
	patient := f.patient.oldest.top()
	if !f.standing || f.hurried.len() == 0 {
		return firstBy(isOlder, patient, f.hurried.oldest.top())
	}
	// Turns alone would not do if the patient waiters need more than half of them.
	if patient != nil && (f.servedHurried || patient.pastHalfway(now)) {
		return patient
	}
	return f.freshest.top()
}

// last returns the waiter that would be served last. The flow must not be empty.
func (f *flow) last() *waiter {
	if f.standing && f.hurried.len() > 0 {
		return f.hurried.oldest.top()
	}
	return firstBy(isNewer, f.patient.newest.top(), f.hurried.newest.top())
}

// firstBy returns whichever of two waiters comes first in an order. One of them may be nil.
func firstBy(less func(a, b *waiter) bool, a, b *waiter) *waiter {
	if a == nil || b != nil && less(b, a) {
		return b
	}
	return a
}

// ahead estimates the cost of the waiters in this flow that will be served before a, if no more arrive.
func (f *flow) ahead(a *Ask) Cost {
	if f.standing && a.Hurried {
		newer := f.hurried.likely
		newer.sub(f.hurried.before(a.Place))
		return newer
	}
	sum := f.patient.before(a.Place)
	if !f.standing {
		sum.add(f.hurried.before(a.Place))
	}
	return sum
}
