package gateway

import (
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire"
)

// ServeHTTP serves the providers' APIs, the probes and the operator's pages.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) { g.handler.ServeHTTP(w, r) }

// apiPrefixes begin the paths of the providers' APIs.
var apiPrefixes = []string{"/v1/", "/v1beta/", "/openai/"}

func (g *Gateway) routes() http.Handler {
	serveCall := g.withCORS(g.serveCall)
	mux := http.NewServeMux()
	for _, prefix := range apiPrefixes {
		mux.HandleFunc(prefix, serveCall)
	}

	// The probes are open to all, because an orchestrator has no key.
	mux.HandleFunc("GET /healthz", serveHealth)
	mux.HandleFunc("GET /readyz", g.serveReady)

	mux.Handle("GET /status", g.adminOnly(g.serveStatus))
	mux.Handle("GET /usage", g.adminOnly(g.serveUsage))
	mux.Handle("GET /calls", g.adminOnly(g.serveCalls))
	mux.Handle("GET /metrics", g.adminOnly(g.metricsHandler().ServeHTTP))
	mux.Handle("GET /live", g.adminOnly(g.serveLive))
	// A browser that remembers the admin key would also send it with another site's form.
	mux.Handle("POST /switch", http.NewCrossOriginProtection().Handler(g.adminOnly(g.serveSwitch)))
	for _, pattern := range dashboard.Patterns() {
		mux.Handle(pattern, g.adminOnly(dashboard.Page().ServeHTTP))
	}

	mux.HandleFunc("/", g.withCORS(g.serveNotFound))

	// The mux would give a plain call to serveCall too, but takes 3% of the call's CPU to find that out.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isPlainCall(r.URL) {
			serveCall(w, r)
		} else {
			mux.ServeHTTP(w, r)
		}
	})
}

// isPlainCall reports whether a URL is in a provider's API, and has nothing in its path to clean or unescape.
func isPlainCall(u *url.URL) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(u.Path, prefix) }
	return slices.ContainsFunc(apiPrefixes, begins) && u.RawPath == "" && path.Clean(u.Path) == u.Path
}

func serveHealth(w http.ResponseWriter, _ *http.Request) {
	writeJSON(w, http.StatusOK, "ok")
}

func (g *Gateway) serveReady(w http.ResponseWriter, _ *http.Request) {
	if g.draining.Load() {
		writeJSON(w, http.StatusServiceUnavailable, "draining")
		return
	}
	writeJSON(w, http.StatusOK, "ok")
}

func (g *Gateway) serveNotFound(w http.ResponseWriter, r *http.Request) {
	refuse(w, r, http.StatusNotFound, errcode.NoPath,
		"nothing is served at this path; an OpenAI client's base URL should end in /v1")
	g.noteRefusal(w, r, "")
}

// refuse answers with an error in the caller's format.
func refuse(w http.ResponseWriter, r *http.Request, status int, code, message string) {
	body := wire.Identify(r).ErrorBody(status, code, "weir: "+message)
	w.Header().Set("X-Weir-Reason", code)
	writeJSON(w, status, json.RawMessage(body))
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v) // It fails only if the client has left.
}
