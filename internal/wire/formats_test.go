package wire_test

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/embeddings"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/responses"
	"github.com/weir/weir/internal/wire/vendors"
)

func TestIdentify(t *testing.T) {
	openAI := format.PassThrough(chat.Format{})
	deployment := embeddings.Endpoint()
	deployment.PathModel = "d"
	count := messages.Endpoint()
	count.Operation = "count_tokens"
	count.Path = "/messages/count_tokens"
	generate := format.Endpoint{
		Format: gemini.Format{}, API: gemini.API, Operation: "generate_content", Path: ":generateContent", PathModel: "g",
	}
	chunks := generate
	chunks.Path = ":streamGenerateContent"
	chunks.Chunked = true
	events := chunks
	events.Events = true

	for request, want := range map[string]format.Endpoint{
		"POST /v1/chat/completions":                           chat.Endpoint(),
		"POST /api/v1/chat/completions/":                      chat.Endpoint(),
		"POST /v1beta/openai/chat/completions":                chat.Endpoint(),
		"POST /v1/responses":                                  responses.Endpoint(),
		"POST /v1/embeddings":                                 embeddings.Endpoint(),
		"POST /anthropic/v1/messages?beta=true":               messages.Endpoint(),
		"POST /v1/messages/count_tokens":                      count,
		"POST /openai/deployments/d/embeddings":               deployment,
		"POST /v1beta/models/g:generateContent":               generate,
		"POST /v1beta/models/g:streamGenerateContent?alt=sse": events,
		"POST /v1beta/models/g:streamGenerateContent":         chunks,
		"POST /v1beta/models/g:predict":                       format.PassThrough(gemini.Format{}),
		"GET /v1/chat/completions":                            openAI,
		"POST /v1/chat/completions/chatcmpl-1":                openAI,
		"POST /v1/myresponses":                                openAI,
		"POST /v1/completions":                                openAI,
		"GET /v1/models":                                      openAI,
		"POST /v1/responses/resp_1/cancel":                    openAI,
		"POST /v1/threads/t/messages":                         openAI,
		"POST /v1/messages/batches":                           openAI,
	} {
		method, target, _ := strings.Cut(request, " ")
		if got := wire.Identify(httptest.NewRequest(method, target, nil)); got != want {
			t.Errorf("%s: got %+v", request, got)
		}
	}
}

func TestEndpointTraits(t *testing.T) {
	type traits struct {
		output, citable, eventEnd, comments, deployment bool
		keyHeader, path, version                        string
	}
	for path, want := range map[string]traits{
		"/chat/completions": {output: true, eventEnd: true, comments: true, deployment: true, path: "/chat/completions"},
		"/responses":        {output: true, citable: true, eventEnd: true, comments: true, path: "/responses"},
		"/embeddings":       {eventEnd: true, comments: true, deployment: true, path: "/embeddings"},
		"/messages": {
			output: true, eventEnd: true, comments: true, deployment: true,
			keyHeader: "X-Api-Key", path: "/messages", version: "2023-06-01",
		},
		"/models/g:generateContent": {output: true, keyHeader: "X-Goog-Api-Key", path: "/models/m:generateContent"},
		"/models/g:countTokens":     {keyHeader: "X-Goog-Api-Key", path: "/models/m:countTokens"},
	} {
		e := wire.Identify(httptest.NewRequest(http.MethodPost, path, nil))
		h := http.Header{}
		e.CompleteHeader(h)
		got := traits{
			output:     e.HasOutput(),
			citable:    e.Citable(),
			eventEnd:   e.NeedsEventEnd(),
			comments:   e.TakesComments(),
			deployment: e.ByDeployment(),
			keyHeader:  e.KeyHeader(),
			path:       e.PathFor("m"),
			version:    h.Get("Anthropic-Version"),
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", path, got, want)
		}
	}
}

func TestModelListIsInTheCallersFormat(t *testing.T) {
	const common = `{"data":[{"created":0,"display_name":"m","id":"m","object":"model","owned_by":"weir","type":"model"}],` +
		`"has_more":false,"object":"list"}`
	for header, want := range map[string]string{
		"Authorization":     common,
		"Anthropic-Version": common,
		"X-Goog-Api-Key":    `{"models":[{"name":"models/m"}]}`,
	} {
		r := httptest.NewRequest(http.MethodGet, "/v1/models", nil)
		r.Header.Set(header, "x")
		if got := wire.Identify(r).ModelList([]string{"m"}); string(got) != want {
			t.Errorf("%s: got %s", header, got)
		}
	}
}

func TestEveryAPIHasItsMaker(t *testing.T) {
	apis := wire.APIs()
	if want := []string{"openai", "anthropic", "gemini"}; !slices.Equal(apis, want) {
		t.Errorf("got %v, want %v", apis, want)
	}
	for _, api := range apis {
		if vendors.Named(api) == nil {
			t.Errorf("no vendor is named %s", api)
		}
	}
}
