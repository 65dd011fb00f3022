package gateway

import (
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/dialect"
)

// settings are one version of the file, in the form that requests use. They do not change.
type settings struct {
	config.File
	// Keys are compared by their digests, so the time that it takes says nothing about them.
	clientOf    map[[sha256.Size]byte]string
	models      []string
	loopback    bool
	spendable   bool             // anyone who reaches the gateway can spend its providers' keys
	certificate *tls.Certificate // nil without TLS
}

func newSettings(f config.File) (*settings, error) {
	addr, err := net.ResolveTCPAddr("tcp", f.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen: %w", err)
	}
	s := &settings{File: f, clientOf: map[[sha256.Size]byte]string{}, loopback: addr.IP.IsLoopback(), spendable: f.HoldsKeys() && len(f.Clients) == 0}
	if s.spendable && !s.loopback && !f.AllowAnonymous {
		return nil, fmt.Errorf("listen: %s is not a loopback address, and whoever reached it could spend the providers' keys; add clients, or set allow_anonymous", f.Listen)
	}
	for name, k := range f.Clients {
		s.clientOf[sha256.Sum256([]byte(k.Key))] = name
	}
	s.models = slices.AppendSeq(slices.Collect(maps.Keys(f.Models)), maps.Keys(f.Routes))
	slices.Sort(s.models)
	s.models = slices.DeleteFunc(slices.Compact(s.models), func(name string) bool { return name == "*" })
	s.certificate, err = f.TLS.Load()
	return s, err
}

// admit checks who is calling, and returns the request for the engine. It answers if there is none.
func (s *settings) admit(w http.ResponseWriter, r *http.Request) (_ *http.Request, client string) {
	if s.spendable && !s.fromHere(w, r) {
		return nil, ""
	}
	// With no host in its URL, a request can reach only what is configured.
	ctx, target := r.Context(), &url.URL{Path: r.URL.Path, RawQuery: r.URL.RawQuery}
	if len(s.clientOf) > 0 {
		var known bool
		if client, known = s.clientOf[sha256.Sum256([]byte(dialect.CallerKey(r)))]; !known {
			refuse(w, r, http.StatusUnauthorized, "invalid_api_key", "the API key is missing, or is not that of a client of this gateway")
			return nil, ""
		}
		dialect.DropKeys(r.Header)
		ctx, target.RawQuery = weir.WithClient(ctx, client), dialect.DropQueryKey(target.RawQuery)
	}
	out := r.WithContext(ctx)
	out.URL, out.Close = target, false
	return out, client
}

// modelsFor returns the names that a client may ask for.
func (s *settings) modelsFor(client string) []string {
	allowed := s.Clients[client].Routes
	return slices.DeleteFunc(slices.Clone(s.models), func(name string) bool { return len(allowed) > 0 && !slices.Contains(allowed, name) })
}

// fromHere refuses what a foreign web page could have sent: a request with its Origin or, once it has
// pointed its own name at this machine, with its Host.
func (s *settings) fromHere(w http.ResponseWriter, r *http.Request) bool {
	host := hostname(r.Host)
	_, notIP := netip.ParseAddr(host)
	ours := s.knows(host) || s.AllowAnonymous && notIP == nil || slices.Contains(s.AllowedHosts, "*")
	if origin, sent := r.Header["Origin"]; sent {
		_, page, _ := strings.Cut(origin[0], "://")
		ours = ours && (page == r.Host || s.knows(hostname(page)))
	}
	if !ours {
		refuse(w, r, http.StatusForbidden, "forbidden", "the request's Host or Origin is foreign; name it in allowed_hosts")
	}
	return ours
}

func (s *settings) knows(host string) bool {
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost") {
		return true
	}
	return slices.ContainsFunc(s.AllowedHosts, func(allowed string) bool { return strings.EqualFold(hostname(allowed), host) })
}

func hostname(hostPort string) string { return (&url.URL{Host: hostPort}).Hostname() }

// admin guards what only the operator may see. A browser sends the key as the password of any user.
func (g *Gateway) admin(next http.HandlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s := g.settings.Load()
		_, key, basic := r.BasicAuth()
		if !basic {
			key = strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		}
		switch {
		case s.AdminKey != "" && sha256.Sum256([]byte(key)) != sha256.Sum256([]byte(s.AdminKey)):
			w.Header().Set("WWW-Authenticate", `Basic realm="Weir: any user, and admin_key as the password"`)
			refuse(w, r, http.StatusUnauthorized, "invalid_api_key", "this needs admin_key, as a bearer token or a password")
		case s.AdminKey == "" && (len(s.Clients) > 0 || !s.loopback):
			refuse(w, r, http.StatusForbidden, "forbidden", "with clients, or off loopback, this needs admin_key, and none is configured")
		case s.AdminKey != "" || s.fromHere(w, r):
			next(newPatientWriter(w, r), r)
		}
	})
}
