package gateway

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"slices"
	"sync"
)

// spareConnections may be open beyond max_connections. They are for probes, the operator's pages, and telling
// callers why they are refused.
const spareConnections = 64

// connections keeps the clients' connections within max_connections. At the limit, an idle one is closed to
// make way for a new one. If none is idle the new one is spare, and once the spare ones are used up too, it is
// closed at once. The zero value is ready, and safe for concurrent use.
type connections struct {
	mu    sync.Mutex        // guards the rest
	open  map[net.Conn]bool // says of each whether it is spare
	spare int
	idle  map[net.Conn]bool // those that are between requests
}

type limitedListener struct {
	net.Listener
	connections *connections
	most        func() int // zero for any number
}

// limit returns l with only those connections that are within the limit, which may change.
func (cs *connections) limit(l net.Listener, most func() int) net.Listener {
	return &limitedListener{Listener: l, connections: cs, most: most}
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		unwanted := l.connections.admit(conn, l.most())
		for _, other := range unwanted {
			other.Close()
		}
		if !slices.Contains(unwanted, conn) {
			return conn, nil
		}
	}
}

// admit counts a new connection. It returns those that have to be closed for that, which may include itself.
func (cs *connections) admit(conn net.Conn, most int) (unwanted []net.Conn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.open == nil {
		cs.open = map[net.Conn]bool{}
		cs.idle = map[net.Conn]bool{}
	}
	isFull := func() bool { return most > 0 && len(cs.open)-cs.spare >= most }
	for idle := range cs.idle {
		if !isFull() {
			break
		}
		cs.forgetLocked(idle)
		unwanted = append(unwanted, idle)
	}

	spare := isFull()
	if spare && cs.spare >= spareConnections {
		return append(unwanted, conn)
	}
	cs.open[conn] = spare
	if spare {
		cs.spare++
	}
	return unwanted
}

func (cs *connections) forgetLocked(conn net.Conn) {
	if cs.open[conn] {
		cs.spare--
	}
	delete(cs.open, conn)
	delete(cs.idle, conn)
}

// accepted returns the connection as the listener gave it, before any TLS.
func accepted(conn net.Conn) net.Conn {
	if secured, ok := conn.(*tls.Conn); ok {
		return secured.NetConn()
	}
	return conn
}

// track is an http.Server's ConnState.
func (cs *connections) track(conn net.Conn, state http.ConnState) {
	conn = accepted(conn)
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch state {
	case http.StateIdle:
		cs.idle[conn] = true
	case http.StateActive:
		delete(cs.idle, conn)
	case http.StateClosed, http.StateHijacked:
		cs.forgetLocked(conn)
	}
}

type spareKey struct{}

// mark is an http.Server's ConnContext. It marks the requests of a spare connection.
func (cs *connections) mark(ctx context.Context, conn net.Conn) context.Context {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.open[accepted(conn)] {
		return context.WithValue(ctx, spareKey{}, true)
	}
	return ctx
}

func isOnSpareConnection(r *http.Request) bool { return r.Context().Value(spareKey{}) != nil }
