package host

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/headers"
	"github.com/weir/weir/internal/wire/vendors"
)

const (
	authorization = "Authorization"
	awsScheme     = "AWS4-"
	keyParameter  = "key" // Gemini takes a key in the query too
)

// The names are in canonical form.
var (
	keyHeaders = [...]string{authorization, "X-Api-Key", "Api-Key", "X-Goog-Api-Key"}

	// accountHeaders belong with a key. Beside another key they would leak, or have it refused.
	accountHeaders = [...]string{
		"Openai-Organization", "Openai-Project", "Anthropic-Workspace-Id",
		"X-Goog-User-Project", "X-Amz-Security-Token", "Cookie",
	}

	// cloudKeyHeaders has the clouds that take an API key in one header, whatever the format.
	cloudKeyHeaders = map[string]string{"bedrock": authorization, "vertex": "X-Goog-Api-Key"}
)

// CallerKey returns the first credential in a request, without "Bearer ", or "". Of a signature it
// returns the part that says who signed.
func CallerKey(r *http.Request) string {
	for _, name := range keyHeaders {
		if key := stablePart(headers.First(r.Header, name)); key != "" {
			return key
		}
	}
	if r.URL.RawQuery == "" {
		return ""
	}
	return r.URL.Query().Get(keyParameter)
}

// stablePart returns the part of a header's value that stays the same from call to call.
func stablePart(value string) string {
	scheme, token, _ := strings.Cut(value, " ")
	switch {
	case strings.EqualFold(scheme, "Bearer"):
		return strings.TrimSpace(token)
	case strings.HasPrefix(scheme, awsScheme):
		signer, _, _ := strings.Cut(token, "/")
		return signer
	}
	return value
}

// Signed reports whether a request has a signature, which any change would break.
func Signed(h http.Header) bool {
	return strings.HasPrefix(headers.First(h, authorization), awsScheme) || headers.First(h, "Signature") != ""
}

// DropKeys removes the caller's credentials, and the headers that are bound to the caller's account.
func DropKeys(h http.Header) {
	maps.DeleteFunc(h, func(name string, _ []string) bool { return goesWithKey(name) })
}

func goesWithKey(name string) bool {
	return slices.Contains(keyHeaders[:], name) || slices.Contains(accountHeaders[:], name)
}

// DropQueryKey returns a query without the caller's credential.
func DropQueryKey(query string) string { return vendors.DropParameter(query, keyParameter) }

// TakesKeyOf reports whether the key in a request was meant for h. It goes to no other host. If the
// request's URL names none, the key is meant for the home of its route.
func (h *Host) TakesKeyOf(r *http.Request, home bool) bool {
	switch {
	case h.settings.Key != "", h.keeper != nil:
		return false
	case h.Direct():
		return true
	case r.URL.Host == "":
		return home
	}
	return r.URL.Host == h.base.Host
}

// setKey puts a key in the configured header, or else where the format or the vendor expects it.
func (h *Host) setKey(header http.Header, e *format.Endpoint, key string) {
	name := cmp.Or(h.settings.KeyHeader, cloudKeyHeaders[h.settings.Cloud], e.KeyHeader(), h.vendor.KeyHeader)
	if strings.EqualFold(name, authorization) {
		key = "Bearer " + key
	}
	header.Set(name, key)
}
