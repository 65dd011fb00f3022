package gateway

import (
	"io"
	"sync"
	"time"
)

const (
	maxPendingLog   = 1 << 20     // bytes that may wait to be written before lines are dropped
	logFlushTimeout = time.Second // how long Close waits for them
)

// Sink is a log writer that never blocks, so that a pipe which nobody reads holds up no request. Lines
// wait in a bounded buffer, which one goroutine empties into the real writer. While the buffer is full,
// lines are dropped whole, and counted. A Sink is safe for concurrent use.
type Sink struct {
	most int           // bytes that may wait
	wake chan struct{} // holds a token if there may be lines to write; closed by Close
	done chan struct{} // closed when the goroutine has ended

	mu      sync.Mutex // guards the rest, and sending on wake
	pending []byte
	dropped int // lines, since the last were taken to be written
	closed  bool
}

// NewSink returns a Sink that writes to w. It must be closed. Once w moves again after lines have been
// dropped, the Sink tells onDrop how many.
func NewSink(w io.Writer, onDrop func(lines int)) *Sink { return newSink(w, maxPendingLog, onDrop) }

func newSink(w io.Writer, most int, onDrop func(lines int)) *Sink {
	s := &Sink{
		most: most,
		wake: make(chan struct{}, 1),
		done: make(chan struct{}),
	}
	go s.run(w, onDrop)
	return s
}

func (s *Sink) run(w io.Writer, onDrop func(lines int)) {
	defer close(s.done)
	for range s.wake {
		lines, dropped := s.take()
		_, _ = w.Write(lines) // A log that cannot be written has nowhere to say so.
		if dropped > 0 {
			onDrop(dropped)
		}
	}
}

// take empties the buffer, and resets the count of dropped lines.
func (s *Sink) take() (lines []byte, dropped int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	lines, s.pending = s.pending, nil
	dropped, s.dropped = s.dropped, 0
	return lines, dropped
}

// Write takes a whole line. It never blocks, and never fails.
func (s *Sink) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.pending) > s.most {
		s.dropped++
		return len(line), nil
	}
	s.pending = append(s.pending, line...)
	select {
	case s.wake <- struct{}{}:
	default: // The goroutine is already due to wake.
	}
	return len(line), nil
}

// Close waits a moment for the last lines to be written. It may be called again.
func (s *Sink) Close() {
	s.mu.Lock()
	if !s.closed {
		s.closed = true
		close(s.wake)
	}
	s.mu.Unlock()

	select {
	case <-s.done:
	case <-time.After(logFlushTimeout):
	}
}
