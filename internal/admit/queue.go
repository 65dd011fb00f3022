package admit

import "time"

// Class is a priority. Lower values go first.
type Class uint8

// The classes.
const (
	High Class = iota
	Normal
	Low
	NumClasses
)

// patientTurns is how often a class is passed over before it gets a turn regardless.
const patientTurns = 19

// waiter is an attempt in the queue. Its fate is written once, under the gate's lock, by whoever
// takes it out.
type waiter struct {
	Ask
	until time.Time
	flow  *flow // nil once it has left the queue

	done    chan struct{}
	ticket  Ticket
	refusal Refusal

	oldestPlace, newestPlace, untilPlace int
}

// queue orders waiters by class, then fairly between callers, then by arrival. Every operation
// takes logarithmic time.
type queue struct {
	classes [NumClasses]class
	byUntil ranking[waiter]
	bytes   int64
}

// class shares its turns between callers by start-time fair queueing. A virtual time advances by
// the tokens served per unit of weight. Each flow has the virtual time at which its next waiter may
// start, and the earliest goes first. A flow that arrives starts at the present, so it cannot
// hoard credit; the present is never behind the head, so newcomers cannot starve a large request.
type class struct {
	flows    map[string]*flow
	byStart  ranking[flow] // includes emptied flows, until their start has come
	byLength ranking[flow]
	present  float64
	weight   float64 // of the flows with waiters
	waiting  int
	likely   Cost
	passed   int
}

// flow is one caller's waiters within a class.
type flow struct {
	name           string
	weight, start  float64
	since          uint64 // breaks ties in start
	oldest, newest ranking[waiter]
	likely         Cost

	startPlace, lengthPlace int
}

func newQueue() (q queue) {
	q.byUntil.less = func(a, b *waiter) bool { return a.until.Before(b.until) }
	q.byUntil.place = func(w *waiter) *int { return &w.untilPlace }
	for i := range q.classes {
		c := &q.classes[i]
		c.byStart.less = func(a, b *flow) bool { return a.start < b.start || a.start == b.start && a.since < b.since }
		c.byStart.place = func(f *flow) *int { return &f.startPlace }
		c.byLength.less = func(a, b *flow) bool { return a.oldest.Len() > b.oldest.Len() }
		c.byLength.place = func(f *flow) *int { return &f.lengthPlace }
	}
	return q
}

func newFlow(a *Ask, start float64) *flow {
	f := &flow{name: a.Caller, weight: a.weight(), start: start, since: a.Place}
	f.oldest.less = func(a, b *waiter) bool { return a.Place < b.Place }
	f.oldest.place = func(w *waiter) *int { return &w.oldestPlace }
	f.newest.less = func(a, b *waiter) bool { return a.Place > b.Place }
	f.newest.place = func(w *waiter) *int { return &w.newestPlace }
	return f
}

func (q *queue) len() int { return q.byUntil.Len() }

func (q *queue) add(w *waiter) {
	c := &q.classes[w.Class]
	f := c.flows[w.Caller]
	if f == nil {
		if c.flows == nil {
			c.flows = map[string]*flow{}
		}
		f = newFlow(&w.Ask, c.present)
		c.flows[f.name] = f
		c.byStart.add(f)
	}
	w.flow = f
	f.oldest.add(w)
	f.newest.add(w)
	if f.oldest.Len() == 1 {
		c.weight += f.weight
		c.byLength.add(f)
	}
	c.byLength.fix(f)
	f.likely.add(w.Likely, 1)
	c.likely.add(w.Likely, 1)
	c.waiting++
	q.bytes += w.Bytes
	q.byUntil.add(w)
}

// remove takes w out without charging its caller.
func (q *queue) remove(w *waiter) {
	c, f := &q.classes[w.Class], w.flow
	w.flow = nil
	f.oldest.remove(w)
	f.newest.remove(w)
	c.byLength.fix(f)
	if f.oldest.Len() == 0 {
		c.weight -= f.weight
		c.byLength.remove(f)
		if f.start <= c.present {
			c.forget(f)
		}
	}
	f.likely.add(w.Likely, -1)
	c.likely.add(w.Likely, -1)
	q.bytes -= w.Bytes
	q.byUntil.remove(w)
	if c.waiting--; c.waiting == 0 { // with nobody waiting, nobody is owed anything
		c.flows, c.byStart.items = nil, nil
		c.present, c.weight, c.likely, c.passed = 0, 0, Cost{}, 0
	}
}

func (c *class) forget(f *flow) {
	c.byStart.remove(f)
	delete(c.flows, f.name)
}

// serve takes w out and charges its turn to its caller and its class.
func (q *queue) serve(w *waiter) {
	c, f := &q.classes[w.Class], w.flow
	tokens := max(1, w.Likely[Tokens])
	f.start += tokens / f.weight
	c.byStart.fix(f)
	c.present += tokens / c.weight
	c.passed = 0
	for i := w.Class + 1; i < NumClasses; i++ {
		if q.classes[i].waiting > 0 {
			q.classes[i].passed++
		}
	}
	q.remove(w)
}

// head returns the waiter whose turn it is, or nil.
func (q *queue) head() *waiter {
	var next *class
	for i := range q.classes {
		if c := &q.classes[i]; c.waiting > 0 && (next == nil || c.passed >= patientTurns && c.passed > next.passed) {
			next = c
		}
	}
	if next == nil {
		return nil
	}
	f := next.byStart.top()
	for ; f.oldest.Len() == 0; f = next.byStart.top() {
		next.forget(f)
	}
	next.present = max(next.present, f.start)
	return f.oldest.top()
}

// ahead returns about what will be served before a. A retry may be further forward than that.
func (q *queue) ahead(a *Ask) (sum Cost) {
	for i := range a.Class {
		sum.add(q.classes[i].likely, 1)
	}
	c := &q.classes[a.Class]
	f := c.flows[a.Caller]
	if f == nil || f.oldest.Len() == 0 {
		return sum
	}
	// The share of the flow that arrived before a, taking arrivals to be evenly spread.
	first, last := f.oldest.top().Place, f.newest.top().Place
	share := min(1, float64(max(a.Place, first)-first)/float64(last-first+1))
	// While those are served, the other flows get their shares, if they have that much waiting.
	for u := range sum {
		sum[u] += min(c.likely[u], share*f.likely[u]*c.weight/f.weight)
	}
	return sum
}

// victim returns the waiter that gives way to a in a full queue, or nil if a does: the newest of
// the longest flow in the lowest class.
func (q *queue) victim(a *Ask) *waiter {
	for i := NumClasses - 1; i > a.Class; i-- {
		if f := q.classes[i].byLength.top(); f != nil {
			return f.newest.top()
		}
	}
	c := &q.classes[a.Class]
	own, longest := c.flows[a.Caller], c.byLength.top()
	switch {
	case longest == nil:
		return nil
	case own == nil && longest.oldest.Len() > 1, own != nil && longest.oldest.Len() > own.oldest.Len()+1:
		return longest.newest.top()
	case own != nil && own.oldest.Len() > 0 && own.newest.top().Place > a.Place: // a is a retry
		return own.newest.top()
	}
	return nil
}
