package enginetest

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestAcrossVendors(t *testing.T) {
	down := func() *weirtest.Provider { return Faulty(weirtest.Status(503)) }
	for _, api := range []weir.API{weir.Anthropic, weir.Gemini} {
		for _, body := range []string{Plain, Streamed} {
			Virtual(t, "a chat call is served by "+string(api), func(t *testing.T) {
				r := RigFor(t, speaking(weir.OpenAI, api), down(), Keyed("key-of-b"))
				got := r.Chat(body)
				got.Want(t, 200, "X-Weir-Model", "b")
				Equal(t, "text", got.Text(), weirtest.Text(16))
				paths := map[weir.API]string{weir.Anthropic: "/v1/messages", weir.Gemini: "/v1/openai/chat/completions"}
				Equal(t, "path", r.Sent()[2].Path, paths[api])
				Equal(t, "[DONE]", strings.HasSuffix(got.Body, "data: [DONE]\n\n"), body == Streamed)
				Equal(t, "usage shown", strings.Contains(got.Body, "total_tokens"), body == Plain)
			})
		}
	}
	Virtual(t, "the caller's key moves to Anthropic's header, and what is dropped is named", func(t *testing.T) {
		c := speaking(weir.Anthropic)
		c.Providers["a"] = weir.Provider{API: weir.Anthropic, BaseURL: "http://a/v1"}
		r := RigFor(t, c, Healthy())
		r.Chat(With(Plain, `"store":true`), "Authorization", "Bearer mine").Want(t, 200, "X-Weir-Dropped", "store")
		Equal(t, "keys sent", r.Sent()[0].Header.Get("X-Api-Key")+r.Sent()[0].Header.Get("Authorization"), "mine")
	})
	Virtual(t, "a refused translation is not the caller's fault", func(t *testing.T) {
		picky := Canned(400, `{"type":"error","error":{"type":"invalid_request_error","message":"No temperature."}}`)
		blip := FaultyAtFirst(2, weirtest.Status(503))
		got := RigFor(t, speaking(weir.OpenAI, weir.Anthropic), blip, picky).Chat(Plain)
		got.Want(t, 200, "X-Weir-Model", "a", "X-Weir-Attempts", "4")
		RigFor(t, speaking(weir.Anthropic, weir.OpenAI), picky, Healthy()).Chat(Plain).Want(t, 200, "X-Weir-Model", "b")
		alone := RigFor(t, speaking(weir.Anthropic), picky).Chat(Plain)
		alone.Want(t, 400, "X-Weir-Attempts", "1")
		Contains(t, "the error", alone.Body, "No temperature.")
	})
	Virtual(t, "what is not a message is not translated into an empty answer", func(t *testing.T) {
		r := RigFor(t, speaking(weir.Anthropic, weir.OpenAI), Canned(200, `{"status":"ok"}`), Healthy())
		r.Chat(Plain).Want(t, 200, "X-Weir-Model", "b")
	})
	Virtual(t, "errors come in the caller's format", func(t *testing.T) {
		got := RigFor(t, speaking(weir.Anthropic), Faulty(weirtest.Status(400))).Chat(Plain)
		Equal(t, "Anthropic's", got.Body, `{"error":{"type":"invalid_request_error","message":"Bad Request (simulated)."}}`)
		got = RigFor(t, speaking(weir.Gemini), Canned(400, `[{"error":{"code":400,"message":"No."}}]`)).Chat(Plain)
		Equal(t, "Gemini's", got.Body, `{"error":{"code":400,"message":"No."}}`)
		got = RigFor(t, speaking(weir.Anthropic), Faulty(weirtest.EndAfter(3))).Chat(Streamed)
		Contains(t, "a cut stream", got.Body, "\n\ndata: {\"error\":")
		Equal(t, "its text", got.Text(), "1 2 3")
		Equal(t, "[DONE]", strings.Contains(got.Body, "[DONE]"), false)
	})
	Virtual(t, "another provider's tool ids work, there and back", func(t *testing.T) {
		const toolUse = `,{"role":"assistant",` +
			`"tool_calls":[{"id":"functions.Bash:0","function":{"name":"Bash","arguments":"{}"}}]},` +
			`{"role":"tool","tool_call_id":"functions.Bash:0","content":"ok"}`
		history := `{"model":"chat","tools":[{"type":"function","function":{"name":"Bash"}}],"tool_choice":"required",` +
			`"messages":[{"role":"user","content":"Go."}` + strings.Repeat(toolUse, 2)
		a := down()
		r := RigFor(t, speaking(weir.OpenAI, weir.Anthropic), a, Healthy())
		answer := gjson.Get(r.Chat(history+"]}").Body, "choices.0.message")
		a.SetScript(nil)
		id := answer.Get("tool_calls.0.id").Raw
		next := history + "," + answer.Raw + `,{"role":"tool","content":"ok","tool_call_id":` + id + `}]}`
		r.Chat(next).Want(t, 200, "X-Weir-Model", "a")
		Contains(t, "the next turn", r.Sent()[3].Body, `"functions.Bash:0"`, `"toolu_1"`)
	})
	Virtual(t, "a model that cannot serve a request is skipped, with the reason", func(t *testing.T) {
		r := RigFor(t, speaking(weir.Anthropic, weir.OpenAI), Healthy())
		skipped := r.Chat(With(Plain, `"logprobs":true`))
		skipped.Want(t, 200, "X-Weir-Model", "b", "X-Weir-Reason", "unsupported_request", "X-Weir-Attempts", "1")
		Contains(t, "the event", r.EventsOf(weir.EventFallback)[0].Cause, "logprobs")
		got := RigFor(t, speaking(weir.Anthropic, weir.Gemini), Healthy()).Post("/v1/responses", `{"model":"chat","input":"Hi","conversation":"c"}`)
		got.Want(t, 400, "X-Weir-Reason", "unsupported_request")
		Contains(t, "the error", got.Body, "cannot keep conversation")
		got = RigFor(t, speaking(weir.Anthropic), Healthy()).Post("/v1/embeddings", `{"model":"chat","input":"Hi"}`)
		got.Want(t, 400, "X-Weir-Reason", "unsupported_request")
		Contains(t, "the error", got.Body, "anthropic format", "embeddings call")
	})
	Virtual(t, "it costs the first model none of its retries, and hides no error", func(t *testing.T) {
		r := RigFor(t, speaking(weir.OpenAI, weir.Anthropic), down(), Healthy())
		r.Chat(With(Plain, `"logprobs":true`)).Want(t, 503, "X-Weir-Model", "a")
		Equal(t, "hosts", r.Hosts(), "aaaa")
	})
	Virtual(t, "the cap gets the name that the provider knows", func(t *testing.T) {
		c := Pair(weir.Policy{}, 2)
		c.Providers["b"] = weir.Provider{BaseURL: "http://b/v1", Vendor: "mistral"}
		r := RigFor(t, c, down(), Healthy())
		r.Chat(With(Plain, `"max_completion_tokens":5`))
		Contains(t, "to the first", r.Sent()[0].Body, `"max_completion_tokens":5`)
		Contains(t, "to Mistral", r.Sent()[2].Body, `"max_tokens":5`)
	})
}

