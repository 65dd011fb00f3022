package admit

import "container/heap"

// ranking is a heap whose items know their place in it, so that any can be moved or removed.
type ranking[T any] struct {
	items []*T
	less  func(a, b *T) bool
	place func(*T) *int
}

func (r *ranking[T]) add(item *T)    { heap.Push(r, item) }
func (r *ranking[T]) remove(item *T) { heap.Remove(r, *r.place(item)) }
func (r *ranking[T]) fix(item *T)    { heap.Fix(r, *r.place(item)) }

// top returns the least item, or nil.
func (r *ranking[T]) top() *T {
	if len(r.items) == 0 {
		return nil
	}
	return r.items[0]
}

func (r *ranking[T]) Len() int           { return len(r.items) }
func (r *ranking[T]) Less(i, j int) bool { return r.less(r.items[i], r.items[j]) }

func (r *ranking[T]) Swap(i, j int) {
	r.items[i], r.items[j] = r.items[j], r.items[i]
	*r.place(r.items[i]), *r.place(r.items[j]) = i, j
}

func (r *ranking[T]) Push(item any) {
	*r.place(item.(*T)) = len(r.items)
	r.items = append(r.items, item.(*T))
}

func (r *ranking[T]) Pop() any {
	last := len(r.items) - 1
	item := r.items[last]
	r.items[last] = nil
	r.items = r.items[:last]
	return item
}
