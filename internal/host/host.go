// Package host says where a request goes and how it is authorised. It is asked afresh for each
// attempt, and knows nothing of what the body says.
package host

import (
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"

	"github.com/weir/weir/internal/credential"
	"github.com/weir/weir/internal/redact"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/named"
	"github.com/weir/weir/internal/wire/openai"
	"github.com/weir/weir/internal/wire/vendors"
)

// ownHeaderPrefix begins the names of the headers that are addressed to Weir, and end here.
const ownHeaderPrefix = "X-Weir-"

// Settings describe a configured server. They have been validated, and have their defaults.
type Settings struct {
	API       format.API
	BaseURL   string
	Cloud     string // empty for a plain server
	Region    string
	Project   string
	Vendor    string
	Key       string // empty to pass on the caller's
	KeyHeader string // empty for the one that the format and the vendor expect
	Headers   map[string]string
	// Passthrough lists the paths, other than those of model calls, that may be reached on Key.
	Passthrough []string
}

// Host is a server and the credentials for it. It does not change once it is in use. The zero Host is
// direct: it leaves each request its own URL and its own key.
type Host struct {
	settings Settings
	base     *url.URL // nil if the host is direct
	name     string
	envelope envelope
	vendor   *vendors.Vendor
	header   http.Header // set on every request
	secrets  redact.Secrets
	keeper   credential.Keeper // nil unless the credentials change
}

// New returns the host of a configured server, or the direct one if s has no BaseURL.
func New(s Settings) *Host {
	if s.BaseURL == "" {
		return new(Host)
	}
	h := &Host{
		settings: s,
		base:     parse(s.BaseURL),
		vendor:   vendors.Named(s.Vendor),
		header:   http.Header{},
		secrets:  redact.SecretsOf(s.Key, s.Headers),
	}
	for name, value := range s.Headers {
		h.header.Set(name, value)
	}
	h.placeOnCloud()
	h.name = h.base.Host
	if s.Cloud != "" {
		h.name = path.Join(h.name, s.Region, ProjectIn(h.base.Path))
	}
	return h
}

// parse returns a base URL, which has been validated, without a slash at the end of its path.
func parse(baseURL string) *url.URL {
	base, _ := url.Parse(baseURL)
	base.Path = strings.TrimRight(base.Path, "/")
	return base
}

// recognize tells from a base URL which API and vendor a server has by default. stated is the API that
// the configuration gives it, if any.
func recognize(baseURL string, stated format.API) (api format.API, vendor string) {
	base := parse(baseURL)
	vendor = vendors.For(base.Host, stated).Name
	native := vendors.Of(base.Host).API
	if native == "" || strings.HasSuffix(base.Path, compatiblePath) {
		return openai.API, vendor
	}
	return native, vendor
}

// Direct reports whether each request goes to its own URL.
func (h *Host) Direct() bool { return h.base == nil }

// Name tells a configured server from those with other quotas: by its name and port and, on a cloud, its
// region and project. It is "" for the direct host.
func (h *Host) Name() string { return h.name }

// Vendor returns whose habits the server has. The direct host tells that from the name of the server
// that a request is addressed to, and the request's format.
func (h *Host) Vendor(name string, api format.API) *vendors.Vendor {
	if h.Direct() {
		return vendors.For(name, api)
	}
	return h.vendor
}

// Secrets returns the credentials that must not come back in a reply.
func (h *Host) Secrets() redact.Secrets { return h.secrets }

// Call is what a host needs to know of one attempt.
type Call struct {
	// Endpoint is that of the request as it is sent, which may not be the caller's.
	Endpoint *format.Endpoint
	// Model is the server's name for the model. With the direct host, empty keeps the URL's.
	Model string
	// Stream says that the answer is asked for as a stream.
	Stream bool
	// Named is where a request that is not a model call names the model, or nil if it does not.
	Named *named.Request
	// CallerKey says that the caller's key is meant for this host, and is sent on.
	CallerKey bool
	// Translated says that the caller wrote another format, so its key is not where the server looks.
	Translated bool
}

