package enginetest

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
)

// withParams returns a configuration whose one model is known to its provider as "chat".
func withParams(api weir.API, p weir.Params) weir.Config {
	c := Pair(weir.Policy{}, 1)
	c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", APIKey: "key", API: api}
	c.Models["a"] = weir.Model{Provider: "a", Name: "chat", Params: &p}
	return c
}

func TestParamsKeepOtherBytes(t *testing.T) {
	const (
		messages = "/v1/messages"
		gemini   = "/v1beta/models/chat:generateContent"
		turns    = `"model":"chat", "messages":[{"role":"user","content":"H\u0069"}]`
		contents = `"contents":[{"parts":[{"text":"Hi"}]}]`
	)
	topK := map[string]any{"top_k": 40}
	for _, tt := range []struct {
		name       string
		api        weir.API
		path       string
		params     weir.Params
		body, want string
	}{
		{"chat", weir.OpenAI, ChatPath, weir.Params{Drop: []string{"seed", "absent"}, Set: topK, MaxOutput: 100},
			`{"seed":1,` + turns + `, "top_k" : 1.50,"max_tokens":-1,"max_completion_tokens":900}`,
			`{` + turns + `, "top_k" : 40,"max_tokens":100,"max_completion_tokens":100}`},
		{"a lower cap stays", weir.OpenAI, ChatPath, weir.Params{MaxOutput: 100},
			`{` + turns + `,"max_tokens":5e1}`, `{` + turns + `,"max_tokens":5e1}`},
		{"responses", weir.OpenAI, "/v1/responses", weir.Params{Set: map[string]any{"reasoning.effort": "low"}, MaxOutput: 100},
			`{"model":"chat","input":"Hi"}`, `{"model":"chat","input":"Hi","reasoning":{"effort":"low"},"max_output_tokens":100}`},
		{"embeddings", weir.OpenAI, "/v1/embeddings", weir.Params{Set: map[string]any{"dimensions": 8}, MaxOutput: 100},
			`{"model":"chat","input":"Hi"}`, `{"model":"chat","input":"Hi","dimensions":8}`},
		{"thinking is lowered", weir.Anthropic, messages, weir.Params{MaxOutput: 5000},
			`{` + turns + `,"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":16000}}`,
			`{` + turns + `,"max_tokens":5000,"thinking":{"type":"enabled","budget_tokens":4000}}`},
		{"thinking has no room", weir.Anthropic, messages, weir.Params{MaxOutput: 1024},
			`{` + turns + `,"max_tokens":32000,"thinking":{"type":"enabled","budget_tokens":16000}}`, `{` + turns + `,"max_tokens":1024}`},
		{"the caller's own budget stays", weir.Anthropic, messages, weir.Params{MaxOutput: 5000},
			`{` + turns + `,"max_tokens":2000,"thinking":{"type":"enabled","budget_tokens":1999}}`,
			`{` + turns + `,"max_tokens":2000,"thinking":{"type":"enabled","budget_tokens":1999}}`},
		{"counting", weir.Anthropic, messages + "/count_tokens", weir.Params{Drop: []string{"x"}, Set: topK, MaxOutput: 9},
			`{` + turns + `,"x":1}`, `{` + turns + `}`},
		{"gemini", weir.Gemini, gemini,
			weir.Params{Drop: []string{"generationConfig.topP"}, Set: map[string]any{"generationConfig.topK": 4}, MaxOutput: 1000},
			`{` + contents + `,"generation_config":{"top_p":1,"thinking_config":{"thinking_budget":9000}}}`,
			`{` + contents + `,"generation_config":{"thinking_config":{"thinking_budget":800},"topK":4,"maxOutputTokens":1000}}`},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			r := RigFor(t, withParams(tt.api, tt.params), Canned(400, "{}"))
			r.Post(tt.path, tt.body)
			Equal(t, "sent", r.Sent()[0].Body, tt.want)
		})
	}
}

