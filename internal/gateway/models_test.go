package gateway

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weir/weir/weirtest"
)

func TestRetrieveModel(t *testing.T) {
	const text = `
providers: {p: {base_url: "http://localhost/v1", api_key: sk-planted-0123456789}}
models: {"org/m:8b": {provider: p, name: real}, b: {provider: p}}
routes: {chat: {models: [b]}}
clients: {all: {key: all-key}, kept: {key: kept-key, routes: [chat]}}
`
	virtual(t, "in each shape, for those who may use it", func(t *testing.T) {
		r := newRig(t, text, weirtest.Config{})
		r.want(200, `"id":"org/m:8b"`, "/v1/models/org/m:8b", "", "Authorization", "Bearer all-key")
		r.want(200, `"id":"org/m:8b"`, "/v1/models/org%2Fm:8b", "", "X-Api-Key", "all-key")
		r.want(200, `"id":"b"`, "/v1/models/b", "", "X-Api-Key", "all-key")
		r.want(200, `{"name":"models/chat"}`, "/v1beta/models/chat", "", "X-Goog-Api-Key", "kept-key")
		r.want(403, "may ask only for: chat", "/v1/models/b", "", "X-Api-Key", "kept-key")
	})
	virtual(t, "in the provider's words if it knows the name", func(t *testing.T) {
		const theirs = `{"id":"b","object":"model","context":8192}`
		f, err := parse(models)
		if err != nil {
			t.Fatal(err)
		}
		f.Base = describer(theirs)
		g, err := New(f, slog.New(slog.DiscardHandler))
		if err != nil {
			t.Fatal(err)
		}
		defer g.Close()
		reply := httptest.NewRecorder()
		g.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://localhost/v1/models/b", nil))
		if got := reply.Body.String(); got != theirs+"\n" {
			t.Errorf("got %s", got)
		}
	})
}

// describer is a provider that answers every request with its own text.
type describer string

func (d describer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(string(d)))}, nil
}
