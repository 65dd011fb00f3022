// Package enginetest tests the whole engine through its public API, and holds the rig that those
// tests share with the root package's.
//
// A test puts a [Rig] in front of stand-in providers, makes calls, and looks at each [Reply], at the
// requests that reached the providers and at the events. It runs under [Virtual], so that waits cost
// nothing and a busy machine cannot change the outcome. Wherever a function takes headers as strings,
// they come in pairs of name and value.
package enginetest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/retry"
)

// Virtual runs a subtest on virtual time.
func Virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// Pair returns a configuration whose route "chat" has the first n of the models "a" and "b". Each
// has a provider and a host of its own name, and the key "key-of-a" or "key-of-b".
func Pair(p weir.Policy, n int) weir.Config {
	names := []string{"a", "b"}[:n]
	c := weir.Config{
		Defaults:  p,
		Providers: map[string]weir.Provider{},
		Models:    map[string]weir.Model{},
		Routes:    map[string]weir.Route{"chat": {Models: names}},
	}
	for _, name := range names {
		c.Providers[name] = weir.Provider{BaseURL: "http://" + name + "/v1", APIKey: "key-of-" + name}
		c.Models[name] = weir.Model{Provider: name}
	}
	return c
}

// Watchful returns a policy that soon gives up on a stream that is silent or endless.
func Watchful() weir.Policy {
	return weir.Policy{Timeouts: weir.Timeouts{
		FirstToken: new(5 * time.Second),
		Idle:       new(5 * time.Second),
		Stream:     new(time.Minute),
	}}
}

// Rig is a Transport that records the events it emits and, if its providers are in memory, the
// requests it sends. It is safe for concurrent use.
type Rig struct {
	*weir.Transport
	Began time.Time // when the rig was made

	jitter *retry.Source

	mu     sync.Mutex // guards sent and events
	sent   []SentRequest
	events []weir.Event
}

// SentRequest is a request that reached a provider.
type SentRequest struct {
	Host, Path, Query, Body string
	Header                  http.Header
	At                      time.Duration // since the rig was made
}

// Fataler is the part of [testing.T] that making a rig needs. A property test's T has it too.
type Fataler interface {
	Helper()
	Fatal(...any)
}

// RoundTrip is the Transport's, with the same jitter on every run.
func (r *Rig) RoundTrip(req *http.Request) (*http.Response, error) {
	return r.Transport.RoundTrip(req.WithContext(retry.WithSource(req.Context(), r.jitter)))
}

// NewRig returns a rig configured by [Pair], with a model for each of one or two providers.
func NewRig(t Fataler, p weir.Policy, providers ...http.RoundTripper) *Rig {
	t.Helper()
	return RigFor(t, Pair(p, len(providers)), providers...)
}

// RigFor returns a rig that sends requests for the host "b" to the last provider, and all others to
// the first.
func RigFor(t Fataler, c weir.Config, providers ...http.RoundTripper) *Rig {
	t.Helper()
	var r *Rig
	c.Base = RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		req = r.record(req)
		if req.URL.Host == "b" {
			return providers[len(providers)-1].RoundTrip(req)
		}
		return providers[0].RoundTrip(req)
	})
	r = Recorded(t, c)
	return r
}

// Recorded returns a rig that records only events, and leaves the network as c has it.
func Recorded(t Fataler, c weir.Config) *Rig {
	t.Helper()
	r := &Rig{Began: time.Now(), jitter: retry.NewSource(1)}
	c.OnEvent = func(_ context.Context, e weir.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}
	transport, err := weir.New(c)
	if err != nil {
		t.Fatal(err)
	}
	r.Transport = transport
	return r
}

// record notes a request, which uses up its body, and returns a copy whose body is unread.
func (r *Rig) record(req *http.Request) *http.Request {
	var body []byte
	if req.Body != nil {
		body, _ = io.ReadAll(req.Body)
		req.Body.Close()
	}
	unread := req.WithContext(req.Context())
	unread.Body = io.NopCloser(bytes.NewReader(body))

	r.mu.Lock()
	defer r.mu.Unlock()
	r.sent = append(r.sent, SentRequest{
		Host:   req.URL.Host,
		Path:   req.URL.Path,
		Query:  req.URL.RawQuery,
		Body:   string(body),
		Header: req.Header,
		At:     time.Since(r.Began),
	})
	return unread
}

// Sent returns the requests sent so far, in order.
func (r *Rig) Sent() []SentRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.sent)
}

// Hosts returns the hosts of the requests sent so far, joined: "aab" is a retry and then a fallback.
func (r *Rig) Hosts() string {
	var hosts strings.Builder
	for _, req := range r.Sent() {
		hosts.WriteString(req.Host)
	}
	return hosts.String()
}

// EventsOf returns the events of one kind emitted so far, in order.
func (r *Rig) EventsOf(kind weir.EventKind) []weir.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e weir.Event) bool { return e.Kind != kind })
}

// MustReload reloads the configuration, and ends the test if it is refused.
func (r *Rig) MustReload(t Fataler, c weir.Config) {
	t.Helper()
	if err := r.Reload(c); err != nil {
		t.Fatal(err)
	}
}

// Post makes a call and reads its reply.
func (r *Rig) Post(url, body string, header ...string) Reply {
	return Do(r, Request(context.Background(), url, body, header...))
}

// Chat makes a call to [ChatPath].
func (r *Rig) Chat(body string, header ...string) Reply {
	return r.Post(ChatPath, body, header...)
}

// As makes a call to [ChatPath] on behalf of a client.
func (r *Rig) As(client, body string, header ...string) Reply {
	ctx := weir.WithClient(context.Background(), client)
	return Do(r, Request(ctx, ChatPath, body, header...))
}

// Crowd makes n chat calls, one every gap, without waiting for answers in between. It returns the
// replies in the order of the calls.
func (r *Rig) Crowd(n int, gap time.Duration, body string) []Reply {
	replies := make([]Reply, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { replies[i] = r.Chat(body) })
		time.Sleep(gap)
	}
	wg.Wait()
	return replies
}
