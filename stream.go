package weir

import (
	"context"
	"errors"
	"io"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/buffer"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/watchdog"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/sdk"
)

const (
	// maxPreamble bounds what is held back before the first content. Past it, the stream commits.
	maxPreamble = 4 << 20
	// maxHeld bounds what a route with whole streams holds back. Past it, the stream goes on live.
	maxHeld = 32 << 20
	// linger is how long a server has to end its body after the last event, so that the connection
	// can be reused.
	linger = time.Second
)

// StreamError is what reading a stream returns when it breaks after its first content.
type StreamError struct {
	Model   string
	Verdict Verdict
	Cause   string
}

func (e *StreamError) Error() string {
	return "weir: the stream from " + e.Model + " broke: " + e.Cause
}

// stream is the body of a streamed reply. It reads from the provider only when the caller reads from it,
// and on the caller's goroutine. Its plan's wire.Stream judges the bytes; this type adds the reading, the
// timeouts and the ending.
//
// Once committed, it owns its attempt and its call. It settles both exactly once: when the body ends or
// breaks, is closed, or its context ends, whichever comes first.
type stream struct {
	attempt  *attempt
	source   io.Reader
	closer   io.Closer
	stopHook func() bool // nil unless the end of the context would settle it

	// Every read needs these. Between two events the processor's cache has forgotten the way to their sources.
	clock       clock.Clock
	maxEvent    int64
	idleTimeout time.Duration

	// mu guards the judging of events, since a stream can be closed or cancelled during a read. The rest
	// of events, and the fields below it, are the reader's alone.
	mu      sync.Mutex
	events  *wire.Stream
	over    bool          // nothing more will be read from the provider
	heard   time.Time     // when the last read returned
	idle    time.Duration // spent waiting for the provider since the last content
	counted int64         // the room that its buffer last asked for
	err     error         // what follows the last byte, once the stream has been concluded

	settled sync.Once
	outcome *failure // nil for a whole answer
}

// readStream reads a streamed reply up to its first content or, on a route with whole streams, to its end.
// The caller sees nothing of a failure before that point, so the call can still be retried.
func (a *attempt) readStream(body io.Reader) *failure {
	c := a.call
	r := &a.result
	if r.hasAllowances {
		// The stream may last long, and other calls should not wait until then to learn of the limits.
		a.lane().gate.Hear(c.now(), &a.held.tickets.own, &r.allowances)
		r.hasAllowances = false
	}
	s := &stream{
		attempt:     a,
		source:      body,
		closer:      r.resp.Body,
		clock:       c.transport.clock,
		maxEvent:    c.catalog.maxReply,
		idleTimeout: *a.candidate.model().Timeouts.Idle,
		events:      a.candidate.plan.Stream(r.resp.Header, c.now(), a.askUsage),
	}
	f := s.holdBack()
	r.answer = s.events.Answer()

	onlyEndIsLate := f != nil && f.Verdict == fault.Stalled && s.events.Complete()
	if onlyEndIsLate {
		f = a.attribute(s.events.Conclude())
	}
	if f == nil {
		r.stream = s
		return nil
	}
	if whole, ok := s.events.Unframed(); ok && f.code == errcode.UpstreamFailed {
		return a.judgeUnstreamed(whole)
	}
	return f
}

// judgeUnstreamed judges the plain JSON that came from a server that does not stream.
func (a *attempt) judgeUnstreamed(body []byte) *failure {
	if f := a.judgeWhole(body); f != nil {
		return f
	}
	// An SDK would find no events in it, and take it for an empty answer. Any other caller is given what
	// the model that it chose would have given it without Weir.
	chosen := a.candidate == a.call.routing.first()
	if a.facts().Stream && (!chosen || sdk.Official(a.call.in.request.Header)) {
		return unfit(a.lane(), &wire.Unfit{Reason: "it answers a streamed call with plain JSON"})
	}
	return nil
}

// holdBack reads all that must be seen before the stream may commit.
func (s *stream) holdBack() *failure {
	a := s.attempt
	for !s.over && s.events.Progress() == 0 && s.mayHoldMore(maxPreamble) {
		if f := s.read(); f != nil {
			return f
		}
	}
	a.exchange.Clear(watchdog.FirstToken)
	// With no room and not one whole event, going live would free nothing, so the stream waits for room.
	for !s.over && s.events.Progress() == 0 && len(s.events.Ready()) == 0 {
		if f := s.readOrTimeOut(); f != nil {
			return f
		}
	}
	a.exchange.Clear(watchdog.Deadline)
	a.firstContent = a.call.now()
	a.hasContent.Store(s.events.Progress() > 0)
	a.flight.Heard(a.firstContent)
	a.timeFirstContent()

	// The caller of a job in the background needs its ID at once, to be able to reach it.
	holdsWhole := a.call.routing.route.wholeStreams && !a.call.in.facts.Background
	for holdsWhole && !s.over && s.mayHoldMore(maxHeld) {
		if f := s.readOrTimeOut(); f != nil {
			return f
		}
	}
	return nil
}

