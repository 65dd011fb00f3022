package enginetest

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
)

// Tokens stands in for a cloud's account: it issues tokens, and is a provider that takes only those which
// are still good. It is safe for concurrent use.
type Tokens struct {
	life            time.Duration
	healthy, refuse http.RoundTripper

	mu      sync.Mutex // guards the rest
	expires map[string]time.Time
	issued  int
}

// NewTokens returns an account whose tokens last for life. refuse answers the calls that have no good one.
func NewTokens(life time.Duration, refuse http.RoundTripper) *Tokens {
	return &Tokens{life: life, healthy: Healthy(), refuse: refuse, expires: map[string]time.Time{}}
}

// Issue returns a new token and its end.
func (k *Tokens) Issue() (string, time.Time) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.issued++
	token := fmt.Sprintf("planted-token-%06d", k.issued)
	k.expires[token] = time.Now().Add(k.life)
	return token, k.expires[token]
}

// Issued returns how many tokens have been issued.
func (k *Tokens) Issued() int {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.issued
}

// Revoke ends all tokens before their time.
func (k *Tokens) Revoke() {
	k.mu.Lock()
	defer k.mu.Unlock()
	clear(k.expires)
}

// RoundTrip takes a token as a bearer's, or as that of an AWS session.
func (k *Tokens) RoundTrip(r *http.Request) (*http.Response, error) {
	token, isBearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	if !isBearer {
		token = r.Header.Get("X-Amz-Security-Token")
	}
	k.mu.Lock()
	expires := k.expires[token]
	k.mu.Unlock()
	if time.Now().Before(expires) {
		return k.healthy.RoundTrip(r)
	}
	return k.refuse.RoundTrip(r)
}

// OnCloud returns [Pair] with the provider "a" as a plain endpoint that a cloud's credentials authorise.
func OnCloud(p weir.Policy, n int, credentials weir.Credentials) weir.Config {
	c := Pair(p, n)
	a := weir.Provider{BaseURL: "http://a/v1", API: weir.OpenAI, Cloud: weir.Cloud(credentials.Cloud()), Credentials: credentials}
	if a.Cloud == weir.Bedrock {
		a.Region = "eu-west-1"
	}
	c.Providers["a"] = a
	return c
}

// WantNoCallLostToRevocation sends crowds of calls, and revokes the tokens after each. Every call must be
// answered, and every crowd must make do with one new token.
func (k *Tokens) WantNoCallLostToRevocation(t *testing.T, r *Rig) {
	t.Helper()
	Equal(t, "tokens before the first call", k.Issued(), 0)
	for crowd := 1; crowd <= 3; crowd++ {
		WantAllWhole(t, r.Crowd(20, 0, Plain))
		Equal(t, "tokens", k.Issued(), crowd)
		k.Revoke()
	}
}
