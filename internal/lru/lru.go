// Package lru is a bounded cache that never evicts what is in use.
package lru

import (
	"container/list"
	"sync"
)

// Cache maps keys to values. An entry is pinned while anyone holds it. When the cache is full, the
// entry that has been unpinned longest makes room. A Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	limit int

	mu      sync.Mutex // guards the rest, and every entry
	entries map[K]*Entry[K, V]
	idle    list.List // of the unpinned entries, oldest first
}

// Entry is a pin on one value of a Cache.
type Entry[K comparable, V any] struct {
	key     K
	value   V
	holders int
	idle    *list.Element // nil while it is pinned
}

// New returns a cache of at most limit entries.
func New[K comparable, V any](limit int) *Cache[K, V] {
	return &Cache[K, V]{limit: limit, entries: map[K]*Entry[K, V]{}}
}

// Hold returns the value for key and its entry, which must be released. The value is what refresh
// makes of the one in the cache, or of the zero value; refresh runs with the cache locked. The entry
// is nil if the cache is full of pinned ones.
func (c *Cache[K, V]) Hold(key K, refresh func(V) V) (V, *Entry[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		if !c.makeRoomLocked() {
			var none V
			return none, nil
		}
		e = &Entry[K, V]{key: key}
		c.entries[key] = e
	}
	if e.idle != nil {
		c.idle.Remove(e.idle)
		e.idle = nil
	}
	e.holders++
	e.value = refresh(e.value)
	return e.value, e
}

func (c *Cache[K, V]) makeRoomLocked() bool {
	if len(c.entries) < c.limit {
		return true
	}
	if c.idle.Len() == 0 {
		return false
	}
	oldest := c.idle.Remove(c.idle.Front()).(*Entry[K, V])
	delete(c.entries, oldest.key)
	return true
}

// Release undoes one Hold.
func (c *Cache[K, V]) Release(e *Entry[K, V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.holders--
	if e.holders == 0 {
		e.idle = c.idle.PushBack(e)
	}
}

// Values returns all the values, in no order.
func (c *Cache[K, V]) Values() []V {
	c.mu.Lock()
	defer c.mu.Unlock()
	values := make([]V, 0, len(c.entries))
	for _, e := range c.entries {
		values = append(values, e.value)
	}
	return values
}

// Pinned returns the number of entries that are held.
func (c *Cache[K, V]) Pinned() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.entries) - c.idle.Len()
}
