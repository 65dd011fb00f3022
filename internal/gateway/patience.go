package gateway

import (
	"io"
	"net/http"
	"time"
)

// How long a client may hold the gateway up.
const (
	headerTimeout = 30 * time.Second
	idleTimeout   = 2 * time.Minute // between requests
	bodyGrace     = 30 * time.Second
	slowestBody   = 16 << 10    // bytes a second, after the grace
	writeTimeout  = time.Minute // for each writeChunk of a reply; it may come up to twice as late
	writeChunk    = 256 << 10
)

// patientWriter gives up on a client that has stopped reading.
type patientWriter struct {
	http.ResponseWriter
	control http.ResponseController
	flushes bool // each write is sent at once
	// Under HTTP/2 a deadline ends the reply even if nothing is being written, so it cannot be left set.
	clears bool
	renew  time.Time

	body patientBody
}

func newPatientWriter(w http.ResponseWriter, r *http.Request) *patientWriter {
	return &patientWriter{ResponseWriter: w, control: *http.NewResponseController(w), clears: r.ProtoMajor > 1}
}

func (w *patientWriter) Write(p []byte) (total int, err error) {
	for first := true; err == nil && (first || len(p) > 0); first = false {
		if now := time.Now(); w.clears || now.After(w.renew) {
			w.renew = now.Add(writeTimeout)
			_ = w.control.SetWriteDeadline(w.renew.Add(writeTimeout)) // only a test's recorder has none
		}
		var n int
		n, err = w.ResponseWriter.Write(p[:min(len(p), writeChunk)])
		total, p = total+n, p[n:]
	}
	if w.flushes && err == nil {
		if err = w.control.Flush(); w.clears {
			_ = w.control.SetWriteDeadline(time.Time{})
		}
	}
	return total, err
}

// watchBody returns r's body, which now fails if it comes too slowly.
func (w *patientWriter) watchBody(r *http.Request) io.ReadCloser {
	if r.ContentLength == 0 {
		return http.NoBody // which under HTTP/2 it is not
	}
	w.body = patientBody{ReadCloser: r.Body, control: &w.control, due: time.Now().Add(bodyGrace)}
	_ = w.control.SetReadDeadline(w.body.due)
	return &w.body
}

type patientBody struct {
	io.ReadCloser
	control *http.ResponseController
	due     time.Time
	unpaid  int // bytes that have not yet put off the deadline
}

// Read leaves the deadline alone at the end of the body, where net/http lifts it.
func (b *patientBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if b.unpaid += n; err == nil && b.unpaid >= 10*slowestBody {
		b.due, b.unpaid = b.due.Add(time.Duration(b.unpaid)*time.Second/slowestBody), 0
		_ = b.control.SetReadDeadline(b.due)
	}
	return n, err
}
