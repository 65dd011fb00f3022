package gateway

import (
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

// lastEventGrace is how long a client has to read a stream's error event before the reply is aborted.
// Browsers and Node's fetch throw away what they have received but not yet handed over when a body breaks.
const lastEventGrace = 250 * time.Millisecond

// awaitLastEvent gives the client time to read what has been flushed. One that understands an error event
// hangs up, which ends the wait.
func awaitLastEvent(r *http.Request) {
	select {
	case <-r.Context().Done():
	case <-time.After(lastEventGrace):
	}
}

// abort ends a reply short, so that no client can take it for whole. It does not return.
func abort(w *deadlineWriter, r *http.Request) {
	if !r.ProtoAtLeast(1, 1) {
		resetConnection(w)
	}
	panic(http.ErrAbortHandler)
}

// resetConnection is for HTTP/1.0, which nginx speaks by default. There a body of unknown length ends well
// when its connection closes, so only a reset tells of a failure.
func resetConnection(w *deadlineWriter) {
	conn, _, err := w.control.Hijack()
	if err != nil {
		return
	}
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // It fails only if the connection is broken already.
	}
	conn.Close()
}
