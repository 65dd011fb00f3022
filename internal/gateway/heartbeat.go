package gateway

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/sdk"
)

// ping is a comment in an event stream. It has no blank line after it, because older versions of
// openai-go would take that for an empty event.
const ping = ": ping\n"

// errFailedAfterPing means that a call failed after a ping had sent the status 200, and that the client has
// been told by an error event.
var errFailedAfterPing = errors.New("the call failed after its first ping")

// heartbeat keeps a silent stream alive behind a load balancer, by writing a ping whenever nothing else
// has been written for an interval. The pings begin while the engine is still queueing or retrying, so
// the first may have to send a status of 200 before the outcome is known. After that, a failure can be
// told only as an error event in the stream.
//
// Only the engine reads the request, and so only it knows whether a stream is asked for. It says so through
// the call's hooks, which a heartbeat implements.
type heartbeat struct {
	endpoint      format.Endpoint
	requestHeader http.Header
	interval      time.Duration

	// mu guards the rest. It is held for each write, which keeps a ping from landing inside an event.
	mu       sync.Mutex
	w        *deadlineWriter
	timer    *time.Timer // nil unless a stream was asked for
	headSent bool        // the status and headers have been written
	stopped  bool        // no more pings may be written
}

// newHeartbeat returns nil for no interval, or if r cannot ask for a stream, or only in a format whose SDKs fail on comments.
func newHeartbeat(w *deadlineWriter, r *http.Request, interval time.Duration) *heartbeat {
	if interval <= 0 {
		return nil
	}
	endpoint := wire.Identify(r)
	if !endpoint.HasOutput() || !endpoint.TakesComments() {
		return nil
	}
	return &heartbeat{
		endpoint:      endpoint,
		requestHeader: r.Header,
		interval:      interval,
		w:             w,
	}
}

// StreamAsked starts the pings. The engine calls it on the handler's goroutine.
func (h *heartbeat) StreamAsked() {
	// The pings will satisfy a client's timeout on each read, so it is no deadline for the call.
	sdk.DropReadTimeout(h.requestHeader, h.interval)

	h.mu.Lock()
	defer h.mu.Unlock()
	h.w.autoFlush = true
	h.timer = time.AfterFunc(h.interval, h.beat)
}

// started reports whether a stream was asked for. It needs no lock, because only the handler's
// goroutine sets the timer or asks. A nil heartbeat has not started.
func (h *heartbeat) started() bool { return h != nil && h.timer != nil }

// stop ends the pings, and waits for one that is being written.
func (h *heartbeat) stop() {
	if !h.started() {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
	h.timer.Stop()
}

// beat runs on the timer's goroutine.
func (h *heartbeat) beat() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		return
	}
	if !h.headSent {
		// Writing the ping sends this header, with a status of 200.
		h.w.Header().Set("Content-Type", "text/event-stream")
		forbidBuffering(h.w.Header())
		h.headSent = true
	}
	if _, err := io.WriteString(h.w, ping); err == nil {
		h.timer.Reset(h.interval)
	}
}

// Write sends p, which must be whole events, and puts off the next ping.
func (h *heartbeat) Write(p []byte) (int, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.timer.Reset(h.interval)
	return h.w.Write(p)
}

// relay writes the engine's reply to the client.
func (h *heartbeat) relay(resp *http.Response) error {
	isStream := resp.StatusCode == http.StatusOK && resp.ContentLength < 0

	h.mu.Lock()
	pinged := h.headSent
	if !pinged {
		writeHead(h.w, resp)
		h.headSent = true
	}
	h.stopped = !isStream // A ping would corrupt any other kind of body.
	h.mu.Unlock()

	if pinged && !isStream {
		if _, err := h.Write(h.asErrorEvent(resp)); err != nil {
			return err
		}
		return errFailedAfterPing
	}
	_, err := io.Copy(h, resp.Body)
	return err
}

// asErrorEvent turns a reply that is not a stream into the last event of one.
func (h *heartbeat) asErrorEvent(resp *http.Response) []byte {
	if resp.StatusCode == http.StatusOK {
		const message = "weir: the provider's answer was not a stream"
		return h.endpoint.ErrorEvent(http.StatusBadGateway, errcode.UpstreamFailed, message)
	}
	body, _ := io.ReadAll(resp.Body) // The engine holds an error's body in memory, so this cannot fail.
	return h.endpoint.FaultEvent(fault.Fault{Status: resp.StatusCode, Body: body})
}
