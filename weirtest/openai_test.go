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
	for _, c := range []struct {
		name, path, body string
		want             fields
	}{
		{"chat", chatPath, plain, fields{
			"object": "chat.completion", "model": "m", "choices.0.message.content": "1 2 3.", "choices.0.finish_reason": "stop",
			"usage": `{"prompt_tokens":2,"completion_tokens":3,"total_tokens":5}`,
		}},
		{"odd model", chatPath, `{"model":"a\"%s\n","messages":[]}`, fields{"model": "a\"%s\n"}},
		{"capped", chatPath, with(plain, `"max_tokens":9,"max_completion_tokens":2`), fields{"choices.0.message.content": "1 2.", "choices.0.finish_reason": "length"}},
		{"image", chatPath, `{"model":"m","messages":[{"content":[{"type":"image_url","image_url":{"url":"` + strings.Repeat("A", 1e5) + `"}}]}]}`, fields{"usage.prompt_tokens": "765"}},
		{"stream", chatPath, streamed, fields{"choices.0.delta.content": "1 2 3.", "choices.0.delta.role": "assistant", "choices.0.finish_reason": "stop", "usage": ""}},
		{"stream usage", chatPath, with(streamed, `"stream_options":{"include_usage":true}`), fields{"usage.total_tokens": "5"}},
		{"tool", chatPath, with(plain, chatTools), fields{
			"choices.0.message.tool_calls.0.function.name": "a", "choices.0.message.tool_calls.0.function.arguments": arguments, "choices.0.finish_reason": "tool_calls",
		}},
		{"chosen tool", chatPath, with(streamed, chatTools+`,"tool_choice":{"type":"function","function":{"name":"b"}}`), fields{
			"choices.0.delta.tool_calls.0.id": "call_1", "choices.0.delta.tool_calls.0.function.name": "b", "choices.0.delta.tool_calls.0.function.arguments": arguments,
		}},
		{"no tool", chatPath, with(plain, chatTools+`,"tool_choice":"none"`), fields{"choices.0.finish_reason": "stop"}},
		{"tool result", chatPath, `{"model":"m","messages":[{"role":"user"},{"role":"tool"}],` + chatTools + `}`, fields{"choices.0.finish_reason": "stop"}},
		{"response", "/responses", response, fields{"status": "completed", "output.0.content.0.text": "1 2 3.", "usage.total_tokens": "5"}},
		{"capped response", "/responses", with(response, `"max_output_tokens":1`), fields{"status": "incomplete", "incomplete_details.reason": "max_output_tokens"}},
		{"response stream", "/responses", with(response, `"stream":true`), fields{
			"delta": "1 2 3.", "text": "1 2 3.", "response.output.0.content.0.text": "1 2 3.", "response.usage.total_tokens": "5", "sequence_number": "012345678910",
		}},
		{"response tool", "/responses", with(response, responseTools+`,"stream":true`), fields{
			"delta": arguments, "item.name": "aa", "response.output.0.arguments": arguments,
		}},
		{"embeddings", "/embeddings", `{"model":"m","input":["four","eight ch"],"dimensions":3}`, fields{"data.#.index": "[0,1]", "data.1.embedding.#": "3", "usage.total_tokens": "3"}},
		{"token ids", "/embeddings", `{"model":"m","input":[5,6,7]}`, fields{"data.#": "1", "usage.prompt_tokens": "3"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := do(weirtest.New(weirtest.Config{OutputTokens: 3}), post(t.Context(), c.path, c.body))
			get, documents := r.get, []string{r.body}
			if strings.HasPrefix(r.header.Get("Content-Type"), "text/event-stream") {
				get, documents = r.joined, r.events()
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
	p := weirtest.New(weirtest.Config{Script: weirtest.Always(weirtest.ErrorAfter(0).WithError("rate_limit_exceeded", "Try again in 17 seconds."))})
	r := do(p, post(t.Context(), "/responses", with(response, `"stream":true`)))
	equal(t, "event", strings.Contains(r.body, "\n\nevent: response.failed\n"), true)
	equal(t, "error", r.joined("response.error"), `{"code":"rate_limit_exceeded","message":"Try again in 17 seconds."}`)
}

func TestEmbeddingsAgreeAcrossEncodings(t *testing.T) {
	const body = `{"model":"m","input":["a","b"]}`
	p := weirtest.New(weirtest.Config{})
	floats := do(p, post(t.Context(), "/embeddings", body))
	raw, _ := base64.StdEncoding.DecodeString(do(p, post(t.Context(), "/embeddings", with(body, `"encoding_format":"base64"`))).get("data.0.embedding"))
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
		{"k", chatPath, plain, 200, ""},
		{"wrong", chatPath, plain, 401, "invalid_api_key"},
		{"k", "/files", plain, 404, "unknown_url"},
		{"k", chatPath, `{"model":"other","messages":[]}`, 404, "model_not_found"},
		{"k", chatPath, plain[:20], 400, "invalid_json"},
		{"k", chatPath, `[]`, 400, "missing_required_parameter"},
		{"k", chatPath, `{"model":"m"}`, 400, "missing_required_parameter"},
		{"k", "/responses", `{"model":"m"}`, 400, "missing_required_parameter"},
		{"k", "/embeddings", `{"model":"m","input":[]}`, 400, "missing_required_parameter"},
		{"k", "/embeddings", `{"model":"m","input":"a","dimensions":-1}`, 400, "invalid_value"},
	} {
		req := post(t.Context(), c.path, c.body)
		req.Header.Set("Authorization", "Bearer "+c.key)
		if r := do(p, req); r.status != c.status || r.get("error.code") != c.code {
			t.Errorf("%s %s: got %d %s, want %d %s", c.path, c.body, r.status, r.body, c.status, c.code)
		}
	}
	equal(t, "invalid", p.Stats().Invalid, 9)
}
