package breaker

const (
	// failuresToOpen failures in a row open the default breaker. A provider that fails one call in five
	// produces such a run once in twelve million attempts.
	failuresToOpen = 10
	// maxSequence bounds how many attempts since the last success are remembered.
	maxSequence = 1 << 16
)

// sequence is the evidence of the default breaker: the outcomes of the attempts sent after the
// newest one that succeeded, in the order sent. Failures come back in milliseconds and successes
// in seconds, so in the order ended every burst would look like an outage.
//
// Attempts are numbered as they are sent. The zero sequence is empty and ready.
type sequence struct {
	first    uint64 // the number of outcomes[0]
	outcomes []Outcome
}

// pending marks an attempt in flight, which may yet succeed.
const pending Outcome = 255

// add notes that an attempt is being sent, and returns its number.
func (s *sequence) add() uint64 {
	if len(s.outcomes) == maxSequence {
		s.drop(1)
	}
	s.outcomes = append(s.outcomes, pending)
	return s.first + uint64(len(s.outcomes)) - 1
}

// record notes an outcome and reports whether it completes a run of failures.
func (s *sequence) record(number uint64, o Outcome) (shouldOpen bool) {
	if number < s.first {
		return false // It has been dropped, as when a later attempt has succeeded.
	}
	i := int(number - s.first)
	s.outcomes[i] = o
	switch {
	case o == Success:
		s.drop(i + 1)
		return false
	case o == Neutral && i == 0:
		// Neutral outcomes at the front can be part of no run, and would otherwise pile up.
		for len(s.outcomes) > 0 && s.outcomes[0] == Neutral {
			s.drop(1)
		}
		return false
	}
	// Even a neutral outcome can complete a run, by joining the failures on its two sides.
	upToHere := s.failures(i, -1)
	after := s.failures(i+1, +1)
	return upToHere+after >= failuresToOpen
}

// failures counts from i in one direction, up to the first attempt that is still in flight.
func (s *sequence) failures(i, step int) (n int) {
	for ; i >= 0 && i < len(s.outcomes) && s.outcomes[i] != pending; i += step {
		if s.outcomes[i] != Neutral {
			n++
		}
	}
	return n
}

// drop forgets the oldest n attempts.
func (s *sequence) drop(n int) {
	s.first += uint64(n)
	if n == len(s.outcomes) {
		s.outcomes = s.outcomes[:0] // This keeps the capacity, so that a healthy model allocates nothing.
	} else {
		s.outcomes = s.outcomes[n:]
	}
}

// window is the evidence of the textbook forms: the latest calls, in the order ended. The zero window
// is empty and ready. It must be emptied when Settings.Window changes.
type window struct {
	streak   int    // failures in a row
	failed   []bool // a ring, once it holds Settings.Window calls
	oldest   int    // the index in failed that is replaced next
	failures int    // how many of failed are true
}

// record notes a call and reports whether s says to open.
func (w *window) record(failed bool, s *Settings) (shouldOpen bool) {
	if failed {
		w.streak++
	} else {
		w.streak = 0
	}
	if s.Consecutive > 0 && w.streak >= s.Consecutive {
		return true
	}
	if s.Rate == 0 {
		return false
	}
	w.push(failed, s.Window)
	full := len(w.failed) == s.Window
	return full && float64(w.failures)/float64(s.Window) >= s.Rate
}

// push adds a call to a ring of a size, in place of the oldest if it is full.
func (w *window) push(failed bool, size int) {
	if failed {
		w.failures++
	}
	if len(w.failed) < size {
		w.failed = append(w.failed, failed)
		return
	}
	if w.failed[w.oldest] {
		w.failures--
	}
	w.failed[w.oldest] = failed
	w.oldest = (w.oldest + 1) % size
}
