package gateway

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/host"
)

// authorize checks who is calling. It returns the request to give the engine, under ctx, and the client's name,
// which is empty if no clients are configured. If the caller is refused, authorize writes the answer
// and returns a nil request.
func (s *settings) authorize(ctx context.Context, w http.ResponseWriter, r *http.Request) (out *http.Request, client string) {
	if s.keysUnguarded && s.isForeign(r) {
		refuseForeign(w, r)
		return nil, ""
	}

	query := r.URL.RawQuery
	if len(s.Clients) > 0 {
		var known bool
		client, known = s.clientByKey[config.DigestOf(host.CallerKey(r))]
		if !known {
			refuse(w, r, http.StatusUnauthorized, errcode.WrongKey,
				"the API key is missing, or is not that of a client of this gateway")
			return nil, ""
		}
		// A client's key is for the gateway alone, and must not reach a provider.
		host.DropKeys(r.Header)
		query = host.DropQueryKey(query)
		ctx = weir.WithClient(ctx, client)
	}

	out = r.WithContext(ctx)
	// With no host in its URL, a request can reach only the providers that are configured.
	out.URL = &url.URL{Path: r.URL.Path, RawQuery: query}
	// A client that closes its own connection is no reason to close the one to the provider.
	out.Close = false
	return out, client
}

// adminOnly guards what only the operator may see. If an admin key is configured, it is required.
// Without one, the pages are open only on a gateway for one user: on loopback, and with no clients.
func (g *Gateway) adminOnly(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := g.settings.Load()
		lock, locked := s.lockAgainst(r)
		if locked {
			refuseAdmin(w, r, lock)
			return
		}
		next(newDeadlineWriter(w, r), r)
	})
}

// lockAgainst returns what keeps r from the operator's pages, if anything does.
func (s *settings) lockAgainst(r *http.Request) (lock dashboard.Lock, locked bool) {
	hasKey := s.AdminKey != ""
	shared := len(s.Clients) > 0 || !s.onLoopback
	offered := offeredAdminKey(r)
	switch {
	case hasKey && offered == "":
		return dashboard.KeyMissing, true
	case hasKey && config.DigestOf(offered) != config.DigestOf(s.AdminKey):
		return dashboard.KeyWrong, true
	case !hasKey && shared:
		return dashboard.KeyUnset, true
	case !hasKey && s.isForeign(r):
		return dashboard.HostForeign, true
	}
	return "", false
}

// refuseAdmin tells a browser of a lock with a page, and a program with an error in JSON.
func refuseAdmin(w http.ResponseWriter, r *http.Request, lock dashboard.Lock) {
	status := http.StatusForbidden
	if lock == dashboard.KeyMissing || lock == dashboard.KeyWrong {
		status = http.StatusUnauthorized
		// A browser would meet a challenge with its own dialog, each time that the open page polls.
		if fromPage := r.Header.Get("X-Requested-With") == "weir-dashboard"; !fromPage {
			w.Header().Set("WWW-Authenticate", `Basic realm="Weir: any user, and admin_key as the password"`)
		}
	}

	// A browser puts HTML first when it opens a page. So does Java's HTTP client, which does not call itself Mozilla.
	opensPage := strings.HasPrefix(r.Header.Get("Accept"), "text/html") && strings.HasPrefix(r.UserAgent(), "Mozilla/")
	switch {
	case opensPage:
		dashboard.ServeLocked(w, status, lock)
	case lock == dashboard.HostForeign:
		refuseForeign(w, r)
	case lock == dashboard.KeyUnset:
		refuse(w, r, status, errcode.Forbidden, "with clients, or off loopback, this needs admin_key, and none is configured")
	default:
		refuse(w, r, status, errcode.WrongKey, "this needs admin_key, as a bearer token or a password")
	}
}

// offeredAdminKey returns the key that r carries. A program sends it as a bearer token, and a browser
// as the password of any user.
func offeredAdminKey(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	return strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
}

// isForeign reports whether a web page from another site could have sent r. Where no key is asked for,
// this is what keeps a page in the operator's browser from using the gateway.
func (s *settings) isForeign(r *http.Request) bool {
	return !s.allowsHost(r) || !s.allowsOrigin(r)
}

func refuseForeign(w http.ResponseWriter, r *http.Request) {
	refuse(w, r, http.StatusForbidden, errcode.Forbidden,
		"the request's Host or Origin is foreign; name it in allowed_hosts")
}

// allowsHost guards against DNS rebinding, in which a page points its own name at this machine. That
// takes a name, so a gateway that is open to its network can safely accept any IP address.
func (s *settings) allowsHost(r *http.Request) bool {
	host := hostname(r.Host)
	if s.isTrusted(host) || slices.Contains(s.AllowedHosts, "*") {
		return true
	}
	_, err := netip.ParseAddr(host)
	isIP := err == nil
	return isIP && s.AllowAnonymous
}

// allowsOrigin guards against cross-site requests. Programs other than browsers send no Origin.
func (s *settings) allowsOrigin(r *http.Request) bool {
	origin, sent := r.Header["Origin"]
	if !sent {
		return true
	}
	_, pageHost, _ := strings.Cut(origin[0], "://")
	return pageHost == r.Host || s.isTrusted(hostname(pageHost))
}

// isTrusted reports whether host is this machine, or is named in allowed_hosts.
func (s *settings) isTrusted(host string) bool { return isLoopback(host) || s.isNamed(host) }

// isNamed reports whether host is named in allowed_hosts.
func (s *settings) isNamed(host string) bool {
	return slices.ContainsFunc(s.AllowedHosts, func(allowed string) bool {
		return strings.EqualFold(hostname(allowed), host)
	})
}

func isLoopback(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback()
	}
	return strings.EqualFold(host, "localhost")
}

// hostname strips the port, if there is one, and the brackets of an IPv6 address.
func hostname(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }
