package lru

import (
	"slices"
	"testing"
)

func TestOnlyWhatIsUnpinnedMakesRoom(t *testing.T) {
	cache := New[string, string](2)
	hold := func(key string) *Entry[string, string] {
		_, entry := cache.Hold(key, func(old string) string { return old + key })
		return entry
	}

	a := hold("a")
	b := hold("b")
	cache.Release(hold("a"))
	if hold("c") != nil {
		t.Fatal("an entry was evicted while it was held")
	}

	cache.Release(b)
	cache.Release(a)
	hold("c")
	got := cache.Values()
	slices.Sort(got)
	if !slices.Equal(got, []string{"aa", "c"}) || cache.Pinned() != 1 {
		t.Errorf("it has %q with %d pinned, want b gone and c pinned", got, cache.Pinned())
	}
}
