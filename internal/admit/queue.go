package admit

import "time"

// Class is a priority. Lower values go first.
type Class uint8

// The classes, from the highest priority to the lowest.
const (
	High Class = iota
	Normal
	Low
	numClasses
)

// maxPassedOver is how many turns in a row may go to higher classes before a waiting class gets one.
// No class is starved, then: each has about one turn in twenty at the least.
const maxPassedOver = 19

// waiter is an attempt in the queue.
//
// Its fate is written once, under the gate's lock, by whoever takes it out of the queue: they set
// ticket or refusal and then close done. That settles the race between a grant and a cancellation.
type waiter struct {
	Ask
	deadline time.Time // when its Patience runs out
	// freshAt is when it joined, less a penalty for its tokens. A standing queue serves the latest first.
	// So where tokens are short, a small call beats a large one of about its age, as it would at the provider.
	freshAt time.Time
	flow    *flow // nil once it has left the queue

	done    chan struct{}
	ticket  Ticket
	refusal Refusal

	// These are its indices in lineup.oldest, lineup.newest, flow.freshest and queue.byDeadline.
	oldestIndex, newestIndex, freshIndex, deadlineIndex int
}

func (w *waiter) queued() bool { return w.flow != nil }

// pastHalfway reports whether w has used up half of its patience.
func (w *waiter) pastHalfway(now time.Time) bool { return w.deadline.Sub(now) < w.Patience/2 }

// queue orders waiters by class, then fairly between callers, then as each flow does. Every operation takes
// logarithmic time, amortised. It has no lock of its own, and leaves its bounds to the gate.
type queue struct {
	classes    [numClasses]fairQueue
	passedOver [numClasses]int     // turns that went to higher classes since each class last had one
	byDeadline indexedHeap[waiter] // every waiter, with the earliest deadline on top
	bytes      int64               // the sum of the waiters' Bytes
}

func newQueue() queue {
	q := queue{
		byDeadline: indexedHeap[waiter]{
			less:  func(a, b *waiter) bool { return a.deadline.Before(b.deadline) },
			index: func(w *waiter) *int { return &w.deadlineIndex },
		},
	}
	for class := range q.classes {
		q.classes[class] = newFairQueue()
	}
	return q
}

func (q *queue) len() int { return q.byDeadline.Len() }

func (q *queue) add(w *waiter) {
	q.classes[w.Class].add(w)
	q.byDeadline.add(w)
	q.bytes += w.Bytes
}

// remove takes w out without charging its caller for a turn.
func (q *queue) remove(w *waiter) {
	q.classes[w.Class].remove(w)
	q.byDeadline.remove(w)
	q.bytes -= w.Bytes
	if q.classes[w.Class].waiting == 0 {
		q.passedOver[w.Class] = 0
	}
}

// serve takes w out and charges its turn to its caller and its class.
func (q *queue) serve(w *waiter) {
	q.classes[w.Class].charge(w)
	q.passedOver[w.Class] = 0
	for lower := w.Class + 1; lower < numClasses; lower++ {
		if q.classes[lower].waiting > 0 {
			q.passedOver[lower]++
		}
	}
	q.remove(w)
}

// head returns the waiter whose turn it is, or nil if the queue is empty. The turn belongs to the
// highest class with waiters, unless a lower one is overdue and has been passed over more often.
func (q *queue) head(now time.Time) *waiter {
	const none = numClasses
	next := none
	for class := range numClasses {
		if q.classes[class].waiting == 0 {
			continue
		}
		overdue := q.passedOver[class] >= maxPassedOver
		if next == none || (overdue && q.passedOver[class] > q.passedOver[next]) {
			next = class
		}
	}
	if next == none {
		return nil
	}
	return q.classes[next].head(now)
}

// stand notes that a's turn comes too late, so that if it is hurried its flow is standing. It reports
// whether that is news.
func (q *queue) stand(a *Ask) bool {
	f := q.classes[a.Class].flows[a.Caller]
	if !a.Hurried || f == nil || f.len() == 0 || f.standing {
		return false
	}
	f.standing = true
	return true
}

// costAbove returns the likely cost of all the waiters whose priority is higher than class.
// For numClasses, that is every waiter.
func (q *queue) costAbove(class Class) Cost {
	var sum Cost
	for higher := range class {
		sum.add(q.classes[higher].likely)
	}
	return sum
}

// ahead estimates the cost of what will be served before a.
func (q *queue) ahead(a *Ask) Cost {
	sum := q.costAbove(a.Class)
	sum.add(q.classes[a.Class].ahead(a))
	return sum
}

// victim returns the waiter to evict from a full queue in favour of a, or nil if a should be refused
// instead. That is the last waiter of the longest flow in the lowest class, and never one whose
// class is higher than a's.
func (q *queue) victim(a *Ask) *waiter {
	for lower := numClasses - 1; lower > a.Class; lower-- {
		if longest := q.classes[lower].byLength.top(); longest != nil {
			return longest.last()
		}
	}
	return q.classes[a.Class].victim(a)
}