// read reads once from the provider, and judges the events that are whole. It returns the failure if the
// stream has broken. Then, or if the stream has ended well, it is over.
func (s *stream) read() *failure {
	a := s.attempt
	n, err := s.source.Read(s.events.Space())
	s.heard = s.clock.Now()

	s.mu.Lock()
	defer s.mu.Unlock()
	f := a.attribute(s.events.Received(n, s.heard))
	switch {
	case f != nil:
	case int64(s.events.Awaited()) > s.maxEvent:
		f = replyTooLong(s.maxEvent)
	case errors.Is(err, io.EOF):
		f = a.attribute(s.events.Finish(&a.call.in.facts.Endpoint, s.heard))
	case err != nil && !s.events.Complete():
		f = a.interruption(err)
	case err != nil:
		f = a.attribute(s.events.Conclude())
	}
	s.over = f != nil || err != nil
	return f
}

// readOrTimeOut is read under the idle timeout. Only the time spent here counts as idle, since the rest
// is the reader's.
func (s *stream) readOrTimeOut() *failure {
	a := s.attempt
	s.awaitRoom()
	timeout := s.idleTimeout
	if s.events.Ended() {
		timeout = linger
	}
	began := s.clock.Now()
	idleSince := began.Add(-s.idle)
	progress := s.events.Progress()

	a.exchange.Start(watchdog.Idle, idleSince, timeout)
	a.flight.Await(idleSince)
	f := s.read()
	a.exchange.Clear(watchdog.Idle)

	a.flight.Heard(s.heard)
	waited := s.heard.Sub(began)
	a.readingTime.Add(int64(waited))
	if s.events.Progress() > progress {
		s.idle = 0
	} else {
		s.idle += waited
	}
	return f
}

// commit makes s the body of the call's answer.
func (s *stream) commit() {
	a := s.attempt
	if a.held.permit.Probe {
		// Content shows that the model is back, and other calls should not wait for the rest of it.
		a.reportToBreaker(a.call.now(), nil)
		a.held.permit = breaker.Permit{}
	}

	resp := a.result.resp
	resp.Header = resp.Header.Clone() // The events are still to be judged by the provider's own.
	s.events.Describe(resp.Header)
	delete(resp.Header, "Content-Length")
	resp.ContentLength = -1
	resp.Body = s
	a.commit()
	a.call.progress(a.firstContent, a.candidate, nil, &Event{Kind: hooks.Streaming, Attempt: a.number})

	if s.over {
		if a.room.Holds() {
			runtime.AddCleanup(s, (*buffer.Claim).Release, a.room) // The caller may never close it.
		}
		s.conclude(nil)
		return
	}
	// A body that is never read or closed must not keep its slot.
	s.stopHook = context.AfterFunc(a.ctx, func() {
		s.settle(a.interruption(context.Canceled))
		s.attempt.room.Release()
	})
}

// fill waits until there is something for the caller, or the stream has been concluded.
func (s *stream) fill() {
	for len(s.events.Ready()) == 0 && s.err == nil {
		f := s.readOrTimeOut()
		if s.over {
			s.conclude(f)
		}
	}
}

// conclude settles a stream that is over, and prepares what the caller gets last: an error event if it
// broke, and then the error from Read.
func (s *stream) conclude(f *failure) {
	in := &s.attempt.call.in
	f = s.settle(f)
	switch {
	case f == nil:
		s.events.EndWith(nil)
		s.err = io.EOF
	case f.Verdict == fault.Abandoned:
		s.events.EndWith(nil)
		s.err = in.ctx.Err()
		if s.err == nil {
			s.err = http.ErrBodyReadAfterClose
		}
	default:
		s.events.EndWith(f.event(&in.facts.Endpoint))
		s.err = &StreamError{Model: s.attempt.lane().key.model, Verdict: Verdict(f.Verdict), Cause: f.Cause}
	}
}

// settle ends the attempt and its call with f, unless they have ended. It returns how they did end.
func (s *stream) settle(f *failure) *failure {
	s.settled.Do(func() {
		s.mu.Lock()
		answer := s.events.Answer()
		complete := s.events.Complete()
		s.mu.Unlock()
		if f != nil && complete && !f.FromProvider() {
			f = nil // The answer is whole, however rudely the connection ended.
		}
		s.outcome = f

		a := s.attempt
		a.settle(f, answer)
		s.closer.Close()
		now := a.call.now()
		if f != nil {
			a.giveUp(now, f)
		}
		a.call.end(now, f, a.result.status, a.firstContent)
	})
	return s.outcome
}

func (s *stream) Read(p []byte) (int, error) {
	s.fill()
	ready := s.events.Ready()
	if len(ready) == 0 {
		s.attempt.room.Release()
		return 0, s.err
	}
	n := copy(p, ready)
	s.events.Take(n)
	return n, nil
}

// WriteTo writes each batch of events as it arrives, with no buffer in between.
func (s *stream) WriteTo(w io.Writer) (total int64, err error) {
	for {
		s.fill()
		ready := s.events.Ready()
		if len(ready) == 0 {
			break
		}
		n, err := w.Write(ready)
		s.events.Take(n)
		total += int64(n)
		if err != nil {
			return total, err
		}
	}
	s.attempt.room.Release()
	if errors.Is(s.err, io.EOF) {
		return total, nil
	}
	return total, s.err
}

func (s *stream) Close() error {
	if s.stopHook != nil {
		s.stopHook()
	}
	s.settle(abandoned(causeCallerLeft))
	s.attempt.room.Release()
	return nil
}
