// Package credential keeps the credentials that change while Weir runs: a cloud's tokens, which expire,
// and a key in a file, which an operator replaces.
package credential

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"
)

// Source is a cloud's way of finding credentials. It keeps none, so sources that are equal can stand in
// for one another, and a [Cache] decides when it is asked.
type Source interface {
	// Cloud returns the name of the cloud, as in the configuration.
	Cloud() string
	// Fetch returns fresh credentials for use in a region. Its error is shown to callers, and so must
	// not quote what a token endpoint or a program has answered.
	Fetch(ctx context.Context, region string) (*Grant, error)
}

// Keeper holds a provider's current credentials. It is safe for concurrent use.
type Keeper interface {
	// Get returns the grant for an attempt that begins now.
	Get(ctx context.Context) (*Grant, error)
	// Renew is told that the provider has refused a grant, and reports whether Get now has another.
	Renew(ctx context.Context, refused *Grant) (bool, error)
}

// Grant is one version of a provider's credentials. It has one of Key, Token and Sign.
type Grant struct {
	// Key is an API key, for the header in which the provider expects one.
	Key string
	// Token is a bearer token.
	Token string
	// Sign adds a signature to the header of a request, and returns the signature.
	Sign func(*http.Request, Signing) (string, error)

	// Header is set on every request.
	Header http.Header
	// Secrets are the parts that must never be shown. Grants with the same Secrets are the same.
	Secrets []string
	// Expires is zero if no end is known.
	Expires time.Time

	accepted atomic.Bool
}

// Accept notes that the provider has taken the grant.
func (g *Grant) Accept() {
	if !g.accepted.Load() {
		g.accepted.Store(true)
	}
}

// Signing is what a signature covers, besides the request's address and headers.
type Signing struct {
	Service, Region string
	// Body is the request's body in pieces. It is nil if there is none, or if it passes through unread.
	Body [][]byte
}
