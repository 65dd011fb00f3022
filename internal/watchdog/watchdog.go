// Package watchdog enforces all the timeouts of one attempt with a single timer.
package watchdog

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/clock"
)

// Timeout is one of the limits on an attempt.
type Timeout uint8

// The timeouts. If several fall due together, the first in this list is the one that expires.
const (
	Deadline   Timeout = iota // the call's, up to its first content
	Pool                      // waiting for a connection to come free
	Connect                   // name lookup, TCP and TLS
	Write                     // no progress in sending the request
	FirstToken                // a stream with no content yet
	Idle                      // a gap between pieces of content
	Stream                    // a streamed attempt as a whole
	Attempt                   // an unstreamed attempt as a whole
	numTimeouts
)

// Expiry says which timeout has run out, and how long it was.
type Expiry struct {
	Timeout Timeout
	Length  time.Duration
}

// Watchdog cancels a context when the first of its running timeouts expires. It fires at most once.
//
// Its timer is never set later than the earliest timeout, but may be set sooner: putting a timeout
// off leaves the timer alone, and a timer that fires early just sets itself again. A stream can
// therefore restart its idle timeout for every event at the cost of a lock, not a timer operation.
//
// A Watchdog is ready once Watch has been called, and is then safe for concurrent use.
type Watchdog struct {
	clock  clock.Clock
	cancel context.CancelFunc

	mu      sync.Mutex             // guards the rest
	due     [numTimeouts]time.Time // zero for a timeout that is not running
	length  [numTimeouts]time.Duration
	timer   *time.Timer
	fires   time.Time // when the timer will fire, or zero if it will not
	stopped bool
	expiry  Expiry // zero until a timeout expires
}

// Watch returns a child of ctx that ends when a timeout expires or the watchdog is stopped.
func (w *Watchdog) Watch(ctx context.Context, c clock.Clock) context.Context {
	w.clock = c
	ctx, w.cancel = context.WithCancel(ctx)
	return ctx
}

// Start runs, or restarts, a timeout that began at from. A length of zero means no timeout.
func (w *Watchdog) Start(t Timeout, from time.Time, length time.Duration) {
	if length == 0 {
		return
	}
	due := from.Add(length)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.due[t] = due
	w.length[t] = length
	firesInTime := !w.fires.IsZero() && !due.Before(w.fires)
	if !w.stopped && !firesInTime {
		w.setTimerLocked(due)
	}
}

// Clear ends timeouts whose stages are over.
func (w *Watchdog) Clear(timeouts ...Timeout) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range timeouts {
		w.due[t] = time.Time{}
	}
}

// Expired returns the timeout that ended the context, if one did.
func (w *Watchdog) Expired() (Expiry, bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.expiry, w.expiry != Expiry{}
}

// Stop ends the watch and its context. It may be called more than once.
func (w *Watchdog) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
	w.cancel()
}

func (w *Watchdog) setTimerLocked(due time.Time) {
	w.fires = due
	delay := w.clock.Real(due.Sub(w.clock.Now()))
	if w.timer == nil {
		w.timer = time.AfterFunc(delay, w.check)
		return
	}
	w.timer.Reset(delay)
}

// check runs when the timer fires.
func (w *Watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.fires = time.Time{}

	first, running := w.earliestLocked()
	if w.stopped || !running {
		return
	}
	if w.due[first].After(w.clock.Now()) {
		w.setTimerLocked(w.due[first])
		return
	}
	w.expiry = Expiry{Timeout: first, Length: w.length[first]}
	w.stopped = true
	w.cancel()
}

// earliestLocked returns the running timeout that falls due first, if any is running.
func (w *Watchdog) earliestLocked() (first Timeout, running bool) {
	for t, due := range w.due {
		if due.IsZero() {
			continue
		}
		if !running || due.Before(w.due[first]) {
			first = Timeout(t)
			running = true
		}
	}
	return first, running
}
