package gateway

import (
	"net/http"
	"strings"

	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire/headers"
)

const (
	// exposedHeaders are those that a page may read: all. The names are for browsers that know no wildcard.
	exposedHeaders = "*, Retry-After, Retry-After-Ms, X-Should-Retry, X-Weir-Attempts, X-Weir-Cost, X-Weir-Dropped, " +
		"X-Weir-Model, X-Weir-Reason, X-Weir-Request-Id, X-Weir-Waited-Ms"

	// preflightSeconds is how long a browser may remember the answer to a preflight.
	preflightSeconds = "600"
)

// withCORS lets web pages whose origin is in allowed_hosts call next and read its replies, errors included.
// Preflights are answered here: they carry no key, and a provider cannot speak for the gateway.
func (g *Gateway) withCORS(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s := g.settings.Load()
		origin := headers.First(r.Header, "Origin")
		allowed := s.sharesWith(origin)
		if len(s.AllowedHosts) > 0 {
			w.Header().Set("Vary", "Origin")
		}
		if allowed {
			w.Header().Set("Access-Control-Allow-Origin", origin)
			w.Header().Set("Access-Control-Expose-Headers", exposedHeaders)
		}

		switch {
		case !isPreflight(r):
			next(w, r)
		case allowed:
			grantPreflight(w, r)
		default:
			refuse(w, r, http.StatusForbidden, errcode.Forbidden, "the request's Origin is not named in allowed_hosts")
		}
	}
}

// sharesWith reports whether pages from an origin may read replies. Its host must be named, even if it is
// this machine: neither loopback nor "*" should open the providers' keys to every page that runs there.
func (s *settings) sharesWith(origin string) bool {
	_, pageHost, hasHost := strings.Cut(origin, "://")
	return hasHost && s.isNamed(hostname(pageHost))
}

func isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != ""
}

// grantPreflight allows whatever a preflight asks for. The call that follows is checked like any other.
func grantPreflight(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h["Access-Control-Allow-Methods"] = r.Header["Access-Control-Request-Method"]
	h["Access-Control-Allow-Headers"] = r.Header["Access-Control-Request-Headers"]
	h["Access-Control-Allow-Private-Network"] = r.Header["Access-Control-Request-Private-Network"]
	h.Set("Access-Control-Max-Age", preflightSeconds)
	w.WriteHeader(http.StatusNoContent)
}
