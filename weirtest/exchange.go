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
//
// The call is already counted as in flight when its exchange is made. It is
// settled exactly once, by whichever comes first: the making of its last byte,
// Close, or the end of its context.
type exchange struct {
	provider *Provider
	api      api
	answer   *answer
	fault    Fault
	clock    clock.Clock

	ctx          context.Context // the request's, which Close also ends
	cancel       context.CancelCauseFunc
	stopWatching func() bool // stops the end of ctx from settling the call

	// Only the reader uses these.
	buf     []byte // buf[off:] has been made and not yet read
	off     int
	err     error // what Read returns after buf; nil while there is more to make
	stalled bool  // whether only keep-alives are left to make

	// settle reads these, and may run on another goroutine while the body is being read.
	settleOnce sync.Once
	tokensSent atomic.Int64
	faulted    atomic.Bool // whether the fault has broken the reply
	finished   atomic.Bool // whether the whole answer has been made
}

func newExchange(ctx context.Context, p *Provider, api api, a *answer, f Fault) *exchange {
	x := &exchange{provider: p, api: api, answer: a, fault: f, clock: clock.From(ctx)}
	x.ctx, x.cancel = context.WithCancelCause(ctx)
	x.stopWatching = context.AfterFunc(x.ctx, x.settle)
	return x
}

// response returns the reply when its headers are due: at once for a stream, and otherwise together
// with the body. It fails only if the caller leaves before then.
func (x *exchange) response(header http.Header) (*http.Response, error) {
	if x.answer.stream {
		header.Set("Content-Type", "text/event-stream; charset=utf-8")
		if x.answer.isFramed() {
			header.Set("Content-Type", framesContentType)
		}
		x.buf = x.streamFormat().appendStart(nil, x.answer)
	} else {
		header.Set("Content-Type", "application/json")
		if err := x.makeWhole(); err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: http.StatusOK, Header: header, ContentLength: -1, Body: x}, nil
}

// streamFormat may be called only for a streamed answer.
func (x *exchange) streamFormat() streamFormat { return x.answer.format.(streamFormat) }

// makeWhole waits until an unstreamed reply is due, and makes its body.
func (x *exchange) makeWhole() error {
	a := x.answer
	due := a.Duration
	if x.fault.breaksReply() {
		due = a.due(x.fault.after)
	}
	if !x.sleepUntil(due) {
		x.Close() // The caller gets no body, so nobody else will close it.
		return x.err
	}
	if x.fault.breaksReply() {
		x.breakWhole()
		return nil
	}
	x.buf = a.format.appendWhole(nil, a)
	x.tokensSent.Store(int64(a.OutputTokens))
	x.finish()
	return nil
}

// breakWhole makes what the fault leaves of an unstreamed reply.
func (x *exchange) breakWhole() {
	x.faulted.Store(true)
	switch x.fault.kind {
	case faultStall:
		x.stalled = true
		return
	case faultError:
		x.buf = x.api.appendError(nil, x.fault.report)
	default:
		x.buf = firstHalf(x.answer.format.appendWhole(nil, x.answer))
	}
	x.end(x.fault.readError())
}

// makeNext waits until the next part of a stream is due, and makes it.
func (x *exchange) makeNext() {
	a := x.answer
	stream := x.streamFormat()
	i := int(x.tokensSent.Load())
	if !x.sleepUntil(a.due(i)) {
		return
	}

	// A fault that is set later than the last token strikes just after it.
	faultIsDue := x.fault.breaksReply() && i >= min(x.fault.after, a.OutputTokens)
	switch {
	case faultIsDue:
		x.breakStream(i)
	case i < a.OutputTokens:
		x.buf = stream.appendPiece(x.buf, a, i)
		x.tokensSent.Add(1)
	default:
		x.buf = stream.appendFinish(x.buf, a)
		if x.fault.kind != faultNoDone {
			x.buf = stream.appendSentinel(x.buf)
		}
		x.finish()
	}
}

