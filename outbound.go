package weir

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"sync/atomic"
	"time"
)

// smallBody fits in a socket's buffer, so writing it cannot stall. Such a body is sent as a
// bytes.Reader, the kind that net/http puts in one packet with the headers.
const smallBody = 64 << 10

// exchange is one request to a provider and the watch over its stages.
type exchange struct {
	watchdog
	provider *provider
	timeouts *Timeouts
	trace    httptrace.ClientTrace
	context  context.Context

	connected atomic.Bool
	written   atomic.Bool
	pieces    [][]byte // of the body
	size      int
	first     bytes.Reader // over a small body
	resent    bool
}

// watch returns a context for the exchange that ends when a stage of connecting takes too long.
// It lives until the watchdog is stopped, which may be long after the headers have come.
func (x *exchange) watch(ctx context.Context) context.Context {
	x.context, x.cancel = context.WithCancel(ctx)
	connecting := func() {
		if !x.connected.Load() {
			x.clear(poolTimeout)
			x.start(connectTimeout, x.clock.Now(), *x.timeouts.Connect)
		}
	}
	if pool := x.provider.Pool; *pool.Connections > 0 {
		x.trace.GetConn = func(string) { x.connected.Store(false); x.start(poolTimeout, x.clock.Now(), *pool.Wait) }
		x.trace.DNSStart = func(httptrace.DNSStartInfo) { connecting() }
		x.trace.ConnectStart = func(_, _ string) { connecting() }
	} else {
		x.trace.GetConn = func(string) { x.start(connectTimeout, x.clock.Now(), *x.timeouts.Connect) }
	}
	x.trace.GotConn = func(httptrace.GotConnInfo) {
		x.connected.Store(true)
		x.clear(poolTimeout, connectTimeout)
	}
	x.trace.WroteRequest = func(httptrace.WroteRequestInfo) { x.written.Store(true) }
	return httptrace.WithClientTrace(x.context, &x.trace)
}

// request returns the attempt's own request, leaving the caller's as it is.
func (a *attempt) request() *http.Request {
	out := a.call.req.WithContext(a.watch(a.call.ctx))
	a.address(out)
	if !a.call.signed {
		// Weir has to read the reply, so net/http is left to ask for gzip and to undo it.
		delete(out.Header, "Accept-Encoding")
		delete(out.Header, "Content-Length")
	}

	a.pieces = a.wire.Rewrite(a.edit())
	for _, piece := range a.pieces {
		a.size += len(piece)
	}
	if a.size <= smallBody && len(a.pieces) > 1 {
		a.pieces = [][]byte{bytes.Join(a.pieces, nil)}
	}
	out.Body, out.ContentLength, out.TransferEncoding = a.body(&a.first), int64(a.size), nil
	// With GetBody, net/http replays what a GOAWAY or a stale connection refused unread.
	out.GetBody = func() (io.ReadCloser, error) {
		a.resent = true
		return a.body(new(bytes.Reader)), nil
	}
	return out
}

func (x *exchange) body(small *bytes.Reader) io.ReadCloser {
	if x.size > smallBody {
		return &upload{x, slices.Clone(x.pieces)}
	}
	small.Reset(x.pieces[0])
	return io.NopCloser(small)
}

// forgetBody lets go of the body, which net/http would keep for as long as a stream lasts.
func (x *exchange) forgetBody() {
	x.pieces = nil
	if x.written.Load() && !x.resent {
		x.first.Reset(nil)
	}
}

// upload is a large body. Each read of it is progress, and restarts the write timeout.
type upload struct {
	x    *exchange
	rest net.Buffers
}

func (u *upload) Read(p []byte) (int, error) {
	n, err := u.rest.Read(p)
	if n > 0 {
		u.x.start(writeTimeout, u.x.clock.Now(), *u.x.timeouts.Write)
	}
	if len(u.rest) == 0 {
		u.x.clear(writeTimeout)
	}
	return n, err
}

func (u *upload) Close() error {
	u.x.clear(writeTimeout)
	return nil
}

// interruption explains an error from the network.
func (x *exchange) interruption(caller context.Context, err error) *failure {
	if caller.Err() != nil {
		return abandoned()
	}
	if f := x.verdict(); f != nil {
		return f
	}
	if e, ok := errors.AsType[net.Error](err); ok && e.Timeout() && !x.connected.Load() {
		return expired(connectTimeout, *x.timeouts.Connect)
	}
	text := err.Error()
	return broken("the connection to the provider failed: " + text[:min(len(text), 200)])
}

const defaultFirstToken = 5 * time.Minute

// startTimeouts starts those that run from the moment of sending.
func (a *attempt) startTimeouts() {
	c, t := a.call, a.timeouts
	a.start(deadlineTimeout, c.began, c.deadline.Sub(c.began))
	if !c.facts.Stream {
		a.start(attemptTimeout, a.began, *t.Attempt)
		return
	}
	a.start(streamTimeout, a.began, *t.Stream)
	if t.FirstToken != nil {
		a.start(firstTokenTimeout, a.began, *t.FirstToken)
	} else if a.fallback {
		a.start(firstTokenTimeout, a.began, defaultFirstToken)
	}
}
