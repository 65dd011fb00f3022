package breaker

import "time"

const (
	// failuresToOpen failures in a row open the default breaker. A provider that fails one call in five
	// produces such a run once in twelve million attempts.
	failuresToOpen = 10
	// If their requests may be to blame, the run must also last as long as missedAnswers answers usually
	// take to come. Otherwise a flood of bad requests would fill the gap between two good ones.
	missedAnswers = 8
	// A run of longestRun failures, or one that lasts for longestDoubt, is enough in any case.
	longestRun   = 256
	longestDoubt = 30 * time.Second
	// gapSmoothing is the number of answers over which the gap between them is averaged.
	gapSmoothing = 8

	// maxSequence bounds how many attempts since the last success are remembered.
	maxSequence = 1 << 16
)

// rhythm is how often a model's answers come. The zero rhythm knows of none.
type rhythm struct {
	last        time.Time // the latest answer, or else the first attempt
	gap         time.Duration
	hasAnswered bool
}

func (r *rhythm) sent(now time.Time) {
	if r.last.IsZero() {
		r.last = now
	}
}

func (r *rhythm) answered(now time.Time) {
	gap := min(now.Sub(r.last), longestDoubt)
	r.last = now
	if !r.hasAnswered {
		r.hasAnswered = true
		r.gap = gap
	}
	r.gap += (gap - r.gap) / gapSmoothing
}

// within reports whether there has been an answer in the last d.
func (r *rhythm) within(now time.Time, d time.Duration) bool {
	return r.hasAnswered && now.Sub(r.last) < d
}

// run is attempts in a row that have failed.
type run struct {
	failures int
	began    time.Time // when the first was sent
	// source is what their sources share, and doubtful says that each may be its request's doing.
	source   Source
	doubtful bool
}

func (r *run) add(e *entry) {
	doubtful := e.source != Source{}
	if r.failures == 0 {
		*r = run{began: e.sent, source: e.source, doubtful: doubtful}
	}
	r.failures++
	r.source = r.source.shared(e.source)
	r.doubtful = r.doubtful && doubtful
	if e.sent.Before(r.began) {
		r.began = e.sent
	}
}

// showsOutage reports whether the run is enough to open the breaker of a model with that rhythm.
func (r *run) showsOutage(now time.Time, answers *rhythm) bool {
	switch {
	case r.failures < failuresToOpen:
		return false
	case !r.doubtful, r.failures >= longestRun:
		return true
	}
	return now.Sub(r.began) >= min(missedAnswers*answers.gap, longestDoubt)
}

// sequence is the evidence of the default breaker: the attempts sent after the newest one that
// succeeded, in the order sent. Failures come back in milliseconds and successes in seconds, so in the
// order ended every burst would look like an outage.
//
// Attempts are numbered as they are sent. The zero sequence is empty and ready.
type sequence struct {
	first   uint64 // the number of entries[0]
	entries []entry
}

type entry struct {
	outcome Outcome
	sent    time.Time
	source  Source // of a failure
}

// pending marks an attempt in flight, which may yet succeed.
const pending Outcome = 255

// add notes that an attempt is being sent, and returns its number.
func (s *sequence) add(now time.Time) uint64 {
	if len(s.entries) == maxSequence {
		s.drop(1)
	}
	s.entries = append(s.entries, entry{outcome: pending, sent: now})
	return s.first + uint64(len(s.entries)) - 1
}

// record notes an outcome, and returns the run of failures that it is in.
func (s *sequence) record(number uint64, o Outcome, from Source) (r run) {
	if number < s.first {
		return r // It has been dropped, as when a later attempt has succeeded.
	}
	i := int(number - s.first)
	s.entries[i].outcome = o
	s.entries[i].source = from
	switch {
	case o == Success:
		s.drop(i + 1)
		return r
	case o == Neutral && i == 0:
		// Neutral outcomes at the front can be part of no run, and would otherwise pile up.
		for len(s.entries) > 0 && s.entries[0].outcome == Neutral {
			s.drop(1)
		}
		return r
	}
	// Even a neutral outcome can complete a run, by joining the failures on its two sides.
	s.gather(&r, i, -1)
	s.gather(&r, i+1, +1)
	return r
}

// gather adds to r the failures from i on in one direction, up to the first attempt that is in flight.
func (s *sequence) gather(r *run, i, step int) {
	for ; i >= 0 && i < len(s.entries) && r.failures < longestRun; i += step {
		switch e := &s.entries[i]; e.outcome {
		case pending:
			return
		case Failure, Stall:
			r.add(e)
		}
	}
}

// drop forgets the oldest n attempts.
func (s *sequence) drop(n int) {
	s.first += uint64(n)
	if n == len(s.entries) {
		s.entries = s.entries[:0] // This keeps the capacity, so that a healthy model allocates nothing.
	} else {
		s.entries = s.entries[n:]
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
