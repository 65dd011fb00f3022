package gateway

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"github.com/weir/weir"
)

// relay hands requests to the engine and its replies back.
type relay struct{ engine http.RoundTripper }

func (h relay) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// With no host in its URL, a request can reach only what is configured.
	out := *r
	out.URL, out.Close = &url.URL{Path: r.URL.Path, RawQuery: r.URL.RawQuery}, false
	dropHopByHop(out.Header)
	resp, err := h.engine.RoundTrip(&out)
	if err != nil {
		panic(http.ErrAbortHandler) // the client has left, or the server is closing
	}
	defer resp.Body.Close()

	dropHopByHop(resp.Header)
	// These speak of the provider's host, and a client would take them to be about this one.
	delete(resp.Header, "Set-Cookie")
	delete(resp.Header, "Alt-Svc")
	delete(resp.Header, "Strict-Transport-Security")
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)

	var to io.Writer = w
	if resp.ContentLength < 0 {
		to = flusher{w, http.NewResponseController(w)}
	}
	_, err = io.Copy(to, resp.Body)
	// A broken stream has ended with an error event, which an abort could keep from the client.
	// Any other broken body has only the abort to keep it from looking whole.
	if _, told := errors.AsType[*weir.StreamError](err); err != nil && !told {
		panic(http.ErrAbortHandler)
	}
}

// flusher sends each write on at once.
type flusher struct {
	w       io.Writer
	control *http.ResponseController
}

func (f flusher) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	if err != nil {
		return n, err
	}
	return n, f.control.Flush()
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
