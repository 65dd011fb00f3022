package admit

import "container/heap"

// indexedHeap is a min-heap whose items know their index in it, so that any of them can be moved or
// removed in logarithmic time. An item has one index field for each heap that it can be in.
type indexedHeap[T any] struct {
	items []*T
	less  func(a, b *T) bool
	index func(*T) *int // returns the item's index field for this heap
}

func (h *indexedHeap[T]) add(item *T)    { heap.Push(h, item) }
func (h *indexedHeap[T]) remove(item *T) { heap.Remove(h, *h.index(item)) }

// fix restores the order after a change to what less sees of item.
func (h *indexedHeap[T]) fix(item *T) { heap.Fix(h, *h.index(item)) }

// top returns the least item, or nil if there is none.
func (h *indexedHeap[T]) top() *T {
	if len(h.items) == 0 {
		return nil
	}
	return h.items[0]
}

// The methods below implement heap.Interface.

func (h *indexedHeap[T]) Len() int           { return len(h.items) }
func (h *indexedHeap[T]) Less(i, j int) bool { return h.less(h.items[i], h.items[j]) }

func (h *indexedHeap[T]) Swap(i, j int) {
	h.items[i], h.items[j] = h.items[j], h.items[i]
	*h.index(h.items[i]) = i
	*h.index(h.items[j]) = j
}

func (h *indexedHeap[T]) Push(x any) {
	item := x.(*T)
	*h.index(item) = len(h.items)
	h.items = append(h.items, item)
}

func (h *indexedHeap[T]) Pop() any {
	last := len(h.items) - 1
	item := h.items[last]
	h.items[last] = nil // so that the slice does not keep the item alive
	h.items = h.items[:last]
	return item
}
