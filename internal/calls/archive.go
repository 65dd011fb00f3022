package calls

import "container/heap"

// archive keeps the calls that had trouble, once they are no longer recent. It sorts them into groups of like
// calls, and makes room by dropping the oldest of the largest group. So a flood, such as one client's refusals,
// pushes out only itself and other floods, and a rare failure stays. The zero archive is empty.
type archive struct {
	volume
	groups map[likeness]*group // none is empty
	bySize groupHeap
}

// likeness is what the calls of a group have in common. It has nothing that a caller can make up, such as a
// model's name, since a flood could then pass for many rare failures.
type likeness struct {
	outcome Outcome
	reason  string
	client  string
	route   string
}

type group struct {
	queue
	likeness likeness
	index    int // in the heap
}

func (a *archive) add(r *record) {
	a.include(r)
	like := likeness{outcome: r.Outcome, reason: r.Reason, client: r.Client, route: r.Route}
	if g := a.groups[like]; g != nil {
		g.push(r)
		heap.Fix(&a.bySize, g.index)
		return
	}
	if a.groups == nil {
		a.groups = map[likeness]*group{}
	}
	g := &group{likeness: like}
	g.push(r)
	a.groups[like] = g
	heap.Push(&a.bySize, g)
}

// evict removes and returns the call that can best be spared. The archive must not be empty.
func (a *archive) evict() *record {
	largest := a.bySize[0]
	r := largest.pop()
	a.exclude(r)
	if largest.calls > 0 {
		heap.Fix(&a.bySize, 0)
	} else {
		heap.Pop(&a.bySize)
		delete(a.groups, largest.likeness)
	}
	return r
}

// groupHeap is a [heap.Interface] whose top is the largest group, and of equals the one with the oldest call.
type groupHeap []*group

func (h groupHeap) Len() int { return len(h) }

func (h groupHeap) Less(i, j int) bool {
	if h[i].calls != h[j].calls {
		return h[i].calls > h[j].calls
	}
	return h[i].first.serial < h[j].first.serial
}

func (h groupHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index = i
	h[j].index = j
}

func (h *groupHeap) Push(x any) {
	g := x.(*group)
	g.index = len(*h)
	*h = append(*h, g)
}

func (h *groupHeap) Pop() any {
	last := len(*h) - 1
	g := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return g
}