func TestParams(t *testing.T) {
	for api, fields := range map[weir.API][3]string{
		weir.OpenAI:    {"temperature", "top_p", "max_tokens"},
		weir.Anthropic: {"temperature", "top_k", "max_tokens"},
		weir.Gemini:    {"generationConfig.temperature", "generationConfig.topK", "generationConfig.maxOutputTokens"},
	} {
		Virtual(t, "after a translation to "+string(api), func(t *testing.T) {
			params := weir.Params{Drop: fields[:1], Set: map[string]any{fields[1]: 1}, MaxOutput: 50}
			r := RigFor(t, withParams(api, params), Healthy())
			const body = `{"model":"chat","input":"Hi","temperature":0.5,"max_output_tokens":900}`
			path, sent := "/v1/responses", body
			if api == weir.OpenAI {
				path, sent = "/v1/messages", With(Plain, `"temperature":0.5,"max_tokens":900`)
			}
			for i, body := range []string{sent, With(sent, `"stream":true`)} {
				r.Post(path, body).Want(t, 200, "X-Weir-Dropped", fields[0])
				Equal(t, "fields", fmt.Sprint(gjson.GetMany(r.Sent()[i].Body, fields[:]...)), "[ 1 50]")
			}
		})
	}
	Virtual(t, "a budget reckons with the cap that is sent, from a reload on", func(t *testing.T) {
		c := withParams(weir.OpenAI, weir.Params{})
		change(c, "a", func(m *weir.Model) { m.Price = &weir.Price{Output: 1000} })
		c.Clients = map[string]weir.Client{"app": {Budget: &weir.Budget{USD: 1, Per: weir.Day}}}
		r := RigFor(t, c, Healthy())
		body := With(Plain, `"max_tokens":30000`)
		r.As("app", body).Want(t, 429, "X-Weir-Reason", "budget_exceeded")
		c.Models["a"].Params.MaxOutput = 100
		r.MustReload(t, c)
		r.As("app", body).Want(t, 200)
		Equal(t, "status", r.statusOf("a").Params.MaxOutput, 100)
	})
	Virtual(t, "a fallback gets the caller's own body", func(t *testing.T) {
		c := four(routes{"chat": listed("a b")})
		change(c, "a", func(m *weir.Model) { m.Params = &weir.Params{Drop: []string{"seed"}} })
		r := RigFor(t, c, Canned(503, "{}"), Healthy())
		r.Chat(With(Plain, `"seed":1`)).Want(t, 200, "X-Weir-Dropped", "")
		Equal(t, "a has it", strings.Contains(r.Sent()[0].Body, "seed"), false)
		Equal(t, "b's body", r.Sent()[1].Body, Named(With(Plain, `"seed":1`), "b"))
	})
	Virtual(t, "a signed request is untouched", func(t *testing.T) {
		r := RigFor(t, withParams(weir.OpenAI, weir.Params{MaxOutput: 5}), Healthy())
		r.Post("http://a"+ChatPath, Plain, "Authorization", "AWS4-HMAC-SHA256 Credential=x, Signature=y")
		Equal(t, "body", r.Sent()[0].Body, Plain)
	})
	for want, params := range map[string]weir.Params{
		`params.drop.0: "stream" cannot be`:   {Drop: []string{"stream"}},
		`params.set.model: "model" cannot be`: {Set: map[string]any{"model": "x"}},
		"params.drop.0: must be a field's":    {Drop: []string{"a..b"}},
		"params.set.x: must be a value":       {Set: map[string]any{"x": math.NaN()}},
		"params.max_output: must not be":      {MaxOutput: -1},
	} {
		_, err := withParams(weir.OpenAI, params).Resolve()
		Contains(t, "the error", fmt.Sprint(err), want)
	}
}

func TestParamsKeepToTheirFormat(t *testing.T) {
	const responses, embeddings = "/v1/responses", "/v1/embeddings"
	const input = `{"model":"chat","input":"Hi"}`
	forOpenAI := map[string]any{"seed": 1, "text.verbosity": "low", "top_p": 1, "dimensions": 8, "novel": 1}
	forGemini := map[string]any{"generationConfig.topK": 3, "top_p": 1}
	for _, c := range []struct {
		api        weir.API
		set        map[string]any
		path, body string
		want       string
	}{
		{weir.OpenAI, forOpenAI, ChatPath, Plain, "novel seed top_p"},
		{weir.OpenAI, forOpenAI, responses, input, "novel text.verbosity top_p"},
		{weir.OpenAI, forOpenAI, embeddings, input, "dimensions novel"},
		{weir.OpenAI, map[string]any{"title": "x"}, ChatPath, Plain, "title"}, // Only Gemini is known to have it.
		{weir.Gemini, forGemini, ChatPath, Plain, "top_p"},
		{weir.Gemini, forGemini, responses, input, "generationConfig.topK"},
	} {
		Virtual(t, string(c.api)+c.path, func(t *testing.T) {
			r := RigFor(t, withParams(c.api, weir.Params{Set: c.set}), Healthy())
			r.Post(c.path, c.body).Want(t, 200)
			var got []string
			for field := range c.set {
				if gjson.Get(r.Sent()[0].Body, field).Exists() {
					got = append(got, field)
				}
			}
			slices.Sort(got)
			Equal(t, "the fields set", strings.Join(got, " "), c.want)
		})
	}
}

func TestASetCapReplacesItsSibling(t *testing.T) {
	for set, callers := range map[string]string{"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"} {
		Virtual(t, set, func(t *testing.T) {
			r := RigFor(t, withParams(weir.OpenAI, weir.Params{Set: map[string]any{set: 100}}), Healthy())
			r.Chat(With(Plain, `"`+callers+`":9000`)).Want(t, 200)
			Equal(t, "caps", fmt.Sprint(gjson.GetMany(r.Sent()[0].Body, set, callers)), "[100 ]")
		})
	}
}
