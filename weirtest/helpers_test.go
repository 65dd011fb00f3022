package weirtest_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/weirtest"
)

// Both bodies have two input tokens.
const (
	chatPath = "/chat/completions"
	plain    = `{"model":"m","messages":[{"role":"user","content":"eight ch"}]}`
	streamed = `{"model":"m","messages":[{"role":"user","content":"eight ch"}],"stream":true}`
)

// with adds fields to a JSON object.
func with(body, fields string) string { return "{" + fields + "," + body[1:] }

func post(ctx context.Context, path, body string) *http.Request {
	r, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://provider.test/v1"+path, strings.NewReader(body))
	return r
}

// reply is all that a caller saw of a call.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
	took   time.Duration
}

// do sends a request and reads all of its reply.
func do(rt http.RoundTripper, r *http.Request) reply {
	start := time.Now()
	resp, err := rt.RoundTrip(r)
	if err != nil {
		return reply{err: err, took: time.Since(start)}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	return reply{status: resp.StatusCode, header: resp.Header, body: string(body), err: err, took: time.Since(start)}
}

func chat(t testing.TB, p *weirtest.Provider, body string) reply {
	return do(p, post(t.Context(), chatPath, body))
}

func (r reply) get(path string) string { return gjson.Get(r.body, path).String() }

// events returns the data of a stream's complete events.
func (r reply) events() (data []string) {
	blocks := strings.Split(r.body, "\n\n")
	for _, block := range blocks[:len(blocks)-1] {
		if _, d, ok := strings.Cut(block, "data: "); ok {
			data = append(data, d)
		}
	}
	return data
}

// joined strings together a field of every event.
func (r reply) joined(path string) string {
	var b strings.Builder
	for _, e := range r.events() {
		b.WriteString(gjson.Get(e, path).String())
	}
	return b.String()
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

// paced answers with five tokens, one at the end of each second.
func paced() weirtest.Config {
	return weirtest.Config{OutputTokens: 5, FirstToken: time.Second, TokensPerSecond: 1}
}
