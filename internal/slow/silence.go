package slow

import (
	"slices"
	"time"
)

const (
	// A silence needs enoughWitnesses with a long wait, so that one or two long answers never make one.
	enoughWitnesses = 3
	// overdueFactor times a long wait is overdue.
	overdueFactor = 2
	// maxWitnesses bounds the attempts that are followed. The oldest tell the most, so later ones are left out.
	maxWitnesses = 64
	// witnessMemory is how long a caller who gave up is remembered.
	witnessMemory = 10 * time.Minute
)

// witness is an attempt that has heard nothing from the model.
type witness struct {
	number uint64
	sent   time.Time
	long   time.Duration // what is a long wait for it
	gaveUp time.Time     // zero while it waits
}

func (w *witness) hasGivenUp() bool { return !w.gaveUp.IsZero() }

func (w *witness) waited(now time.Time) time.Duration {
	if w.hasGivenUp() {
		return w.gaveUp.Sub(w.sent)
	}
	return now.Sub(w.sent)
}

// silence holds the witnesses that were sent after the newest attempt to be answered, oldest first. The
// zero silence is empty and ready.
type silence struct {
	witnesses []witness
}

func (s *silence) add(w witness) {
	if len(s.witnesses) < maxWitnesses {
		s.witnesses = append(s.witnesses, w)
	}
}

// answered drops an attempt and all that were sent before it: the model was at work after they reached it.
func (s *silence) answered(number uint64) {
	s.witnesses = slices.DeleteFunc(s.witnesses, func(w witness) bool { return w.number <= number })
}

// drop forgets an attempt that has ended in a way that says nothing of speed.
func (s *silence) drop(number uint64) {
	s.witnesses = slices.DeleteFunc(s.witnesses, func(w witness) bool { return w.number == number })
}

// giveUp notes that an attempt is no longer waited for. It stays a witness, unless enough others have
// given up already: room is kept for those who still wait.
func (s *silence) giveUp(now time.Time, number uint64) {
	if s.countGivenUp() >= enoughWitnesses {
		s.drop(number)
		return
	}
	for i := range s.witnesses {
		if s.witnesses[i].number == number {
			s.witnesses[i].gaveUp = now
		}
	}
}

func (s *silence) countGivenUp() (n int) {
	for i := range s.witnesses {
		if s.witnesses[i].hasGivenUp() {
			n++
		}
	}
	return n
}

// expire forgets those who gave up long ago.
func (s *silence) expire(now time.Time) {
	s.witnesses = slices.DeleteFunc(s.witnesses, func(w witness) bool {
		return w.hasGivenUp() && now.Sub(w.gaveUp) > witnessMemory
	})
}

// mayBeTelling is a cheap test that a healthy model mostly fails, which spares it the others.
func (s *silence) mayBeTelling(now time.Time) bool {
	return len(s.witnesses) >= enoughWitnesses && now.Sub(s.witnesses[0].sent) >= leastLongWait
}

// isUnusual reports whether the silence is far longer than the model's past explains.
func (s *silence) isUnusual(now time.Time) bool {
	waitedLong := 0
	overdue := false
	for i := range s.witnesses {
		w := &s.witnesses[i]
		if w.waited(now) >= w.long {
			waitedLong++
			overdue = overdue || now.Sub(w.sent) >= overdueFactor*w.long
		}
	}
	return overdue && waitedLong >= enoughWitnesses
}

// outlastsCallers reports whether callers keep giving up, and the silence has lasted far longer than any
// has waited. It is the only early sign from a model that has no past. patience is that longest wait.
func (s *silence) outlastsCallers(now time.Time) (patience time.Duration, outlasts bool) {
	if s.countGivenUp() < enoughWitnesses {
		return 0, false
	}
	for i := range s.witnesses {
		patience = max(patience, s.witnesses[i].waited(now))
	}
	return patience, now.Sub(s.witnesses[0].sent) >= overdueFactor*patience
}
