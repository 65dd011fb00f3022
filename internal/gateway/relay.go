package gateway

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/weir/weir"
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
		refuse(w, r, http.StatusServiceUnavailable, "shutting_down", "this gateway is shutting down")
		return
	}
	out, client := s.authorize(w, r)
	if out == nil {
		return
	}
	// If the only model is the wildcard, there are no names to list, and the provider is asked instead.
	if asksForModels(r) && len(s.modelNames) > 0 {
		listModels(w, r, s.modelsFor(client))
		return
	}

	out.Body = body
	dropHopByHop(out.Header)
	if g.tracing != nil {
		out = g.tracing.join(out)
	}
	g.forward(w, out, s)
}

// forward hands a request to the engine, and its reply back to the client.
func (g *Gateway) forward(w *deadlineWriter, out *http.Request, s *settings) {
	var heart *heartbeat
	if s.Heartbeat > 0 {
		heart = newHeartbeat(w, out, s.Heartbeat)
	}
	if heart != nil {
		out = out.WithContext(hooks.With(out.Context(), heart))
		defer heart.stop()
	}

	resp, err := g.engine.RoundTrip(out)
	if err != nil {
		// The engine gives its failures as replies. An error means that the client has left or that the
		// server is closing, so there is nobody to answer.
		panic(http.ErrAbortHandler)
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
	// A broken stream has ended with an error event, which an abort could keep from the client.
	// Any other broken body has only the abort to keep it from looking whole.
	if _, endedWithEvent := errors.AsType[*weir.StreamError](err); !endedWithEvent {
		panic(http.ErrAbortHandler)
	}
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
	dropHopByHop(resp.Header)
	// These speak of the provider's host, and a client would take them to be about this one.
	delete(resp.Header, "Set-Cookie")
	delete(resp.Header, "Alt-Svc")
	delete(resp.Header, "Strict-Transport-Security")
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
}

// dropHopByHop removes the headers that concern one connection only (RFC 9110, section 7.6.1).
func dropHopByHop(h http.Header) {
	for _, names := range h["Connection"] {
		for name := range strings.SplitSeq(names, ",") {
			h.Del(textproto.TrimString(name))
		}
	}
	for _, name := range [...]string{
		"Connection", "Expect", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
		"Te", "Trailer", "Transfer-Encoding", "Upgrade",
	} {
		delete(h, name)
	}
}
