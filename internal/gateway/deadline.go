package gateway

import (
	"io"
	"net/http"
	"time"
)

// These bound how long a slow client can hold a connection, and a model's slot with it. None of them
// bounds a whole call, because a provider may rightly take many minutes.
const (
	idleTimeout = 2 * time.Minute // between requests on one connection

	// A request is given readGrace, and one more second for each minBodyRate bytes of its body that arrive.
	// The time is granted after each bodyChunk, to spare a call to the connection on every read.
	readGrace   = 30 * time.Second
	minBodyRate = 16 << 10
	bodyChunk   = 10 * minBodyRate

	// A client is given at least writeTimeout, and at most twice that, to read each writeChunk bytes
	// of a reply.
	writeTimeout = time.Minute
	writeChunk   = 256 << 10
)

// deadlineWriter is a ResponseWriter whose writes fail once the client has stopped reading. It moves
// the connection's write deadline along as the reply is written, so time spent waiting for the provider
// never counts against the client. It is not safe for concurrent use.
//
// Errors from setting a deadline are ignored: either the connection is broken, which the next read or
// write reports, or the writer has no deadlines, as with a test's recorder.
type deadlineWriter struct {
	http.ResponseWriter
	control http.ResponseController

	autoFlush bool      // each write is sent at once, as a stream needs
	renewAt   time.Time // when the deadline will be only writeTimeout away

	// Under HTTP/2 a deadline ends the reply even if nothing is being written. There it is set for each
	// write, and lifted while a stream is silent.
	http2 bool
}

func newDeadlineWriter(w http.ResponseWriter, r *http.Request) *deadlineWriter {
	return &deadlineWriter{
		ResponseWriter: w,
		control:        *http.NewResponseController(w),
		http2:          r.ProtoMajor > 1,
	}
}

// Write sends p in chunks, so that a large reply to a slow but steady client is not cut off.
func (w *deadlineWriter) Write(p []byte) (int, error) {
	written := 0
	for {
		w.extendDeadline()
		end := min(written+writeChunk, len(p))
		n, err := w.ResponseWriter.Write(p[written:end])
		written += n
		if err != nil {
			return written, err
		}
		if written == len(p) {
			break
		}
	}
	if w.autoFlush {
		return written, w.flush()
	}
	return written, nil
}

// extendDeadline sees that the deadline is at least writeTimeout away. It sets one twice as far off,
// so that most of a stream's many small writes need not touch it.
func (w *deadlineWriter) extendDeadline() {
	if w.http2 || time.Until(w.renewAt) < 0 {
		now := time.Now()
		w.renewAt = now.Add(writeTimeout)
		_ = w.control.SetWriteDeadline(now.Add(2 * writeTimeout))
	}
}

func (w *deadlineWriter) flush() error {
	err := w.control.Flush()
	if w.http2 {
		_ = w.control.SetWriteDeadline(time.Time{})
	}
	return err
}

// timedBody returns r's body, wrapped so that reading fails if it arrives too slowly.
func (w *deadlineWriter) timedBody(r *http.Request) io.ReadCloser {
	if r.ContentLength == 0 {
		// The engine knows an empty body by this value, which the HTTP/2 server does not use.
		return http.NoBody
	}
	if earnsNoTime := 0 < r.ContentLength && r.ContentLength < bodyChunk; earnsNoTime {
		return r.Body // The server's own ReadTimeout is its deadline.
	}
	return &deadlineBody{ReadCloser: r.Body, control: &w.control, deadline: time.Now().Add(readGrace)}
}

// deadlineBody is a request's body that must keep up an average of minBodyRate. The bytes that arrive
// push the connection's read deadline back, so a large upload has time and a trickle does not.
type deadlineBody struct {
	io.ReadCloser
	control    *http.ResponseController
	deadline   time.Time
	uncredited int // bytes read since the deadline last moved
}

func (b *deadlineBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		// At the end of the body net/http lifts the deadline. Setting it again would end a long call.
		return n, err
	}
	b.uncredited += n
	if b.uncredited >= bodyChunk {
		earned := time.Duration(b.uncredited) * time.Second / minBodyRate
		b.deadline = b.deadline.Add(earned)
		b.uncredited = 0
		_ = b.control.SetReadDeadline(b.deadline)
	}
	return n, nil
}
