package admit

import "time"

// fairQueue shares the turns of one class between callers by start-time fair queueing, which the
// package comment derives.
//
// A flow is in flows and byStart while it has waiters, and may stay there without any while it is in
// debt, that is, while its start is ahead of virtualTime. It is in byLength, and counts towards
// weight, only while it has waiters.
type fairQueue struct {
	flows    map[string]*flow  // by caller; nil while nobody is waiting
	byStart  indexedHeap[flow] // the flow whose turn is next is on top
	byLength indexedHeap[flow] // the flow with the most waiters is on top

	virtualTime float64 // in tokens served per unit of weight
	weight      float64 // the sum of the weights of the flows that have waiters
	waiting     int     // the number of waiters
	likely      Cost    // the sum of their likely costs
}

func newFairQueue() fairQueue {
	return fairQueue{
		byStart: indexedHeap[flow]{
			less:  startsBefore,
			index: func(f *flow) *int { return &f.startIndex },
		},
		byLength: indexedHeap[flow]{
			less:  func(a, b *flow) bool { return a.len() > b.len() },
			index: func(f *flow) *int { return &f.lengthIndex },
		},
	}
}

func startsBefore(a, b *flow) bool {
	if a.start == b.start {
		return a.firstPlace < b.firstPlace
	}
	return a.start < b.start
}

// flowFor returns the flow of a's caller. If there is none, it begins one at the virtual time.
func (q *fairQueue) flowFor(a *Ask) *flow {
	if f := q.flows[a.Caller]; f != nil {
		return f
	}
	if q.flows == nil {
		q.flows = map[string]*flow{}
	}
	f := newFlow(a, q.virtualTime)
	q.flows[f.caller] = f
	q.byStart.add(f)
	return f
}

// forget drops a flow that has no waiters.
func (q *fairQueue) forget(f *flow) {
	q.byStart.remove(f)
	delete(q.flows, f.caller)
}

func (q *fairQueue) add(w *waiter) {
	f := q.flowFor(&w.Ask)
	w.flow = f
	f.add(w)
	if f.len() == 1 {
		q.weight += f.weight
		q.byLength.add(f)
	}
	q.byLength.fix(f)
	q.likely.add(w.Likely)
	q.waiting++
}

func (q *fairQueue) remove(w *waiter) {
	f := w.flow
	w.flow = nil
	f.remove(w)
	q.byLength.fix(f)
	if f.len() == 0 {
		q.weight -= f.weight
		q.byLength.remove(f)
		if inDebt := f.start > q.virtualTime; !inDebt {
			q.forget(f)
		}
	}
	q.likely.sub(w.Likely)
	q.waiting--
	if q.waiting == 0 {
		q.reset()
	}
}

// reset forgives every debt, which harms nobody once nobody is waiting. It also clears the rounding
// errors in the running sums.
func (q *fairQueue) reset() {
	q.flows = nil
	q.byStart.items = nil
	q.virtualTime = 0
	q.weight = 0
	q.likely = Cost{}
}

// charge advances w's flow and the virtual time by the cost of serving w, which must still be queued.
func (q *fairQueue) charge(w *waiter) {
	// An attempt with no tokens must cost something, or its flow would keep the turn for ever.
	tokens := max(1, w.Likely[Tokens])
	f := w.flow
	f.servedHurried = w.Hurried
	f.start += tokens / f.weight
	q.byStart.fix(f)
	q.virtualTime += tokens / q.weight
}

// head returns the waiter whose turn it is. The queue must not be empty.
func (q *fairQueue) head(now time.Time) *waiter {
	f := q.byStart.top()
	// An empty flow that has reached the top is ahead of no other, so its debt is paid.
	for f.len() == 0 {
		q.forget(f)
		f = q.byStart.top()
	}
	// The virtual time never lags behind the head. If it did, newcomers would start before a flow that
	// has waited out its debt, and could keep it waiting.
	q.virtualTime = max(q.virtualTime, f.start)
	return f.head(now)
}

// ahead estimates the cost of the waiters in this class that will be served before a. It is zero if
// a's caller has nothing waiting, since a new flow starts at about the front.
func (q *fairQueue) ahead(a *Ask) Cost {
	var sum Cost
	f := q.flows[a.Caller]
	if f == nil || f.len() == 0 {
		return sum
	}
	own := f.ahead(a)
	// While those are served the other flows get their shares too, if they have that much waiting.
	for unit := range sum {
		sum[unit] = min(q.likely[unit], own[unit]*q.weight/f.weight)
	}
	return sum
}

// victim returns the waiter to evict in favour of a, which is of the same class, or nil if none has a
// weaker claim than a.
func (q *fairQueue) victim(a *Ask) *waiter {
	longest := q.byLength.top()
	if longest == nil {
		return nil
	}
	own := q.flows[a.Caller]
	ownLength := 0
	if own != nil {
		ownLength = own.len()
	}
	// Another caller gives way only if it has more waiting than a's caller would have with a.
	if longest.len() > ownLength+1 {
		return longest.last()
	}
	// Of its own caller's calls, it displaces one that would be served after it. Unless the flow is
	// standing, only a retry can.
	if ownLength > 0 && (own.standing || own.last().Place > a.Place) {
		return own.last()
	}
	return nil
}
