package recall

import (
	"strconv"
	"testing"
	"time"
)

var (
	start    = time.Unix(1e9, 0)
	one, two = Owner{1}, Owner{2}
)

func TestAnEntryIsItsOwnersForAWhile(t *testing.T) {
	var s Store
	s.Keep(start, one, "id", []byte("answer"))
	if got := s.Find(start.Add(ttl-1), one, "id"); string(got) != "answer" {
		t.Errorf("its owner finds %q", got)
	}
	if got := s.Find(start, two, "id"); got != nil {
		t.Errorf("another finds %q", got)
	}
	if got := s.Find(start.Add(ttl+sweepEvery), one, "id"); got != nil || s.bytes != 0 || len(s.shelves) != 0 {
		t.Errorf("later it finds %q, and %d bytes are held", got, s.bytes)
	}
}

func TestAFloodCostsOnlyItsOwner(t *testing.T) {
	var s Store
	s.Keep(start, one, "modest", []byte("answer"))
	large := make([]byte, 1<<20)
	for i := range 1000 {
		s.Keep(start, two, strconv.Itoa(i), large)
	}
	s.Keep(start, two, "huge", make([]byte, maxEntry+1))

	kept := func(o Owner, id string) bool { return s.Find(start, o, id) != nil }
	if !kept(one, "modest") || !kept(two, "999") || kept(two, "0") || kept(two, "huge") || s.bytes > maxBytes {
		t.Errorf("the wrong entries are kept, in %d bytes", s.bytes)
	}
}

func TestOwnersAreBounded(t *testing.T) {
	var s Store
	for i := range maxOwners + 1 {
		s.Keep(start.Add(time.Duration(i)), Owner{byte(i), byte(i >> 8)}, "id", []byte("answer"))
	}
	if len(s.shelves) != maxOwners || s.Find(start, Owner{}, "id") != nil {
		t.Errorf("%d owners are kept, or the idlest is among them", len(s.shelves))
	}
}
