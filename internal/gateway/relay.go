package gateway

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
)

// serveCall serves every request to a provider's API.
func (g *Gateway) serveCall(rw http.ResponseWriter, r *http.Request) {
	// The call is counted before refusing is read, so that a drain either waits for it or refuses it.
	g.inFlight.Add(1)
	defer g.inFlight.Add(-1)

	s := g.settings.Load()
	w := newDeadlineWriter(rw, r)
	body := w.timedBody(r)
	if g.refusing.Load() {
		refuseShuttingDown(w, r)
		g.noteRefusal(w, r, "")
		return
	}
	if hasLimit := s.MaxConnections > 0; hasLimit && isOnSpareConnection(r) {
		w.Header().Set("Connection", "close")
		w.Header().Set("Retry-After", "1")
		message := fmt.Sprintf("this gateway has its limit of %d connections (max_connections)", s.MaxConnections)
		refuse(w, r, http.StatusServiceUnavailable, errcode.Overloaded, message)
		g.noteRefusal(w, r, "")
		return
	}
	ctx := r.Context()
	heart := newHeartbeat(w, r, s.Heartbeat)
	if heart != nil {
		ctx = hooks.With(ctx, heart)
		defer heart.stop()
	}
	out, client := s.authorize(ctx, w, r)
	if out == nil {
		g.noteRefusal(w, r, "")
		return
	}
	// If all models are prefixes, there are no names to list, and the provider is asked instead.
	if asksForModels(r) && len(s.modelNames) > 0 {
		listModels(w, r, s.modelsFor(client))
		return
	}

	out.Body = body
	if !s.decompress(w, out) {
		g.noteRefusal(w, r, client)
		return
	}
	dropRequestHop(out.Header)
	if g.tracing != nil {
		out = g.tracing.join(out)
	}
	if name := retrievedModel(r, s, client); name != "" {
		g.describeModel(w, out, s, name)
		return
	}
	g.forward(w, out, heart)
}

// refuseShuttingDown tells a client to try again, by when a load balancer should have another gateway for it.
func refuseShuttingDown(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Retry-After", "1")
	refuse(w, r, http.StatusServiceUnavailable, errcode.ShuttingDown, errShuttingDown.Error())
}

// forward hands a request to the engine, and its reply back to the client. heart may be nil.
func (g *Gateway) forward(w *deadlineWriter, out *http.Request, heart *heartbeat) {
	resp, err := g.engine.RoundTrip(out)
	if err != nil {
		// The engine gives its failures as replies. An error means that the client has left, or that the
		// server is closing.
		heart.stop()
		if !errors.Is(context.Cause(out.Context()), errShuttingDown) || heart.started() {
			panic(http.ErrAbortHandler)
		}
		refuseShuttingDown(w, out)
		return
	}
	defer resp.Body.Close()

	if heart.started() {
		err = heart.relay(resp)
	} else {
		err = relay(w, resp)
	}
	if err == nil {
		return
	}
	heart.stop()
	_, streamBroke := errors.AsType[*weir.StreamError](err)
	endedWithEvent := streamBroke || errors.Is(err, errFailedAfterPing)
	if endedWithEvent {
		awaitLastEvent(out)
	}
	// Not every client knows the error event, and any other broken body has none.
	abort(w, out)
}

// relay writes the engine's reply to the client. One of unknown length is sent as it comes.
func relay(w *deadlineWriter, resp *http.Response) error {
	writeHead(w, resp)
	w.autoFlush = resp.ContentLength < 0
	_, err := io.Copy(w, resp.Body)
	return err
}

// writeHead writes resp's status, and those of its headers that are meant for the client.
func writeHead(w http.ResponseWriter, resp *http.Response) {
	dropReplyHop(resp.Header)
	h := w.Header()
	if vary, ok := h["Vary"]; ok {
		resp.Header["Vary"] = append(vary, resp.Header["Vary"]...)
	}
	maps.Copy(h, resp.Header)
	if resp.ContentLength < 0 {
		forbidBuffering(h)
	}
	w.WriteHeader(resp.StatusCode)
}

// forbidBuffering tells nginx to send a reply on as it comes. By default it waits until a buffer is full.
func forbidBuffering(h http.Header) { h.Set("X-Accel-Buffering", "no") }