// breakStream makes what the fault puts in the place of piece i.
func (x *exchange) breakStream(i int) {
	x.faulted.Store(true)
	switch x.fault.kind {
	case faultStall:
		x.stalled = true
		return
	case faultError:
		x.buf = x.streamFormat().appendFailure(x.buf, x.answer, x.fault.report)
	case faultTear:
		x.buf = firstHalf(x.streamFormat().appendPiece(x.buf, x.answer, i))
	case faultCorrupt:
		x.buf = x.appendRest(appendCorruptFrame(x.buf), i)
	case faultOversize:
		x.buf = appendPrelude(x.buf, oversizedFrameBytes, 0)
		x.stalled = true
		return
	}
	x.end(x.fault.readError())
}

// appendRest appends all of a stream from piece i on.
func (x *exchange) appendRest(b []byte, i int) []byte {
	stream := x.streamFormat()
	for ; i < x.answer.OutputTokens; i++ {
		b = stream.appendPiece(b, x.answer, i)
		x.tokensSent.Add(1)
	}
	return stream.appendSentinel(stream.appendFinish(b, x.answer))
}

func firstHalf(b []byte) []byte { return b[:len(b)/2] }

// makeKeepAlive waits for a stalled reply's next keep-alive and makes it. If the fault sends none, it
// waits for the caller to leave.
func (x *exchange) makeKeepAlive() {
	if x.fault.every <= 0 {
		<-x.ctx.Done()
		x.end(context.Cause(x.ctx))
		return
	}
	if !x.clock.Sleep(x.ctx, x.fault.every) {
		x.end(context.Cause(x.ctx))
		return
	}
	if x.answer.stream {
		x.buf = append(x.buf, x.api.keepAlive()...)
	} else {
		x.buf = append(x.buf, '\n') // JSON allows white space before a value.
	}
}

// sleepUntil waits until d after the answer's start. If the caller leaves first, it ends the call and
// reports false.
func (x *exchange) sleepUntil(d time.Duration) bool {
	remaining := x.answer.start.Add(d).Sub(x.clock.Now())
	if x.clock.Sleep(x.ctx, remaining) {
		return true
	}
	x.end(context.Cause(x.ctx))
	return false
}

// Read waits until some of the reply is due, and returns it.
func (x *exchange) Read(p []byte) (int, error) {
	// This is a loop because a part of a stream may be empty.
	for x.off == len(x.buf) {
		x.buf = x.buf[:0]
		x.off = 0
		switch {
		case x.err != nil:
			return 0, x.err
		case x.stalled:
			x.makeKeepAlive()
		default:
			x.makeNext()
		}
	}
	if x.ctx.Err() != nil {
		// The context settles the call too, but on another goroutine. Doing it here means that the
		// stats are up to date by the time the reader sees the error.
		x.settle()
		return 0, context.Cause(x.ctx)
	}
	n := copy(p, x.buf[x.off:])
	x.off += n
	return n, nil
}

// Close ends the call, and a Read that is waiting.
func (x *exchange) Close() error {
	x.stopWatching()
	x.cancel(http.ErrBodyReadAfterClose)
	x.settle()
	return nil
}

// finish ends a call whose whole answer has been made.
func (x *exchange) finish() {
	x.finished.Store(true)
	x.end(io.EOF)
}

// end settles the call, and has Read return err after the bytes that are already made.
func (x *exchange) end(err error) {
	x.err = err
	x.settle()
}

// settle moves the call from in flight to its outcome in the provider's stats.
func (x *exchange) settle() {
	x.settleOnce.Do(func() {
		x.provider.updateStats(func(s *Stats) {
			s.InFlight--
			s.InputTokens += x.answer.InputTokens
			s.OutputTokens += int(x.tokensSent.Load())
			switch {
			case x.finished.Load():
				s.Answered++
			case x.faulted.Load():
				s.Faulted++
			default:
				s.Cancelled++
			}
		})
	})
}
