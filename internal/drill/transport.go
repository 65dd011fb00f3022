package drill

import (
	"net/http"

	"github.com/weir/weir/weirtest"
)

// hosts is an in-memory network. It sends each request to the provider of its host, which must exist.
type hosts map[string]*weirtest.Provider

// RoundTrip implements http.RoundTripper.
func (h hosts) RoundTrip(r *http.Request) (*http.Response, error) {
	return h[r.URL.Host].RoundTrip(r)
}
