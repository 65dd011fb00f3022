package weir_test

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/goleak"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	ms     = time.Millisecond
	second = time.Second
	minute = time.Minute

	plain    = `{"model":"chat","messages":[{"role":"user","content":"Hello."}]}`
	streamed = `{"model":"chat","stream":true,"messages":[{"role":"user","content":"Hello."}]}`
)

// virtual runs a subtest on virtual time.
func virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// seeded gives the engine the same jitter on every run.
type seeded struct {
	*testenv.Seeded
	roundTripper
}

// canned answers every request alike. Headers come in pairs of name and value.
func canned(status int, body string, header ...string) roundTripper {
	return func(*http.Request) (*http.Response, error) {
		h := http.Header{"Content-Type": {"application/json"}}
		for pair := range slices.Chunk(header, 2) {
			h.Set(pair[0], pair[1])
		}
		return &http.Response{StatusCode: status, Header: h, ContentLength: -1, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func sse(body string, header ...string) roundTripper {
	return canned(200, body, append(header, "Content-Type", "text/event-stream")...)
}

// until answers as first does for d, and then as a healthy provider.
func until(d time.Duration, first http.RoundTripper) roundTripper {
	end, then := time.Now().Add(d), healthy()
	return func(r *http.Request) (*http.Response, error) {
		if time.Now().Before(end) {
			return first.RoundTrip(r)
		}
		return then.RoundTrip(r)
	}
}

func healthy() *weirtest.Provider { return weirtest.New(weirtest.Config{}) }

func faulty(f weirtest.Fault) *weirtest.Provider {
	return weirtest.New(weirtest.Config{Script: weirtest.Always(f)})
}

// sent is a request that reached a provider.
type sent struct {
	host, path, query, body string
	header                  http.Header
	at                      time.Duration
}

// rig is a Transport in front of in-memory providers, which records what it sends and emits.
type rig struct {
	*weir.Transport
	began time.Time

	mu     sync.Mutex
	sent   []sent
	events []weir.Event
}

type fataler interface {
	Helper()
	Fatal(...any)
}

// pair returns a configuration whose route "chat" has n models, "a" and "b", on hosts of those names.
func pair(p weir.Policy, n int) weir.Config {
	c := weir.Config{Defaults: p, Providers: map[string]weir.Provider{}, Models: map[string]weir.Model{}}
	names := []string{"a", "b"}[:n]
	for _, name := range names {
		c.Providers[name] = weir.Provider{BaseURL: "http://" + name + "/v1", APIKey: "key-of-" + name}
		c.Models[name] = weir.Model{Provider: name}
	}
	c.Routes = map[string]weir.Route{"chat": {Models: names}}
	return c
}

func newRig(t fataler, p weir.Policy, providers ...http.RoundTripper) *rig {
	t.Helper()
	return rigFor(t, pair(p, len(providers)), providers...)
}

// rigFor sends requests for the host "b" to the last provider, and all others to the first.
func rigFor(t fataler, c weir.Config, providers ...http.RoundTripper) *rig {
	t.Helper()
	var r *rig
	c.Base = seeded{testenv.Seed(1), func(req *http.Request) (*http.Response, error) {
		var body []byte
		if req.Body != nil {
			body, _ = io.ReadAll(req.Body)
			req.Body.Close()
		}
		r.mu.Lock()
		r.sent = append(r.sent, sent{req.URL.Host, req.URL.Path, req.URL.RawQuery, string(body), req.Header, time.Since(r.began)})
		r.mu.Unlock()
		req = req.WithContext(req.Context())
		req.Body = io.NopCloser(strings.NewReader(string(body)))
		if req.URL.Host == "b" {
			return providers[len(providers)-1].RoundTrip(req)
		}
		return providers[0].RoundTrip(req)
	}}
	r = recorded(t, c)
	return r
}

// recorded records only events.
func recorded(t fataler, c weir.Config) *rig {
	t.Helper()
	r := &rig{began: time.Now()}
	c.OnEvent = func(_ context.Context, e weir.Event) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.events = append(r.events, e)
	}
	var err error
	if r.Transport, err = weir.New(c); err != nil {
		t.Fatal(err)
	}
	return r
}

// hosts returns the hosts of the requests sent so far, joined.
func (r *rig) hosts() (s string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, req := range r.sent {
		s += req.host
	}
	return s
}

func (r *rig) eventsOf(kind weir.EventKind) []weir.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e weir.Event) bool { return e.Kind != kind })
}

// reply is what a caller saw.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
	took   time.Duration
}

func request(ctx context.Context, url, body string, header ...string) *http.Request {
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	return req
}

func do(t http.RoundTripper, req *http.Request) (r reply) {
	began := time.Now()
	defer func() { r.took = time.Since(began) }()
	resp, err := t.RoundTrip(req)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{status: resp.StatusCode, header: resp.Header, body: string(body), err: err}
}

const chatPath = "/v1/chat/completions"

func (r *rig) chat(body string, header ...string) reply {
	return do(r, request(context.Background(), chatPath, body, header...))
}

// crowd makes n calls, one every gap, without waiting for answers in between.
func (r *rig) crowd(n int, gap time.Duration, body string) []reply {
	replies := make([]reply, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { replies[i] = r.chat(body) })
		time.Sleep(gap)
	}
	wg.Wait()
	return replies
}

// text returns the content of a chat answer, streamed or not.
func (r reply) text() (s string) {
	for line := range strings.Lines(r.body) {
		s += gjson.Get(strings.TrimPrefix(line, "data:"), "choices.0.delta.content").Str
	}
	return s + gjson.Get(r.body, "choices.0.message.content").Str
}

func (r reply) whole() bool {
	return r.err == nil && r.status == 200 && strings.HasSuffix(r.text(), ".")
}

func (r reply) want(t *testing.T, status int, header ...string) {
	t.Helper()
	if r.status != status || r.err != nil {
		t.Fatalf("status %d and error %v, want %d: %.300s", r.status, r.err, status, r.body)
	}
	for pair := range slices.Chunk(header, 2) {
		if got := r.header.Get(pair[0]); got != pair[1] {
			t.Errorf("%s is %q, want %q", pair[0], got, pair[1])
		}
	}
}

func wantAllWhole(t *testing.T, replies []reply) {
	t.Helper()
	for i, r := range replies {
		if !r.whole() {
			t.Fatalf("call %d: status %d, error %v: %.300s", i, r.status, r.err, r.body)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func between[T int | float64 | time.Duration](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s: got %v, want %v to %v", what, got, low, high)
	}
}

func with(body, members string) string { return "{" + members + "," + body[1:] }

func named(body, model string) string { return strings.Replace(body, `"chat"`, `"`+model+`"`, 1) }
