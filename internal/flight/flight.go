// Package flight follows the attempts that one model has in flight, and tells how many of them have heard
// nothing for too long. A provider that hangs brings about no event, so nothing else would show it.
//
// It only reports. Package slow decides whether calls should go elsewhere, and needs more evidence for that.
package flight

import (
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A silence is too long if it is overdueFactor times the longest in any recent answer, and leastOverdue.
	overdueFactor = 2
	leastOverdue  = 10 * time.Second
	// Before the first answer nothing says what is usual, and a model that thinks can be silent for this long.
	firstOverdue = time.Minute
	// The recent answers are at least the last keptAnswers, and at most twice as many.
	keptAnswers = 256
)

// Set is the attempts in flight on one model. They are linked to each other, so that joining allocates
// nothing. The zero Set is empty, and safe for concurrent use.
type Set struct {
	mu       sync.Mutex // guards the rest, and the links of the attempts
	newest   *Attempt
	whole    past
	streamed past
}

// Attempt is one member of a Set. A silence is a time in which it waits for content: all of an answer that
// is not streamed, or the next piece of one that is.
type Attempt struct {
	older, newer *Attempt
	joined       bool
	stream       bool
	sent         time.Time

	// These are durations, and the first counts from sent. Its stream sets them without the Set's lock.
	silentFrom atomic.Int64
	longest    atomic.Int64
}

// notWaiting stands for the start of a silence while there is none.
const notWaiting = -1

// past is the longest silence in a model's recent answers of one kind.
type past struct {
	answers           int // in the current batch
	current, previous time.Duration
}

func (p *past) add(silence time.Duration) {
	if p.answers == keptAnswers {
		*p = past{previous: p.current}
	}
	p.answers++
	p.current = max(p.current, silence)
}

func (p *past) tooLong() time.Duration {
	if p.answers == 0 {
		return firstOverdue
	}
	return max(leastOverdue, overdueFactor*max(p.current, p.previous))
}

func (s *Set) pastLocked(a *Attempt) *past {
	if a.stream {
		return &s.streamed
	}
	return &s.whole
}

// Join adds an attempt that is being sent, and begins its first silence.
func (s *Set) Join(now time.Time, a *Attempt, stream bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a.joined = true
	a.stream = stream
	a.sent = now
	a.older = s.newest
	if a.older != nil {
		a.older.newer = a
	}
	s.newest = a
}

// Leave takes an attempt out, if it has joined. One that was answered shows what silences are usual.
func (s *Set) Leave(now time.Time, a *Attempt, answered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !a.joined {
		return
	}
	a.joined = false
	if a.older != nil {
		a.older.newer = a.newer
	}
	if a.newer != nil {
		a.newer.older = a.older
	} else {
		s.newest = a.older
	}
	a.older = nil
	a.newer = nil
	if answered {
		s.pastLocked(a).add(max(a.silence(now), time.Duration(a.longest.Load())))
	}
}

// Await says that the attempt waits for more content, and has done so since a time.
func (a *Attempt) Await(since time.Time) { a.silentFrom.Store(int64(max(0, since.Sub(a.sent)))) }

// Heard ends a silence. Until the next Await, time is the reader's, and is not held against the model.
func (a *Attempt) Heard(now time.Time) {
	a.longest.Store(max(a.longest.Load(), int64(a.silence(now))))
	a.silentFrom.Store(notWaiting)
}

func (a *Attempt) silence(now time.Time) time.Duration {
	from := a.silentFrom.Load()
	if from == notWaiting {
		return 0
	}
	return now.Sub(a.sent) - time.Duration(from)
}

// Status is the state of a Set at one moment.
type Status struct {
	InFlight int
	// Overdue counts those that have been silent for too long, and Silence is the longest of their silences.
	Overdue int
	Silence time.Duration
}

// Status returns the present state.
func (s *Set) Status(now time.Time) (status Status) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for a := s.newest; a != nil; a = a.older {
		status.InFlight++
		if silence := a.silence(now); silence >= s.pastLocked(a).tooLong() {
			status.Overdue++
			status.Silence = max(status.Silence, silence)
		}
	}
	return status
}
