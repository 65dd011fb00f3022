package health

import (
	"testing"

	"github.com/weir/weir/internal/wire/fault"
)

func TestShareFallsAndRecovers(t *testing.T) {
	var r Record
	for range 100 {
		r.Failed()
	}
	if got := r.Share(); got != leastShare {
		t.Errorf("a failing model has the share %v", got)
	}
	for range 100 {
		r.Answered()
	}
	if got := r.Share(); got < 0.99 {
		t.Errorf("a mended model has the share %v", got)
	}
}

func TestOnlyAFewDoubtful403sAreExcused(t *testing.T) {
	var r Record
	if r.Excuse(fault.Unexplained) {
		t.Error("a key that has never worked was excused")
	}
	for range 2 {
		r.Answered()
		if r.Excuse(0) {
			t.Error("a 403 that left no doubt was excused")
		}
		excused := 0
		for range 10 {
			if r.Excuse(fault.Unexplained) {
				excused++
			}
		}
		if excused != maxExcused {
			t.Errorf("%d were excused after an answer, want %d", excused, maxExcused)
		}
	}
}
