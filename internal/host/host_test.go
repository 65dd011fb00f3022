package host

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/weir/weir/internal/wire"
)

func header(pairs ...string) http.Header {
	h := http.Header{}
	for pair := range slices.Chunk(pairs, 2) {
		h.Set(pair[0], pair[1])
	}
	return h
}

func TestKeys(t *testing.T) {
	for _, h := range []http.Header{
		header("Authorization", "Bearer k", "x-api-key", "other"),
		header("Authorization", "bearer  k"),
		header("Authorization", "Bearer", "x-api-key", "k"),
		header("api-key", "k", "OpenAI-Organization", "o", "OpenAI-Project", "p"),
		header("x-api-key", "k", "anthropic-workspace-id", "w", "x-amz-security-token", "t"),
		header("x-goog-api-key", "k", "Cookie", "c"),
	} {
		if got := CallerKey(&http.Request{Header: h}); got != "k" {
			t.Errorf("%v: got %q", h, got)
		}
		h.Set("OpenAI-Beta", "b")
		DropKeys(h)
		if len(h) != 1 || h.Get("OpenAI-Beta") != "b" {
			t.Errorf("left %v", h)
		}
	}
}

func TestPrepare(t *testing.T) {
	tests := []struct {
		baseURL, path         string
		wantURL, wantKeyField string
	}{
		{"https://api.openai.com/v1/", "/v1/chat/completions", "https://api.openai.com/v1/chat/completions", "Authorization"},
		{"https://api.anthropic.com/v1", "/v1/messages", "https://api.anthropic.com/v1/messages", "X-Api-Key"},
		{
			"https://generativelanguage.googleapis.com/v1beta", "/v1beta/models/asked:generateContent?key=mine",
			"https://generativelanguage.googleapis.com/v1beta/models/m:generateContent", "X-Goog-Api-Key",
		},
		{
			"https://generativelanguage.googleapis.com/v1beta", "/v1/chat/completions",
			"https://generativelanguage.googleapis.com/v1beta/openai/chat/completions", "Authorization",
		},
		{"https://r.openai.azure.com/openai", "/v1/embeddings", "https://r.openai.azure.com/openai/deployments/m/embeddings", "Api-Key"},
		{"https://r.openai.azure.com/openai/v1", "/openai/v1/files", "https://r.openai.azure.com/openai/v1/files", "Api-Key"},
	}
	for _, tt := range tests {
		api, vendor := recognize(tt.baseURL, "")
		h := New(Settings{API: api, BaseURL: tt.baseURL, Vendor: vendor, Key: "configured"})
		caller := httptest.NewRequest(http.MethodPost, tt.path, nil)
		caller.Header = header("Authorization", "Bearer mine", "X-Weir-Priority", "high")
		endpoint := wire.Identify(caller)

		out := caller.WithContext(t.Context())
		h.Prepare(out, Call{Endpoint: &endpoint, Model: "m"})
		if out.URL.String() != tt.wantURL {
			t.Errorf("%s went to %s, want %s", tt.path, out.URL, tt.wantURL)
		}
		if CallerKey(out) != "configured" || out.Header.Get(tt.wantKeyField) == "" || out.Header.Get("X-Weir-Priority") != "" {
			t.Errorf("%s has the header %v", tt.wantURL, out.Header)
		}
		if len(caller.Header) != 2 || caller.URL.Host != "" {
			t.Errorf("the caller's request became %s with %v", caller.URL, caller.Header)
		}
	}
}
