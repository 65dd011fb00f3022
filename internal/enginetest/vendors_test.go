package enginetest

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestNativeFormats(t *testing.T) {
	overloaded := func(after int) weirtest.Fault {
		return weirtest.ErrorAfter(after).WithError("overloaded_error", "Overloaded")
	}
	Virtual(t, "Anthropic's overload before content is unseen", func(t *testing.T) {
		r := RigFor(t, speaking(weir.Anthropic, weir.Anthropic), Faulty(overloaded(0)), Keyed("key-of-b"))
		got := r.Post(messagesPath, With(message, `"stream":true`), "X-Api-Key", "the caller's")
		got.Want(t, 200, "X-Weir-Model", "b", "X-Weir-Attempts", "3")
		Equal(t, "message_start events", strings.Count(got.Body, "event: message_start"), 1)
	})
	Virtual(t, "after content it is a typed error, and counts against the model", func(t *testing.T) {
		c := speaking(weir.Anthropic)
		c.Defaults.Breaker.ConsecutiveFailures = new(1)
		r := RigFor(t, c, Faulty(overloaded(1)))
		got := r.Post(messagesPath, With(message, `"stream":true`))
		Contains(t, "the stream", got.Body, "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"")
		_, broke := errors.AsType[*weir.StreamError](got.Err)
		Equal(t, "a StreamError", broke, true)
		got = r.Post(messagesPath, message)
		got.Want(t, 503, "X-Weir-Reason", "circuit_open")
		Equal(t, "the type of Weir's own error", gjson.Get(got.Body, "[type,error.type]").Raw, `["error","overloaded_error"]`)
	})
	Virtual(t, "if it never passes, it is a 529", func(t *testing.T) {
		got := RigFor(t, speaking(weir.Anthropic), Faulty(overloaded(0))).Post(messagesPath, With(message, `"stream":true`))
		got.Want(t, 529, "X-Should-Retry", "false")
		Equal(t, "body", got.Body, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`)
	})
	Virtual(t, "Anthropic's limit headers are learned", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 60, Burst: 2}})
		r := RigFor(t, speaking(weir.Anthropic), p)
		for range 30 {
			r.Post(messagesPath, message).Want(t, 200)
		}
		Equal(t, "refused", p.Stats().Refused, 0)
	})
	Virtual(t, "counting tokens is free, and outside the quota", func(t *testing.T) {
		c := speaking(weir.Anthropic)
		c.Defaults.Limits.RPM = new(1)
		r := RigFor(t, c, Healthy())
		for range 3 {
			r.Post(messagesPath+"/count_tokens", message).Want(t, 200, "X-Weir-Waited-Ms", "0")
		}
		Equal(t, "usage", r.EventsOf(weir.EventCall)[0].Usage, weir.Usage{})
		Equal(t, "models shown", len(r.Snapshot().Models), 1)
	})
	Virtual(t, "Gemini's model is in the path, and its wait in the body", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{Key: "key-of-a", Quota: weirtest.Quota{RPM: 6, Burst: 1}})
		r := RigFor(t, speaking(weir.Gemini), p)
		r.Post(geminiPath+"&key=callers", contents).Want(t, 200)
		Between(t, "the second call", r.Post(geminiPath, contents).Took, 10*second, 11*second)
		first := r.Sent()[0]
		Equal(t, "path", first.Path, "/v1/models/a:streamGenerateContent")
		Equal(t, "query", first.Query, "alt=sse")
		Equal(t, "body", first.Body, contents)
		Equal(t, "usage", r.EventsOf(weir.EventCall)[0].Usage, weir.Usage{Input: 2, Output: 16, Unpriced: true})
	})
	Virtual(t, "Gemini's cut stream ends in its own kind of error", func(t *testing.T) {
		got := RigFor(t, speaking(weir.Gemini), Faulty(weirtest.EndAfter(2))).Post(geminiPath, contents)
		Contains(t, "the stream", got.Body, "\r\n\r\n{\"error\":{\"code\":502,", `"status":"UNAVAILABLE"`)
	})
	Virtual(t, "Gemini's embeddings name the model in the body too", func(t *testing.T) {
		const batch = `{"requests":[{"model":"models/chat","content":{"parts":[{"text":"models/chat"}]}},{"model":"models\/chat"}]}`
		r := RigFor(t, speaking(weir.Gemini), Canned(200, `{"embeddings":[{"values":[0.5]}]}`))
		r.Post("/v1beta/models/chat:batchEmbedContents", batch).Want(t, 200)
		const renamed = `{"requests":[{"model":"models/a","content":{"parts":[{"text":"models/chat"}]}},{"model":"models/a"}]}`
		Equal(t, "sent", r.Sent()[0].Body, renamed)
	})
	Virtual(t, "a cut stream's usage is an estimate, even if some was reported", func(t *testing.T) {
		const start = `data: {"type":"message_start","message":{"usage":{"input_tokens":7,"output_tokens":4}}}` + "\n\n"
		r := RigFor(t, speaking(weir.Anthropic), Canned(200, start))
		r.Post(messagesPath, With(message, `"stream":true`)).Want(t, 502)
		Equal(t, "usage", r.EventsOf(weir.EventAttempt)[0].Usage, weir.Usage{Input: 7, Output: 4, Estimated: true, Unpriced: true})
	})
	Virtual(t, "a response in the background is charged its cap", func(t *testing.T) {
		r := RigFor(t, speaking(weir.OpenAI), Canned(200, `{"id":"resp_1","status":"queued","usage":null}`))
		r.Post("/v1/responses", `{"model":"chat","input":"Hello...","background":true,"max_output_tokens":500}`).Want(t, 200)
		Equal(t, "usage", r.EventsOf(weir.EventCall)[0].Usage, weir.Usage{Input: 2, Output: 500, Estimated: true, Unpriced: true})
	})
	Virtual(t, "Azure's version goes to no vendor that is known to be another", func(t *testing.T) {
		r := RigFor(t, speaking(weir.OpenAI, weir.Gemini), Faulty(weirtest.Status(503)), Healthy())
		r.Post("/openai/deployments/chat/chat/completions?api-version=1", `{"messages":[]}`).Want(t, 200, "X-Weir-Model", "b")
		Equal(t, "queries", r.Sent()[0].Query+"|"+r.Sent()[2].Query, "api-version=1|")
	})
	Virtual(t, "a provider's headers go with a caller's key that a translation has moved", func(t *testing.T) {
		c := Pair(weir.Policy{}, 1)
		c.Providers["a"] = weir.Provider{
			BaseURL: "http://a/v1",
			API:     weir.Anthropic,
			Headers: map[string]string{"Anthropic-Workspace-Id": "w"},
		}
		r := RigFor(t, c, Healthy())
		r.Chat(Plain, "Authorization", "Bearer mine").Want(t, 200)
		Equal(t, "sent", r.Sent()[0].Header.Get("X-Api-Key")+" "+r.Sent()[0].Header.Get("Anthropic-Workspace-Id"), "mine w")
	})
	Virtual(t, "Azure's paths and key header", func(t *testing.T) {
		c := Pair(weir.Policy{}, 2)
		c.Providers["a"] = weir.Provider{BaseURL: "http://a/openai?api-version=1", Vendor: "azure", APIKey: "key-of-a"}
		r := RigFor(t, c, Faulty(weirtest.Status(503)), Healthy())
		r.Post("/openai/deployments/chat/chat/completions", `{"messages":[]}`, "Api-Key", "callers").Want(t, 200, "X-Weir-Model", "b")
		azure := r.Sent()[0]
		Equal(t, "path to Azure", azure.Path, "/openai/deployments/a/chat/completions")
		Equal(t, "query to Azure", azure.Query, "api-version=1")
		Equal(t, "key to Azure", azure.Header.Get("Api-Key"), "key-of-a")
		other := r.Sent()[2]
		Equal(t, "path to the other", other.Path, "/v1/chat/completions")
		Equal(t, "body to the other", other.Body, `{"messages":[],"model":"b"}`)
		Equal(t, "Azure's key header to the other", other.Header.Get("Api-Key"), "")
	})
	Virtual(t, "a signed request is never altered", func(t *testing.T) {
		c := Pair(weir.Policy{MaxTokens: new(9), Limits: weir.Limits{TPM: new(9000)}}, 2)
		r := RigFor(t, c, FaultyAtFirst(1, weirtest.Status(503)))
		for i := range 2 {
			header := []string{
				"Authorization", fmt.Sprint("AWS4-HMAC-SHA256 Credential=ID/20261225, Signature=", i),
				"Accept-Encoding", "identity",
				"X-Weir-Priority", "low",
			}
			r.Post("http://aws/v1/chat/completions", Streamed, header...).Want(t, 200)
			last := r.Sent()[len(r.Sent())-1]
			Equal(t, "host", last.Host, "aws")
			Equal(t, "body", last.Body, Streamed)
			Equal(t, "headers", fmt.Sprint(last.Header), fmt.Sprint(Request(t.Context(), "/", "", header...).Header))
		}
		Equal(t, "lanes, with the two that are listed", len(r.Snapshot().Models), 3)
	})
}