// Prepare addresses and authorises out, a shallow copy of the caller's request. It gives out a header
// and, if need be, a URL of its own, so the caller's stay as they are.
func (h *Host) Prepare(out *http.Request, c Call) {
	key := h.settings.Key
	if c.CallerKey && c.Translated {
		key = CallerKey(out)
	}
	keepsKeys := h.Direct() || c.CallerKey && key == ""
	out.Header = h.forwardedHeader(out.Header, keepsKeys)
	out.RequestURI = ""
	if c.Named != nil {
		out.URL = c.Named.RenameURL(out.URL, c.Model)
	}
	if h.Direct() {
		out.URL = c.Endpoint.Rename(out.URL, c.Model)
		return
	}
	if c.Translated {
		dropForeignHeaders(out.Header, c.Endpoint.API)
	}
	h.authorize(out.Header, c.Endpoint, key)
	h.locate(out, c)
}

// forwardedHeader returns a copy of the caller's header, without what is addressed to Weir. Unless keepsKeys
// is set, it also lacks what DropKeys would remove.
func (h *Host) forwardedHeader(caller http.Header, keepsKeys bool) http.Header {
	header := make(http.Header, len(caller)+len(h.header)+1)
	for name, values := range caller {
		// A signature may cover Weir's own headers, and would not hold without them.
		endsHere := strings.HasPrefix(name, ownHeaderPrefix) && (!h.Direct() || !Signed(caller))
		if !endsHere && (keepsKeys || !goesWithKey(name)) {
			header[name] = values
		}
	}
	return header
}

// apiHeaders gives the start of the names of each API's own headers.
var apiHeaders = map[format.API]string{openai.API: "Openai-", messages.API: "Anthropic-", gemini.API: "X-Goog-Api-Client"}

// dropForeignHeaders takes out the headers of every API but the one that the request has been translated to.
func dropForeignHeaders(header http.Header, to format.API) {
	for api, prefix := range apiHeaders {
		maps.DeleteFunc(header, func(name string, _ []string) bool { return api != to && strings.HasPrefix(name, prefix) })
	}
}

// authorize adds the configured headers, those that the API requires, and a key unless that is empty.
func (h *Host) authorize(header http.Header, e *format.Endpoint, key string) {
	maps.Copy(header, h.header)
	e.CompleteHeader(header)
	if key != "" {
		h.setKey(header, e, key)
	}
}

// locate points out at the call's path below the base URL.
func (h *Host) locate(out *http.Request, c Call) {
	query := out.URL.RawQuery
	switch {
	case c.Translated:
		query = c.Endpoint.Query
	case !c.CallerKey:
		query = DropQueryKey(query)
	}
	u := *h.base
	u.RawPath = ""
	u.RawQuery = h.vendor.Query(h.base, query)
	switch {
	case c.Endpoint.IsModelCall() && h.hasEnvelope():
		h.locateInEnvelope(&u, c)
	case c.Endpoint.IsModelCall():
		u.Path += h.modelPath(c.Endpoint, c.Model)
	case c.Named != nil && out.URL.Host == h.base.Host:
		u.Path = out.URL.Path // It was written for this server, which may serve it under another version.
	case c.Named != nil:
		u.Path += h.namedPath(out.URL, c)
	default:
		u.Path += h.otherPath(out.URL.Path)
	}
	out.URL = &u
	out.Host = ""
}

const (
	// compatiblePath is where Gemini serves OpenAI's format, and where Azure's dated API begins.
	compatiblePath  = "/openai"
	deploymentsPath = "/deployments/"
)

// modelPath returns the path of a model call, below the base URL.
func (h *Host) modelPath(e *format.Endpoint, model string) string {
	if h.settings.API == gemini.API && e.API == openai.API {
		return compatiblePath + e.Path
	}
	datedAzure := h.vendor.Deployments && strings.HasSuffix(h.base.Path, compatiblePath)
	if datedAzure && e.ByDeployment() {
		return deploymentsPath + model + e.Path
	}
	return e.PathFor(model)
}
