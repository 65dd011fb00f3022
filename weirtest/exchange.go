package weirtest

import (
	"context"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/clock"
)

// exchange is a call in flight, and the body of its reply. It makes each piece
// when the reader asks for it, on a schedule fixed at the start, so it needs no
// goroutine and a slow reader catches up.
type exchange struct {
	provider *Provider
	answer   *answer
	fault    Fault
	clock    clock.Clock
	ctx      context.Context
	cancel   context.CancelCauseFunc
	unwatch  func() bool

	// Only the reader uses these.
	buf     []byte // made, and unread from off
	off     int
	err     error // what follows buf
	stalled bool

	// Close and the end of the context may settle the call while it is being read.
	settled  sync.Once
	sent     atomic.Int64 // tokens
	struck   atomic.Bool  // by the fault
	finished atomic.Bool
}

func newExchange(ctx context.Context, p *Provider, a *answer, f Fault) *exchange {
	x := &exchange{provider: p, answer: a, fault: f, clock: clock.From(ctx)}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.unwatch = context.AfterFunc(x.ctx, x.settle)
	return x
}

// whole waits for an unstreamed reply and makes it.
func (x *exchange) whole() error {
	a, due := x.answer, x.answer.Duration
	if x.fault.breaks() {
		due = a.due(x.fault.after)
	}
	if !x.sleepUntil(due) {
		x.Close()
		return x.err
	}
	x.struck.Store(x.fault.breaks())
	switch x.fault.kind {
	case stall:
		x.stalled = true
	case errorEvent:
		x.buf = a.api.problem(nil, x.fault.problem)
		x.end(io.EOF)
	case reset, tear, cut:
		x.buf = a.format.whole(nil, a)
		x.buf = x.buf[:len(x.buf)/2]
		x.end(x.fault.ending())
	default:
		x.buf = a.format.whole(nil, a)
		x.sent.Store(int64(a.OutputTokens))
		x.finished.Store(true)
		x.end(io.EOF)
	}
	return nil
}

// stream makes the events that go out with the headers.
func (x *exchange) stream() io.ReadCloser {
	x.buf = x.answer.format.(streamer).begin(nil, x.answer)
	return x
}

// next waits for what the stream does next, and does it.
func (x *exchange) next() {
	a, s, i := x.answer, x.answer.format.(streamer), int(x.sent.Load())
	if !x.sleepUntil(a.due(i)) {
		return
	}
	switch {
	case x.fault.breaks() && i >= min(x.fault.after, a.OutputTokens):
		x.strike(s, i)
	case i < a.OutputTokens:
		x.buf = s.piece(x.buf, a, i)
		x.sent.Add(1)
	default:
		x.buf = s.finish(x.buf, a)
		if x.fault.kind != noDone {
			x.buf = s.sentinel(x.buf)
		}
		x.finished.Store(true)
		x.end(io.EOF)
	}
}

// strike breaks the stream where piece i should be.
func (x *exchange) strike(s streamer, i int) {
	x.struck.Store(true)
	switch x.fault.kind {
	case stall:
		x.stalled = true
		return
	case errorEvent:
		x.buf = s.fail(x.buf, x.answer, x.fault.problem)
	case tear:
		x.buf = s.piece(x.buf, x.answer, i)
		x.buf = x.buf[:len(x.buf)/2]
	}
	x.end(x.fault.ending())
}

// idle waits for the next keep-alive, or else for the caller to leave.
func (x *exchange) idle() {
	if x.fault.every <= 0 {
		<-x.ctx.Done()
	}
	switch {
	case !x.clock.Sleep(x.ctx, x.fault.every):
		x.end(context.Cause(x.ctx))
	case x.answer.stream:
		x.buf = append(x.buf, x.answer.api.keepAlive()...)
	default:
		x.buf = append(x.buf, '\n')
	}
}

// sleepUntil waits until d after the start. If the caller leaves first, it ends the call and reports false.
func (x *exchange) sleepUntil(d time.Duration) bool {
	if x.clock.Sleep(x.ctx, x.answer.start.Add(d).Sub(x.clock.Now())) {
		return true
	}
	x.end(context.Cause(x.ctx))
	return false
}

func (x *exchange) Read(p []byte) (int, error) {
	for x.off == len(x.buf) {
		x.buf, x.off = x.buf[:0], 0
		switch {
		case x.err != nil:
			return 0, x.err
		case x.stalled:
			x.idle()
		default:
			x.next()
		}
	}
	if x.ctx.Err() != nil {
		x.settle()
		return 0, context.Cause(x.ctx)
	}
	n := copy(p, x.buf[x.off:])
	x.off += n
	return n, nil
}

// Close ends the call, and a Read that is waiting.
func (x *exchange) Close() error {
	x.unwatch()
	x.cancel(http.ErrBodyReadAfterClose)
	x.settle()
	return nil
}

func (x *exchange) end(err error) {
	x.err = err
	x.settle()
}

func (x *exchange) settle() {
	x.settled.Do(func() {
		x.provider.count(func(s *Stats) {
			s.InFlight--
			s.InputTokens += x.answer.InputTokens
			s.OutputTokens += int(x.sent.Load())
			switch {
			case x.finished.Load():
				s.Answered++
			case x.struck.Load():
				s.Faulted++
			default:
				s.Cancelled++
			}
		})
	})
}
