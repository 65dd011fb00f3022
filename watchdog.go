package weir

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/dialect"
)

// timeout is one of the limits on an attempt.
type timeout uint8

const (
	deadlineTimeout timeout = iota
	poolTimeout
	connectTimeout
	writeTimeout
	firstTokenTimeout
	idleTimeout
	streamTimeout
	attemptTimeout
	numTimeouts
)

// expired returns the failure for a timeout of length d.
func expired(which timeout, d time.Duration) *failure {
	text := [numTimeouts]string{
		deadlineTimeout:   "no answer within the deadline of %v",
		poolTimeout:       "no connection to the provider came free within %v (pool.wait)",
		connectTimeout:    "no connection to the provider within %v (timeouts.connect)",
		writeTimeout:      "the provider accepted none of the request for %v (timeouts.write)",
		firstTokenTimeout: "the provider sent no content within %v (timeouts.first_token)",
		idleTimeout:       "the provider sent no content for %v (timeouts.idle)",
		streamTimeout:     "the stream did not end within %v (timeouts.stream)",
		attemptTimeout:    "the provider did not answer within %v (timeouts.attempt)",
	}[which]
	f := refusal(http.StatusGatewayTimeout, codeTimeout, fmt.Sprintf(text, d.Round(time.Millisecond)))
	switch f.Verdict = dialect.Stalled; which {
	case deadlineTimeout:
		f.Verdict, f.code = dialect.Abandoned, codeDeadline
	case poolTimeout:
		f.Verdict, f.Status, f.code, f.unsent = dialect.Throttled, http.StatusTooManyRequests, codeQueueFull, true
	}
	return f
}

func abandoned() *failure {
	return &failure{Fault: dialect.Fault{Verdict: dialect.Abandoned}, cause: "the caller left"}
}

// watchdog cancels an attempt when the first of its timeouts expires. They share one timer, which
// is only ever moved forward when it fires, so that restarting a timeout for every event of a
// stream costs no timer operation.
type watchdog struct {
	clock  clock.Clock
	cancel context.CancelFunc

	mu      sync.Mutex // guards the rest
	due     [numTimeouts]time.Time
	length  [numTimeouts]time.Duration
	timer   *time.Timer
	armed   time.Time // when timer fires; zero if it will not
	stopped bool
	fired   *failure
}

// start runs a timeout of length d that began at from. A zero d is none.
func (w *watchdog) start(which timeout, from time.Time, d time.Duration) {
	if d == 0 {
		return
	}
	due := from.Add(d)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.due[which], w.length[which] = due, d
	if !w.stopped && (w.armed.IsZero() || due.Before(w.armed)) {
		w.armLocked(due)
	}
}

func (w *watchdog) clear(which ...timeout) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range which {
		w.due[t] = time.Time{}
	}
}

func (w *watchdog) armLocked(due time.Time) {
	w.armed = due
	d := w.clock.Real(due.Sub(w.clock.Now()))
	if w.timer == nil {
		w.timer = time.AfterFunc(d, w.check)
	} else {
		w.timer.Reset(d)
	}
}

func (w *watchdog) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.armed = time.Time{}
	first := numTimeouts
	for t, due := range w.due {
		if !due.IsZero() && (first == numTimeouts || due.Before(w.due[first])) {
			first = timeout(t)
		}
	}
	switch {
	case w.stopped || first == numTimeouts:
	case w.due[first].After(w.clock.Now()):
		w.armLocked(w.due[first])
	default:
		w.fired, w.stopped = expired(first, w.length[first]), true
		w.cancel()
	}
}

// verdict returns the timeout that has expired, or nil.
func (w *watchdog) verdict() *failure {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fired
}

// stop ends the watch and the attempt's context.
func (w *watchdog) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
	w.cancel()
}
