package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

var (
	fullText = weirtest.Text(80)
	toolCall = `say{"text":"` + fullText + `"}`
)

var cases = map[string]struct {
	stream, tool bool
	script       weirtest.Script
	said, err    string // the latter is part of the error
	calls        int
}{
	"answer":             {said: fullText, calls: 1},
	"stream":             {stream: true, said: fullText, calls: 1},
	"tool call":          {tool: true, said: toolCall, calls: 1},
	"streamed tool call": {stream: true, tool: true, said: toolCall, calls: 1},
	"429":                {script: weirtest.Always(weirtest.Status(429).WithHeader("Retry-After-Ms", "20")).First(3), said: fullText, calls: 4},
	"overload before content": {
		stream: true, script: weirtest.Always(weirtest.ErrorAfter(0).WithError("overloaded_error", "Overloaded")).First(2), said: fullText, calls: 3,
	},
	// So late that it cannot arrive in one read with the first content, which would have it retried unseen.
	"cut after content": {stream: true, script: weirtest.Always(weirtest.EndAfter(60)), said: strings.TrimSuffix(weirtest.Text(60), "."), err: "before the answer was complete", calls: 1},
	"final failure":     {script: weirtest.Always(weirtest.Status(503)), err: "503", calls: 4},
}

// The ways to put Weir before a provider at a base URL, which has the given format.
var ways = map[string]func(t *testing.T, url string, api weir.API) ask{
	"library": func(t *testing.T, url string, api weir.API) ask {
		transport, err := weir.New(weir.Config{
			Defaults: weir.Policy{
				Retry:    weir.Retry{BaseDelay: new(10 * time.Millisecond)},
				Timeouts: weir.Timeouts{Connect: new(connectTimeout)},
			},
			Providers: map[string]weir.Provider{"p": {API: api, BaseURL: url + "/v1"}},
			Models:    map[string]weir.Model{"m": {Provider: "p"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { transport.Close() })
		return ask{url: url, http: transport.Client()}
	},
	"gateway": func(t *testing.T, url string, api weir.API) ask {
		p := serve(t, `
defaults: {retry: {base_delay: 10ms}, timeouts: {connect: %v}}
providers: {p: {api: %s, base_url: '%s/v1'}}
models: {m: {provider: p}}`, connectTimeout, api, url)
		return ask{url: p.url, http: http.DefaultClient}
	},
}

func TestSDKs(t *testing.T) {
	for name, sdk := range map[string]struct {
		call client
		api  weir.API
		inGo bool
	}{
		"openai-go":              {openAIGo, weir.OpenAI, true},
		"openai-go to Anthropic": {openAIGo, weir.Anthropic, true},
		"anthropic-sdk-go":       {anthropicGo, weir.Anthropic, true},
		"go-genai":               {geminiGo, weir.Gemini, true},
		"openai-python":          {runtimes["python"].client("call.py"), weir.OpenAI, false},
		"openai-node":            {runtimes["js"].client("call.js"), weir.OpenAI, false},
	} {
		for way, connect := range ways {
			for title, tt := range cases {
				if !sdk.inGo && way == "library" {
					continue
				}
				t.Run(name+"/"+way+"/"+title, func(t *testing.T) {
					t.Parallel()
					provider := weirtest.New(weirtest.Config{Key: "test-key", OutputTokens: 80, Script: tt.script})
					server := httptest.NewServer(provider)
					t.Cleanup(server.Close)
					a := connect(t, server.URL, sdk.api)
					a.stream = tt.stream
					a.tool = tt.tool
					said, err := sdk.call(t, a)
					calls := provider.Stats().Calls
					wrongOutcome := (err == nil) != (tt.err == "")
					wrongError := err != nil && !strings.Contains(err.Error(), tt.err)
					if said != tt.said || calls != tt.calls || wrongOutcome || wrongError {
						t.Errorf("%q after %d calls, with error %v", said, calls, err)
					}
				})
			}
		}
	}
}
