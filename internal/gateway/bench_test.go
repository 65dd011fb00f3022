package gateway

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// instant is a provider that answers at once, with no network.
type instant struct{}

func (instant) RoundTrip(r *http.Request) (*http.Response, error) {
	const answer = `{"id":"1","object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"Hi"},` +
		`"finish_reason":"stop"}],"usage":{"prompt_tokens":250,"completion_tokens":5}}`
	_, _ = io.Copy(io.Discard, r.Body)
	return &http.Response{
		StatusCode:    http.StatusOK,
		Header:        http.Header{"Content-Type": {"application/json"}},
		ContentLength: int64(len(answer)),
		Body:          io.NopCloser(strings.NewReader(answer)),
	}, nil
}

// BenchmarkCall is the gateway's own work on a call of 1 KB, with all of its observers and none of net/http's.
func BenchmarkCall(b *testing.B) {
	f, err := parse(`
providers: {p: {base_url: "http://localhost/v1", api_key: provider-key-0123456789}}
models: {a: {provider: p, price: {input: 1, output: 2}}, b: {provider: p}}
routes: {chat: {models: [a, b]}}`)
	if err != nil {
		b.Fatal(err)
	}
	f.DataDir = b.TempDir()
	f.Base = instant{}
	g, err := New(f, slog.New(slog.DiscardHandler))
	if err != nil {
		b.Fatal(err)
	}
	defer g.Close()

	text := `{"model":"chat","messages":[{"role":"user","content":"` + strings.Repeat("word ", 200) + `"}]}`
	body := strings.NewReader(text)
	r := httptest.NewRequest(http.MethodPost, "http://127.0.0.1/v1/chat/completions", body)
	r.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer key"}, "User-Agent": {"bench"}}
	b.ReportAllocs()
	for b.Loop() {
		body.Reset(text)
		w := &httptest.ResponseRecorder{}
		g.ServeHTTP(w, r)
		if w.Code != http.StatusOK {
			b.Fatal("status", w.Code)
		}
	}
}
