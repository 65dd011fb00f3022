package gateway

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/weirtest"
)

const (
	plain    = `{"model":"chat","messages":[{"role":"user","content":"A planted prompt."}]}`
	streamed = `{"model":"chat","stream":true,"messages":[{"role":"user","content":"A planted prompt."}]}`
	chatPath = "/v1/chat/completions"

	// models has the route "chat", with the models "a" and "b" at one provider.
	models = `
providers: {p: {base_url: "http://localhost/v1", api_key: sk-planted-0123456789}}
models: {a: {provider: p, price: {input: 1, output: 2}}, b: {provider: p}}
routes: {chat: {models: [a, b]}}
`
)

// virtual runs a subtest on virtual time.
func virtual(t *testing.T, name string, f func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, f) })
}

// pipes is a network in memory, which works on virtual time.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case c := <-p.conns:
		return c, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (*pipes) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	select {
	case p.conns <- server:
		return client, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// rig is a gateway that serves until its test ends, or stop is called.
type rig struct {
	*Gateway
	*pipes
	t        *testing.T
	provider *weirtest.Provider
	client   *http.Transport
	stop     func() // returns when it has drained

	mu   sync.Mutex // guards logs
	logs bytes.Buffer
}

// Write takes the gateway's log.
func (r *rig) Write(b []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.Write(b)
}

func (r *rig) logged() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logs.String()
}

func parse(text string) (config.File, error) { return config.Parse("weir.yaml", []byte(text), nil) }

func newRig(t *testing.T, text string, provider weirtest.Config) *rig {
	t.Helper()
	return newRecordingRig(t, text, provider, Records{})
}

func newRecordingRig(t *testing.T, text string, provider weirtest.Config, records Records) *rig {
	t.Helper()
	network := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	r := &rig{
		t:        t,
		pipes:    network,
		provider: weirtest.New(provider),
		client:   &http.Transport{DialContext: network.dial},
	}
	f, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	f.Base = r.provider
	r.Gateway, err = Open(f, slog.New(slog.NewTextHandler(r, &slog.HandlerOptions{Level: slog.LevelDebug})), records)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { _ = r.Serve(ctx, r.pipes) })
	r.stop = func() {
		cancel()
		serving.Wait()
	}
	t.Cleanup(func() {
		r.client.CloseIdleConnections()
		r.stop()
		r.Gateway.Close()
	})
	return r
}

type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

// open makes a request, a POST if it has a body. Headers come in pairs of name and value.
func (r *rig) open(path, body string, header ...string) (*http.Response, error) {
	req, _ := http.NewRequest(http.MethodGet, "http://localhost"+path, nil)
	if body != "" {
		req, _ = http.NewRequest(http.MethodPost, "http://localhost"+path, strings.NewReader(body))
	}
	for pair := range slices.Chunk(header, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	return r.client.RoundTrip(req)
}

func (r *rig) do(path, body string, header ...string) reply {
	resp, err := r.open(path, body, header...)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return reply{status: resp.StatusCode, header: resp.Header, body: string(text), err: err}
}

// want makes a request, and checks its status and a part of its body.
func (r *rig) want(status int, says, path, body string, header ...string) reply {
	r.t.Helper()
	got := r.do(path, body, header...)
	if got.status != status || got.err != nil || !strings.Contains(got.body, says) {
		r.t.Errorf("%s %v: status %d, error %v, want %d and %q: %.400s",
			path, header, got.status, got.err, status, says, got.body)
	}
	return got
}

// faulty is a provider that gives every call the same fault.
func faulty(f weirtest.Fault) weirtest.Config {
	return weirtest.Config{Script: weirtest.Always(f), TokensPerSecond: 1000}
}
