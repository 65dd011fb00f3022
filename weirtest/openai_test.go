package weirtest_test

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/weirtest"
)

const (
	chatTools     = `"tools":[{"type":"function","function":{"name":"a"}},{"type":"function","function":{"name":"b"}}]`
	responseTools = `"tools":[{"type":"web_search"},{"type":"function","name":"a"}]`
	response      = `{"model":"m","input":"eight ch"}`
	arguments     = `{"text":"1 2 3."}`
)

// In a stream, a path's values in all events are joined.
func TestFormats(t *testing.T) {
	type fields = map[string]string
	largeImage := `{"type":"image_url","image_url":{"url":"` + strings.Repeat("A", 1e5) + `"}}`
	for _, c := range []struct {
		name, path, body string
		want             fields
	}{
		{
			name: "chat",
			path: chatPath,
			body: plain,
			want: fields{
				"object":                    "chat.completion",
				"model":                     "m",
				"choices.0.message.content": "1 2 3.",
				"choices.0.finish_reason":   "stop",
				"usage":                     `{"prompt_tokens":2,"completion_tokens":3,"total_tokens":5}`,
			},
		},
		{
			name: "odd model",
			path: chatPath,
			body: `{"model":"a\"%s\n","messages":[]}`,
			want: fields{"model": "a\"%s\n"},
		},
		{
			name: "capped",
			path: chatPath,
			body: with(plain, `"max_tokens":9,"max_completion_tokens":2`),
			want: fields{
				"choices.0.message.content": "1 2.",
				"choices.0.finish_reason":   "length",
			},
		},
		{
			name: "image",
			path: chatPath,
			body: `{"model":"m","messages":[{"content":[` + largeImage + `]}]}`,
			want: fields{"usage.prompt_tokens": "765"},
		},
		{
			name: "stream",
			path: chatPath,
			body: streamed,
			want: fields{
				"choices.0.delta.content": "1 2 3.",
				"choices.0.delta.role":    "assistant",
				"choices.0.finish_reason": "stop",
				"usage":                   "",
			},
		},
		{
			name: "stream usage",
			path: chatPath,
			body: with(streamed, `"stream_options":{"include_usage":true}`),
			want: fields{"usage.total_tokens": "5"},
		},
		{
			name: "tool",
			path: chatPath,
			body: with(plain, chatTools),
			want: fields{
				"choices.0.message.tool_calls.0.function.name":      "a",
				"choices.0.message.tool_calls.0.function.arguments": arguments,
				"choices.0.finish_reason":                           "tool_calls",
			},
		},
		{
			name: "chosen tool",
			path: chatPath,
			body: with(streamed, chatTools+`,"tool_choice":{"type":"function","function":{"name":"b"}}`),
			want: fields{
				"choices.0.delta.tool_calls.0.id":                 "call_1",
				"choices.0.delta.tool_calls.0.function.name":      "b",
				"choices.0.delta.tool_calls.0.function.arguments": arguments,
			},
		},
		{
			name: "no tool",
			path: chatPath,
			body: with(plain, chatTools+`,"tool_choice":"none"`),
			want: fields{"choices.0.finish_reason": "stop"},
		},
		{
			name: "tool result",
			path: chatPath,
			body: `{"model":"m","messages":[{"role":"user"},{"role":"tool"}],` + chatTools + `}`,
			want: fields{"choices.0.finish_reason": "stop"},
		},
		{
			name: "response",
			path: "/responses",
			body: response,
			want: fields{
				"status":                  "completed",
				"output.0.content.0.text": "1 2 3.",
				"usage.total_tokens":      "5",
			},
		},
		{
			name: "capped response",
			path: "/responses",
			body: with(response, `"max_output_tokens":1`),
			want: fields{
				"status":                    "incomplete",
				"incomplete_details.reason": "max_output_tokens",
			},
		},
		{
			name: "response stream",
			path: "/responses",
			body: with(response, `"stream":true`),
			want: fields{
				"delta":                            "1 2 3.",
				"text":                             "1 2 3.",
				"response.output.0.content.0.text": "1 2 3.",
				"response.usage.total_tokens":      "5",
				"sequence_number":                  "012345678910",
			},
		},
		{
			name: "response tool",
			path: "/responses",
			body: with(response, responseTools+`,"stream":true`),
			want: fields{
				"delta":                       arguments,
				"item.name":                   "aa",
				"response.output.0.arguments": arguments,
			},
		},
		{
			name: "embeddings",
			path: "/embeddings",
			body: `{"model":"m","input":["four","eight ch"],"dimensions":3}`,
			want: fields{
				"data.#.index":       "[0,1]",
				"data.1.embedding.#": "3",
				"usage.total_tokens": "3",
			},
		},
		{
			name: "token ids",
			path: "/embeddings",
			body: `{"model":"m","input":[5,6,7]}`,
			want: fields{
				"data.#":              "1",
				"usage.prompt_tokens": "3",
			},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := do(weirtest.New(weirtest.Config{OutputTokens: 3}), post(t.Context(), c.path, c.body))
			get := r.get
			documents := []string{r.body}
			if strings.HasPrefix(r.header.Get("Content-Type"), "text/event-stream") {
				get = r.joined
				documents = r.events()
			}
			for _, d := range documents {
				if d != "[DONE]" && !json.Valid([]byte(d)) {
					t.Errorf("not JSON: %s", d)
				}
			}
			for path, want := range c.want {
				equal(t, path, get(path), want)
			}
		})
	}
}

