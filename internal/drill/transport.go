package drill

import (
	"net/http"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/weirtest"
)

// hosts is an in-memory network. It sends each request to the provider of its host, which must exist.
type hosts map[string]*weirtest.Provider

// RoundTrip implements http.RoundTripper.
func (h hosts) RoundTrip(r *http.Request) (*http.Response, error) {
	return h[r.URL.Host].RoundTrip(r)
}

// Timed is a transport together with the clock that it keeps. An engine that sends through it keeps
// that time too.
type Timed struct {
	http.RoundTripper
	Time clock.Clock
}

// Clock implements clock.Keeper.
func (t Timed) Clock() clock.Clock { return t.Time }
