package breaker

const (
	// deadRun failures in a row open the default breaker. A provider that fails one call in five
	// produces such a run once in twelve million attempts.
	deadRun = 10
	// maxSequence bounds how many attempts since the last success are remembered.
	maxSequence = 1 << 16
)

// sequence is the evidence of the default breaker: the outcomes of the attempts sent after the
// newest one that succeeded, in the order sent. Failures come back in milliseconds and successes
// in seconds, so in the order ended every burst would look like an outage.
type sequence struct {
	first    uint64 // the number of outcomes[0]
	outcomes []Outcome
}

// pending marks an attempt in flight, which may yet succeed.
const pending Outcome = 255

func (s *sequence) add() uint64 {
	if len(s.outcomes) == maxSequence {
		s.drop(1)
	}
	s.outcomes = append(s.outcomes, pending)
	return s.first + uint64(len(s.outcomes)) - 1
}

// record notes an outcome and reports whether it completes a run of failures.
func (s *sequence) record(number uint64, o Outcome) (dead bool) {
	if number < s.first {
		return false
	}
	i := int(number - s.first)
	s.outcomes[i] = o
	switch {
	case o == Success:
		s.drop(i + 1)
		return false
	case o == Neutral && i == 0:
		for len(s.outcomes) > 0 && s.outcomes[0] == Neutral {
			s.drop(1)
		}
		return false
	}
	return s.failures(i, -1)+s.failures(i+1, +1) >= deadRun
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

func (s *sequence) drop(n int) {
	s.first += uint64(n)
	if n == len(s.outcomes) {
		s.outcomes = s.outcomes[:0]
	} else {
		s.outcomes = s.outcomes[n:]
	}
}

// window is the evidence of the textbook forms: the latest calls, in the order ended.
type window struct {
	streak int    // failures in a row
	failed []bool // a ring, once it holds Settings.Window calls
	oldest int
	count  int // of true in failed
}

// record notes a call and reports whether s says to open.
func (w *window) record(failed bool, s *Settings) bool {
	if w.streak++; !failed {
		w.streak = 0
	}
	if s.Consecutive > 0 && w.streak >= s.Consecutive {
		return true
	}
	if s.Rate == 0 {
		return false
	}
	if len(w.failed) < s.Window {
		w.failed = append(w.failed, failed)
	} else {
		if w.failed[w.oldest] {
			w.count--
		}
		w.failed[w.oldest] = failed
		w.oldest = (w.oldest + 1) % s.Window
	}
	if failed {
		w.count++
	}
	return len(w.failed) == s.Window && float64(w.count)/float64(s.Window) >= s.Rate
}