func TestAResponseStreamFails(t *testing.T) {
	fault := weirtest.ErrorAfter(0).WithError("rate_limit_exceeded", "Try again in 17 seconds.")
	p := weirtest.New(weirtest.Config{Script: weirtest.Always(fault)})
	r := do(p, post(t.Context(), "/responses", with(response, `"stream":true`)))
	equal(t, "event", strings.Contains(r.body, "\n\nevent: response.failed\n"), true)
	equal(t, "error", r.joined("response.error"), `{"code":"rate_limit_exceeded","message":"Try again in 17 seconds."}`)
}

func TestEmbeddingsAgreeAcrossEncodings(t *testing.T) {
	const body = `{"model":"m","input":["a","b"]}`
	p := weirtest.New(weirtest.Config{})
	floats := do(p, post(t.Context(), "/embeddings", body))
	encoded := do(p, post(t.Context(), "/embeddings", with(body, `"encoding_format":"base64"`)))
	raw, _ := base64.StdEncoding.DecodeString(encoded.get("data.0.embedding"))
	var vector [8]float32
	if _, err := binary.Decode(raw, binary.LittleEndian, &vector); err != nil {
		t.Fatal(err)
	}
	for i, x := range vector {
		equal(t, "component", float32(gjson.Get(floats.body, "data.0.embedding."+strconv.Itoa(i)).Float()), x)
	}
	equal(t, "other input, same vector", floats.get("data.0.embedding") == floats.get("data.1.embedding"), false)
}

func TestModelListIsFree(t *testing.T) {
	p := weirtest.New(weirtest.Config{Models: []string{"a", "b"}, Quota: weirtest.Quota{RPD: 1}})
	for range 2 {
		r, _ := http.NewRequest(http.MethodGet, "http://provider.test/v1/models", nil)
		equal(t, "models", do(p, r).get("data.#.id"), `["a","b"]`)
	}
}

func TestInvalidRequests(t *testing.T) {
	p := weirtest.New(weirtest.Config{Key: "k", Models: []string{"m"}})
	for _, c := range []struct {
		key, path, body string
		status          int
		code            string
	}{
		{key: "k", path: chatPath, body: plain, status: 200},
		{key: "wrong", path: chatPath, body: plain, status: 401, code: "invalid_api_key"},
		{key: "k", path: "/files", body: plain, status: 404, code: "unknown_url"},
		{key: "k", path: chatPath, body: `{"model":"other","messages":[]}`, status: 404, code: "model_not_found"},
		{key: "k", path: chatPath, body: plain[:20], status: 400, code: "invalid_json"},
		{key: "k", path: chatPath, body: `[]`, status: 400, code: "missing_required_parameter"},
		{key: "k", path: chatPath, body: `{"model":"m"}`, status: 400, code: "missing_required_parameter"},
		{key: "k", path: "/responses", body: `{"model":"m"}`, status: 400, code: "missing_required_parameter"},
		{key: "k", path: "/embeddings", body: `{"model":"m","input":[]}`, status: 400, code: "missing_required_parameter"},
		{
			key:    "k",
			path:   "/embeddings",
			body:   `{"model":"m","input":"a","dimensions":-1}`,
			status: 400,
			code:   "invalid_value",
		},
	} {
		req := post(t.Context(), c.path, c.body)
		req.Header.Set("Authorization", "Bearer "+c.key)
		if r := do(p, req); r.status != c.status || r.get("error.code") != c.code {
			t.Errorf("%s %s: got %d %s, want %d %s", c.path, c.body, r.status, r.body, c.status, c.code)
		}
	}
	equal(t, "invalid", p.Stats().Invalid, 9)
}
