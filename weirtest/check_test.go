package weirtest_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weir/weir/weirtest"
)

func TestRefusals(t *testing.T) {
	type when int
	const (
		never when = iota
		ifStrict
		always
	)
	const (
		chatCall     = `{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f"}}]}`
		chatResult   = `{"role":"tool","tool_call_id":"a"}`
		functionCall = `{"type":"function_call","call_id":"a","name":"f"}`
		output       = `{"type":"function_call_output","call_id":"a"}`
		toolUse      = `{"role":"assistant","content":[{"type":"tool_use","id":"a"}]}`
		toolResult   = `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}`
		user         = `{"role":"user","content":"Hi"}`
		geminiCall   = `{"role":"model","parts":[{"functionCall":{"name":"f"}}]}`
		geminiResult = `{"role":"user","parts":[{"functionResponse":{"name":"f"}}]}`
		geminiLoop   = geminiCall + "," + geminiResult
	)
	list := func(name string, items ...string) string { return `"` + name + `":[` + strings.Join(items, ",") + `]` }
	longID := strings.NewReplacer(`"a"`, `"`+strings.Repeat("a", 65)+`"`).Replace
	placeholder := strings.Replace(geminiLoop, `{"functionCall"`,
		`{"thoughtSignature":"skip_thought_signature_validator","functionCall"`, 1)

	tests := []struct {
		path, fields string
		refused      when
		words        string
	}{
		{chatPath, `"messages":[],"stop_sequences":[]`, always, "Unknown parameter: 'stop_sequences'"},
		{chatPath, `"messages":[],"top_k":1,"thinking":{},"reasoning":{},"provider":{}`, ifStrict, "'top_k'"},
		{chatPath, list("messages", `{"role":"user","content":[{"type":"input_text"}]}`), always, "'input_text'"},
		{chatPath, list("messages", user, chatResult), always, "must be a response to"},
		{chatPath, list("messages", chatCall, user, chatResult), always, "did not have response messages: a"},
		{chatPath, longID(list("messages", chatCall, chatResult)), ifStrict, "maximum length 40"},
		{chatPath, `"messages":[],"tools":[{"type":"function","name":"f"}]`, always, "tools[0].function.name"},
		{chatPath, `"messages":[],"tools":[{"type":"function","function":{"name":"a.b"}}]`, ifStrict, "pattern"},

		{responsesPath, `"input":"Hi","max_tokens":1`, always, "'max_tokens'"},
		{responsesPath, `"input":"Hi","client_metadata":{},"prompt_cache_key":"k","tools":[{"type":"web_search"}]`, never, ""},
		{responsesPath, list("input", chatResult), always, "tool_call_id"},
		{responsesPath, list("input", output), always, "No tool call found"},
		{responsesPath, list("input", functionCall), always, "No tool output found"},
		{responsesPath, longID(list("input", functionCall, output)), ifStrict, "maximum length 64"},
		{responsesPath, list("input", `{"role":"assistant","id":"x","content":"Hi"}`), ifStrict, "begins with 'msg'"},

		{messagesPath, `"messages":[],"seed":1`, always, "seed: Extra inputs"},
		{messagesPath, list("messages", user, toolResult), always, "unexpected `tool_use_id`"},
		{messagesPath, list("messages", user, toolUse, user, toolResult), always, "without `tool_result`"},
		{messagesPath, list("messages", user, toolUse, toolResult, user), never, ""},
		{messagesPath, list("messages", `{"role":"system","content":"Hi"}`, user), always, "messages.0.role"},
		{messagesPath, `"messages":[],"tools":[{"name":"a.b","input_schema":{}}]`, always, "should match pattern"},

		{geminiPath, `"contents":[],"temperature":1`, always, `Unknown name "temperature"`},
		{geminiPath, `"contents":[],"system_instruction":{}`, never, ""},
		{geminiPath, list("contents", geminiResult), always, "immediately after a function call"},
		{geminiPath, list("contents", placeholder, geminiResult), always, "number of function response parts"},
		{geminiPath, list("contents", geminiLoop), always, "missing a thought_signature"},
		{geminiPath, list("contents", geminiLoop, `{"role":"user","parts":[{"text":"More"}]}`), never, ""},
		{geminiPath, list("contents", placeholder), never, ""},
		{"/models/gemini-2.5-pro:generateContent", list("contents", geminiLoop), never, ""},
		{geminiPath, `"contents":[],"tools":[{"functionDeclarations":[{"name":"1"}]}]`, always, "Invalid function name"},
		{
			geminiPath, `"contents":[],"tools":[{"functionDeclarations":[{"name":"f","parameters":{"properties":{"a":{"const":1}}}}]}]`,
			ifStrict, `Unknown name "const"`,
		},
	}
	for _, test := range tests {
		body := `{"model":"m",` + test.fields + `}`
		if test.path == messagesPath {
			body = with(body, `"max_tokens":9`)
		}
		for _, strict := range []bool{false, true} {
			r := send(t, weirtest.New(weirtest.Config{Strict: strict}), test.path, body)
			ok := r.status == http.StatusOK
			if test.refused == always || (test.refused == ifStrict && strict) {
				ok = r.status == http.StatusBadRequest && strings.Contains(r.get("error.message"), test.words)
			}
			if !ok {
				t.Errorf("%s %s, strict %t: got %d %s", test.path, body, strict, r.status, r.body)
			}
		}
	}
}

func TestABetaMayAddFieldsButNotForeignOnes(t *testing.T) {
	for field, want := range map[string]int{"novelty": http.StatusOK, "seed": http.StatusBadRequest} {
		r := post(t.Context(), messagesPath, with(plain, `"max_tokens":9,"`+field+`":1`))
		r.Header.Set("Anthropic-Version", "2023-06-01")
		r.Header.Set("Anthropic-Beta", "novelty-1")
		equal(t, field, do(weirtest.New(weirtest.Config{}), r).status, want)
	}
}