func TestAnUnfitFallbackHidesNothing(t *testing.T) {
	Virtual(t, "one with a smaller context", func(t *testing.T) {
		small := Canned(400, `{"error":{"code":"context_length_exceeded"}}`)
		NewRig(t, weir.Policy{}, FaultyAtFirst(2, weirtest.Status(503)), small).Chat(Plain).Want(t, 200, "X-Weir-Model", "a")
		NewRig(t, weir.Policy{}, Faulty(weirtest.Status(503)), small).Chat(Plain).Want(t, 503, "X-Weir-Model", "a")
	})
	Virtual(t, "after a timeout", func(t *testing.T) {
		c := speaking(weir.OpenAI, weir.Anthropic)
		c.Defaults.Timeouts.Attempt = new(second)
		RigFor(t, c, Faulty(weirtest.BlackHole())).Chat(With(Plain, `"n":2`)).Want(t, 504, "X-Weir-Model", "a", "X-Weir-Attempts", "4")
	})
	Virtual(t, "beside a budget, which counts the largest cap", func(t *testing.T) {
		c := priced(speaking(weir.Anthropic, weir.OpenAI), "b", weir.Price{Output: 1000})
		c.Clients = map[string]weir.Client{"k": {Budget: &weir.Budget{USD: 1, Per: weir.Day}}}
		got := RigFor(t, c, Healthy()).As("k", With(Plain, `"n":2,"max_tokens":4000,"max_output_tokens":1`))
		got.Want(t, 429, "X-Weir-Reason", "budget_exceeded")
	})
}
