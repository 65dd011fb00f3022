package gateway

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/dialect"
)

// serveCall hands a request to the engine, and its reply back.
func (g *Gateway) serveCall(rw http.ResponseWriter, r *http.Request) {
	g.inFlight.Add(1)
	defer g.inFlight.Add(-1)
	s, w := g.settings.Load(), newPatientWriter(rw, r)
	body := w.watchBody(r)
	if g.closing.Load() {
		refuse(w, r, http.StatusServiceUnavailable, "shutting_down", "this gateway is shutting down")
		return
	}
	out, client := s.admit(w, r)
	if out == nil {
		return
	}
	// With only "*" there is nothing to list, and the provider is asked.
	if r.Method == http.MethodGet && len(s.models) > 0 && (r.URL.Path == "/v1/models" || r.URL.Path == "/v1beta/models") {
		listModels(w, dialect.Identify(r).API, s.modelsFor(client))
		return
	}
	out.Body = body
	dropHopByHop(out.Header)
	if g.tracing != nil {
		out = g.tracing.join(out)
	}

	var heart *heartbeat
	if s.Heartbeat > 0 {
		heart = attachHeartbeat(w, out, s.Heartbeat)
		defer heart.stop()
	}
	resp, err := g.engine.RoundTrip(out)
	if err != nil {
		panic(http.ErrAbortHandler) // the client has left, or the server is closing
	}
	defer resp.Body.Close()
	if heart.started() {
		err = heart.relay(resp)
	} else {
		writeHead(w, resp)
		w.flushes = resp.ContentLength < 0
		_, err = io.Copy(w, resp.Body)
	}
	// A broken stream has ended with an error event, which an abort could keep from the client.
	// Any other broken body has only the abort to keep it from looking whole.
	if _, told := errors.AsType[*weir.StreamError](err); err != nil && !told {
		panic(http.ErrAbortHandler)
	}
}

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
