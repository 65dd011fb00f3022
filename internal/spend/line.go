package spend

import (
	"context"
	"sync/atomic"
	"time"
)

// maxWaiting bounds the calls in a Line.
const maxWaiting = 10_000

// Line is where one client's calls wait for its others to settle. Only the first in line asks the Book, so
// they do not race, and small calls cannot overtake a large one for ever. It is safe for concurrent use.
type Line struct {
	waiting atomic.Int64  // counts the first too
	first   chan struct{} // is full while somebody is first; senders are served in order
	settled chan struct{}
}

// NewLine returns an empty line.
func NewLine() *Line { return &Line{first: make(chan struct{}, 1), settled: make(chan struct{}, 1)} }

// Busy reports whether anybody is in line.
func (l *Line) Busy() bool { return l.waiting.Load() > 0 }

// Join waits to be first, and reports whether that came before ctx ended or the time was up. If so, Leave
// must follow. It reports false at once if the line is full.
func (l *Line) Join(ctx context.Context, timeUp <-chan time.Time) bool {
	if l.waiting.Add(1) <= maxWaiting && l.becomeFirst(ctx, timeUp) {
		return true
	}
	l.waiting.Add(-1)
	return false
}

func (l *Line) becomeFirst(ctx context.Context, timeUp <-chan time.Time) bool {
	select {
	case l.first <- struct{}{}:
		return true // A call that has no time to wait must still get an empty line.
	default:
	}
	select {
	case l.first <- struct{}{}:
		return true
	case <-timeUp:
	case <-ctx.Done():
	}
	return false
}

// Leave makes way for the next.
func (l *Line) Leave() {
	l.waiting.Add(-1)
	<-l.first
}

// Settled returns the channel on which the first in line hears that it is worth asking again.
func (l *Line) Settled() <-chan struct{} { return l.settled }

// NoteSettled says that a call has given back what it had set aside.
func (l *Line) NoteSettled() {
	select {
	case l.settled <- struct{}{}:
	default:
	}
}
