// Package outbound carries requests to providers: it makes the connection pools, and watches each
// request through the stages of getting a connection and being written.
package outbound

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/watchdog"
)

// Timeouts bound the stages of an exchange up to the end of its request. Zero means no limit.
type Timeouts struct {
	// Bounded says that the pool has a limit on its connections, so that a request may wait for one.
	Bounded bool
	Pool    time.Duration
	Connect time.Duration
	Write   time.Duration
}

// Exchange is one request to a provider, and the watchdog over it. The Exchange runs the timeouts of
// connecting and writing, and its owner may start others. It lasts until its watchdog is stopped, which
// for a stream is long after the headers have come. It must not be copied after Begin.
type Exchange struct {
	watchdog.Watchdog

	clock    clock.Clock
	timeouts Timeouts
	trace    httptrace.ClientTrace
	body     body

	// net/http sets these from its own goroutines.
	connected atomic.Bool
	written   atomic.Bool
}

// Begin returns the context to send the request with. It ends with ctx, or when a timeout expires.
func (x *Exchange) Begin(ctx context.Context, c clock.Clock, t Timeouts) context.Context {
	x.clock = c
	x.timeouts = t
	if t.Bounded {
		// Only a lookup or a dial shows that the wait for a free connection is over.
		x.trace.GetConn = func(string) { x.waitForPool() }
		x.trace.DNSStart = func(httptrace.DNSStartInfo) { x.dial() }
		x.trace.ConnectStart = func(_, _ string) { x.dial() }
	} else {
		x.trace.GetConn = func(string) { x.Start(watchdog.Connect, x.clock.Now(), x.timeouts.Connect) }
	}
	x.trace.GotConn = func(httptrace.GotConnInfo) {
		x.connected.Store(true)
		x.Clear(watchdog.Pool, watchdog.Connect)
	}
	x.trace.WroteRequest = func(httptrace.WroteRequestInfo) { x.written.Store(true) }
	return httptrace.WithClientTrace(x.Watch(ctx, c), &x.trace)
}

func (x *Exchange) waitForPool() {
	x.connected.Store(false)
	x.Start(watchdog.Pool, x.clock.Now(), x.timeouts.Pool)
}

func (x *Exchange) dial() {
	// A dial goes on in the background if the request is handed another connection first.
	if x.connected.Load() {
		return
	}
	x.Clear(watchdog.Pool)
	x.Start(watchdog.Connect, x.clock.Now(), x.timeouts.Connect)
}

// Connected reports whether the request got a connection. Like Written, it means something only if the
// request was sent through net/http, since other transports do not say.
func (x *Exchange) Connected() bool { return x.connected.Load() }

// Written reports whether the request has been written.
func (x *Exchange) Written() bool { return x.written.Load() }

// TimedOut returns the timeout behind err, an error from sending or reading, if there is one.
func (x *Exchange) TimedOut(err error) (watchdog.Expiry, bool) {
	if expiry, ok := x.Expired(); ok {
		return expiry, true
	}
	// The pool's dialer has the same timeout as the watchdog, and may be the first to notice.
	netErr, ok := errors.AsType[net.Error](err)
	if ok && netErr.Timeout() && !x.Connected() {
		return watchdog.Expiry{Timeout: watchdog.Connect, Length: x.timeouts.Connect}, true
	}
	return watchdog.Expiry{}, false
}
