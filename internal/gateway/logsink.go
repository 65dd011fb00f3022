package gateway

import (
	"io"
	"sync"
	"time"
)

const maxUnwritten = 1 << 20 // bytes of log

// Sink writes a log behind its callers' backs, so that a pipe which nobody reads holds up no request.
// Lines that do not fit are dropped, and counted.
type Sink struct {
	wake, done chan struct{}

	mu      sync.Mutex // guards the rest
	pending []byte
	dropped int
	closed  bool
}

// NewSink returns a Sink to w, which must be closed. It tells onDrop how many lines it has had to drop.
func NewSink(w io.Writer, onDrop func(lines int)) *Sink {
	s := &Sink{wake: make(chan struct{}, 1), done: make(chan struct{})}
	go func() {
		defer close(s.done)
		for range s.wake {
			s.mu.Lock()
			lines, dropped := s.pending, s.dropped
			s.pending, s.dropped = nil, 0
			s.mu.Unlock()
			if _, _ = w.Write(lines); dropped > 0 {
				onDrop(dropped)
			}
		}
	}()
	return s
}

// Write takes a whole line, and never blocks.
func (s *Sink) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || len(s.pending) > maxUnwritten {
		s.dropped++
		return len(line), nil
	}
	s.pending = append(s.pending, line...)
	select {
	case s.wake <- struct{}{}:
	default:
	}
	return len(line), nil
}

// Close waits a moment for the last lines to be written.
func (s *Sink) Close() {
	s.mu.Lock()
	s.closed = true
	close(s.wake)
	s.mu.Unlock()
	select {
	case <-s.done:
	case <-time.After(time.Second):
	}
}
