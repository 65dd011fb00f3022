// Package recall keeps the answers that Weir has made by translation, for the later requests that cite them.
// It is handed the time, and has no timer.
package recall

import (
	"sync"
	"time"
)

const (
	// ttl is how long an entry is kept.
	ttl = time.Hour
	// maxBytes bounds all entries together, and maxEntry each. Every entry counts as overhead bytes more.
	maxBytes = 64 << 20
	maxEntry = maxBytes / 4
	overhead = 256
	// maxOwners bounds those who have entries.
	maxOwners = 4096
	// sweepEvery is how often expired entries are let go, while the store is in use.
	sweepEvery = time.Minute
)

// Owner is a digest of who has stored an entry. Nobody else can find it.
type Owner [16]byte

// Store is a bounded map whose entries expire. When it is full, whoever holds the most loses their oldest, so
// one owner's flood costs the others nothing. The zero Store is empty, and safe for concurrent use.
type Store struct {
	mu      sync.Mutex // guards the rest
	shelves map[Owner]*shelf
	bytes   int
	sweptAt time.Time
}

// shelf is one owner's entries. It is never empty.
type shelf struct {
	entries map[string]entry
	ids     []string // oldest first
	bytes   int
}

type entry struct {
	value   []byte
	expires time.Time
}

// Keep takes over value, unless it is too large or the id is in use.
func (s *Store) Keep(now time.Time, owner Owner, id string, value []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweepLocked(now)
	if cap(value) > maxEntry || s.findLocked(owner, id).value != nil {
		return
	}
	size := cap(value) + overhead
	for s.bytes+size > maxBytes {
		s.dropOldestLocked(s.fullestLocked())
	}

	sh := s.shelfLocked(owner)
	sh.entries[id] = entry{value: value, expires: now.Add(ttl)}
	sh.ids = append(sh.ids, id)
	sh.bytes += size
	s.bytes += size
}

// Find returns what the owner has kept under id, or nil.
func (s *Store) Find(now time.Time, owner Owner, id string) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweepLocked(now)
	if e := s.findLocked(owner, id); now.Before(e.expires) {
		return e.value
	}
	return nil
}

func (s *Store) findLocked(owner Owner, id string) entry {
	if sh := s.shelves[owner]; sh != nil {
		return sh.entries[id]
	}
	return entry{}
}

// shelfLocked returns the owner's shelf. To make room for a new one, the owner who has been idle longest
// loses theirs.
func (s *Store) shelfLocked(owner Owner) *shelf {
	if sh := s.shelves[owner]; sh != nil {
		return sh
	}
	if s.shelves == nil {
		s.shelves = map[Owner]*shelf{}
	}
	if len(s.shelves) == maxOwners {
		idlest := s.firstLocked(func(a, b *shelf) bool { return a.newest().expires.Before(b.newest().expires) })
		s.bytes -= s.shelves[idlest].bytes
		delete(s.shelves, idlest)
	}
	sh := &shelf{entries: map[string]entry{}}
	s.shelves[owner] = sh
	return sh
}

func (sh *shelf) oldest() entry { return sh.entries[sh.ids[0]] }
func (sh *shelf) newest() entry { return sh.entries[sh.ids[len(sh.ids)-1]] }

func (s *Store) fullestLocked() Owner {
	return s.firstLocked(func(a, b *shelf) bool { return a.bytes > b.bytes })
}

// firstLocked returns the owner whose shelf comes first in an order.
func (s *Store) firstLocked(before func(a, b *shelf) bool) (first Owner) {
	var best *shelf
	for owner, sh := range s.shelves {
		if best == nil || before(sh, best) {
			first = owner
			best = sh
		}
	}
	return first
}

func (s *Store) dropOldestLocked(owner Owner) {
	sh := s.shelves[owner]
	size := cap(sh.oldest().value) + overhead
	delete(sh.entries, sh.ids[0])
	sh.ids = sh.ids[1:]
	sh.bytes -= size
	s.bytes -= size
	if len(sh.ids) == 0 {
		delete(s.shelves, owner)
	}
}

func (s *Store) sweepLocked(now time.Time) {
	if now.Sub(s.sweptAt) < sweepEvery {
		return
	}
	s.sweptAt = now
	for owner, sh := range s.shelves {
		for len(sh.ids) > 0 && !now.Before(sh.oldest().expires) {
			s.dropOldestLocked(owner)
		}
	}
}
