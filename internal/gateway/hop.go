package gateway

import (
	"maps"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
)

// A call makes two hops: from the client to the gateway, and from the gateway to a provider. Headers that
// describe one hop are false on the other. They would also tell a provider who the operator's users are,
// or have it refuse the call, as Anthropic does one with an Origin. Providers keep adding headers of their
// own, so the lists name what ends here, and all else passes. The names are in canonical form.

// headerKind is a set of headers, by whole name or by how the name begins.
type headerKind struct {
	names    []string
	prefixes []string
}

var (
	// connectionHeaders concern one connection only (RFC 9110, section 7.6.1).
	connectionHeaders = headerKind{
		names: []string{
			"Connection", "Expect", "Http2-Settings", "Keep-Alive", "Te", "Trailer", "Transfer-Encoding", "Upgrade",
		},
		prefixes: []string{"Proxy-"},
	}

	// browserHeaders describe the page that makes a request. OpenRouter's HTTP-Referer is not among them.
	browserHeaders = headerKind{
		names:    []string{"Cookie", "Dnt", "Origin", "Priority", "Referer", "Upgrade-Insecure-Requests"},
		prefixes: []string{"Access-Control-", "Sec-"},
	}

	// proxyHeaders are added by proxies, load balancers and content delivery networks, in either direction.
	proxyHeaders = headerKind{
		names: []string{
			"Cdn-Loop", "Client-Ip", "Forwarded", "True-Client-Ip", "Via", "X-Amzn-Trace-Id", "X-Cache",
			"X-Cache-Hits", "X-Client-Ip", "X-Cloud-Trace-Context", "X-Cluster-Client-Ip", "X-Request-Start",
			"X-Scheme", "X-Served-By", "X-Timer", "X-Varnish",
		},
		prefixes: []string{
			"Akamai-", "Cf-", "Cloudfront-", "Fastly-", "Fly-", "X-Amz-Cf-", "X-Amzn-Tls-", "X-Appgw-", "X-Arr-",
			"X-Azure-", "X-Envoy-", "X-Forwarded-", "X-Original-", "X-Real-", "X-Vercel-",
		},
	}

	// identityHeaders are how a proxy that signs users in says who they are. Many hold a token.
	identityHeaders = headerKind{
		names: []string{"Remote-Email", "Remote-Groups", "Remote-Name", "Remote-User"},
		prefixes: []string{
			"Client-Cert", "Ssl-Client-", "Tailscale-", "Teleport-", "X-Amzn-Ava-", "X-Amzn-Mtls-", "X-Amzn-Oidc-",
			"X-Auth-Request-", "X-Authentik-", "X-Client-Cert", "X-Goog-Authenticated-User-", "X-Goog-Iap-",
			"X-Ms-Client-Principal", "X-Ms-Token-", "X-Pomerium-", "X-Remote-", "X-Ssl-", "X-Webauth-",
		},
	}

	// siteHeaders speak of the provider's site, and a browser or proxy would take them to be about this one.
	siteHeaders = headerKind{
		names: []string{
			"Alt-Svc", "Clear-Site-Data", "Expect-Ct", "Nel", "Report-To", "Reporting-Endpoints", "Server",
			"Set-Cookie", "Strict-Transport-Security", "Timing-Allow-Origin",
		},
		prefixes: []string{"Access-Control-", "Cross-Origin-", "X-Accel-"},
	}

	// providerHeaders look like an edge's, but are part of a provider's API: Cloudflare's AI Gateway.
	providerHeaders = headerKind{prefixes: []string{"Cf-Aig-"}}
)

var (
	requestHop = newHeaderSet(connectionHeaders, browserHeaders, proxyHeaders, identityHeaders)
	replyHop   = newHeaderSet(connectionHeaders, proxyHeaders, siteHeaders)
)

func (k *headerKind) has(name string) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return slices.Contains(k.names, name) || slices.ContainsFunc(k.prefixes, begins)
}

// headerSet is the union of some kinds. Every header of every call is looked up in one, so it is
// divided by initial, which leaves few names to compare.
type headerSet [256]headerKind

func newHeaderSet(kinds ...headerKind) *headerSet {
	var set headerSet
	for _, kind := range kinds {
		for _, name := range kind.names {
			part := &set[initial(name)]
			part.names = append(part.names, name)
		}
		for _, prefix := range kind.prefixes {
			part := &set[initial(prefix)]
			part.prefixes = append(part.prefixes, prefix)
		}
	}
	return &set
}

func (s *headerSet) has(name string) bool { return s[initial(name)].has(name) }

// initial returns the first letter of a name, after the "X-" that so many of them have.
func initial(name string) byte {
	name = strings.TrimPrefix(name, "X-")
	if name == "" {
		return 0
	}
	return name[0]
}

// dropRequestHop removes from a request's header what describes its way to the gateway.
func dropRequestHop(h http.Header) { dropHeaders(h, requestHop) }

// dropReplyHop removes from a reply's header what describes its way from the provider.
func dropReplyHop(h http.Header) { dropHeaders(h, replyHop) }

// dropHeaders removes the headers of a hop, and those that Connection names.
func dropHeaders(h http.Header, hop *headerSet) {
	for _, names := range h["Connection"] {
		for name := range strings.SplitSeq(names, ",") {
			h.Del(textproto.TrimString(name))
		}
	}
	maps.DeleteFunc(h, func(name string, _ []string) bool { return hop.has(name) && !providerHeaders.has(name) })
}
