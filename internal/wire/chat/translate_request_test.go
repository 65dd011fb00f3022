package chat

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const (
	greeting = `"messages":[{"role":"user","content":"Hi"}]`
	oneTool  = `"tools":[{"type":"function","function":{"name":"f"}}],`
	toolLoop = `"messages":[{"role":"user","content":"Hi"},
		{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":{"z":1}}},{"id":"b","function":{"name":"f"}}]},
		{"role":"tool","tool_call_id":"b","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,QUJD"}}]},
		{"role":"tool","tool_call_id":"a","name":"f","content":"A"}]`
	lateSystemTurn = `"messages":[{"role":"system","content":"S"},{"role":"user","content":"U"},{"role":"developer","content":"D"}]`
)

func decodeRequest(body string) (*ir.Request, ir.Replier, error) {
	return Format{}.DecodeRequest(&ir.Incoming{Request: &format.Request{Body: []byte(body), Model: "asked"}})
}

// roundTrip takes a request through the neutral form. The body is nil if there is an objection.
func roundTrip(body, vendor string) (*ir.Request, []byte, error) {
	r, _, err := decodeRequest(body)
	if err != nil {
		return nil, nil, err
	}
	r.Prepare(&policy)
	if r.Objection() != nil {
		return r, nil, nil
	}
	_, sent := Format{}.EncodeRequest(r, &ir.Target{Model: "m", Vendor: vendor, MaxTokens: 7, CapField: "max_completion_tokens"})
	if r.Objection() != nil {
		return r, nil, nil
	}
	return r, sent, nil
}

func userPart(part string) string { return `"messages":[{"role":"user","content":[` + part + `]}]` }

var requestCases = []struct{ vendor, members, path, want, dropped string }{
	{"", greeting, "@this", `{"model":"m","messages":[{"role":"user","content":"Hi"}],"max_completion_tokens":7}`, ""},
	{"", `"max_completion_tokens":3,"max_tokens":4,` + greeting, "max_completion_tokens", "3", ""},
	{"", `"n":1.0,"seed":null,"modalities":[ "text" ],"stop":"END","store":true,` + greeting, "stop", `["END"]`, "store"},
	{"", `"safety_identifier":"hash","user":"mail",` + greeting, "user", `"hash"`, "user"},
	{"", `"user":"` + strings.Repeat("u", 65) + `",` + greeting, "user", "", "user"},
	{"", `"top_k":5,"temperature":2.5,` + greeting, "[top_k,temperature]", "[]", "top_k temperature"},
	{"vllm", `"top_k":5,` + greeting, "top_k", "5", ""},
	{"mistral", `"seed":5,"user":"u",` + greeting, "[random_seed,seed,user]", "[5]", "user"},
	{"", `"reasoning_effort":"max",` + greeting, "reasoning_effort", `"high"`, ""},
	{"openai", `"reasoning":{"max_tokens":100},` + greeting, "reasoning_effort", `"minimal"`, ""},
	{"", `"parallel_tool_calls":false,"tool_choice":"none",` + greeting, "[parallel_tool_calls,tool_choice]", "[]", ""},
	{"", oneTool + `"parallel_tool_calls":false,"tool_choice":"any",` + greeting, "[parallel_tool_calls,tool_choice]", `[false,"required"]`, ""},
	{"", oneTool + `"tool_choice":{"function":{"name":"f"}},` + greeting, "tool_choice", `{"type":"function","function":{"name":"f"}}`, ""},
	{
		"", `"response_format":{"type":"json_schema","json_schema":{"strict":true,"schema":{"b":1,"a":2}}},` + greeting,
		"response_format.json_schema", `{"name":"response","schema":{"b":1,"a":2},"strict":true}`, "",
	},
	{"", `"response_format":{"type":"json_object"},` + greeting, "messages.#.content", `["Answer in JSON.","Hi"]`, ""},
	{"openai", `"tools":[{"function":{"name":"f","strict":true}}],` + greeting, "tools.0.function.strict", "", "tools.strict"},
	{"", lateSystemTurn, "messages.#.content", `["S","U\n\nD"]`, ""},
	{"openai", lateSystemTurn, "messages.#.role", `["system","user","system"]`, ""},
	{"", toolLoop, "messages.#.tool_call_id", `["a","b"]`, ""},
	{"", toolLoop, "messages.1.tool_calls.#.function.arguments", `["{\"z\":1}","{}"]`, ""},
	{"", toolLoop, "messages.4", `{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,QUJD"}}]}`, ""},
	{"gemini", toolLoop, "messages.1.tool_calls.#.extra_content", "[" + unsigned + "]", ""},
	{"deepseek", toolLoop, "messages.#.reasoning_content", `[""]`, ""},
	{"mistral", toolLoop, "messages.#.role", `["user","assistant","tool","tool","assistant","user"]`, ""},
	{"", userPart(`{"type":"image_url","image_url":{"url":"https://a.test/b,c","detail":"low"}}`), "messages.0.content.0.image_url", `{"url":"https://a.test/b,c"}`, "messages.content.detail"},
	{"", userPart(`{"type":"file","file":{"file_data":"data:application\/pdf;base64,QUJD"}}`), "messages.0.content.0.file", `{"file_data":"data:application/pdf;base64,QUJD","filename":"document.pdf"}`, ""},
	{"", userPart(`{"type":"input_audio","input_audio":{"data":"QUJD","format":"mp3"}}`), "messages.0.content.0.input_audio", `{"data":"QUJD","format":"mp3"}`, ""},
}

func TestRequestTranslation(t *testing.T) {
	for _, c := range requestCases {
		r, sent, err := roundTrip("{"+c.members+"}", c.vendor)
		if err != nil {
			t.Fatalf("%s: %v", c.members, err)
		}
		got := gjson.GetBytes(sent, c.path).Raw
		if sent == nil || got != c.want || strings.Join(r.Dropped(), " ") != c.dropped {
			t.Errorf("%s for %q: %s is %s, dropping %q: %v", c.members, c.vendor, c.path, got, r.Dropped(), r.Objection())
		}
	}
}

func TestShortIDsStillPair(t *testing.T) {
	_, sent, _ := roundTrip("{"+toolLoop+"}", "mistral")
	calls := gjson.GetBytes(sent, "messages.1.tool_calls.#.id")
	first := calls.Get("0").Str
	if calls.Raw != gjson.GetBytes(sent, "messages.#.tool_call_id").Raw || len(first) != 9 || first == calls.Get("1").Str {
		t.Errorf("sent %s", sent)
	}
}

func TestCacheMarksAreCarried(t *testing.T) {
	const mark = `"cache_control":{"type":"ephemeral"}`
	r, _, err := decodeRequest(`{"tools":[{"function":{"name":"f"},` + mark + `}],"messages":[{"role":"system","content":"S",` + mark + `},
		{"role":"user","content":[{"type":"text","text":"U",` + mark + `}]},{"role":"tool","content":[{"type":"text","text":"A",` + mark + `}]}]}`)
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range []ir.Raw{r.Tools[0].Cache, r.Turns[0].Parts[0].Cache, r.Turns[1].Parts[0].Cache, r.Turns[1].Parts[1].Cache} {
		if string(got) != `{"type":"ephemeral"}` {
			t.Errorf("mark %d is %q", i, got)
		}
	}
}

var refusedRequests = map[string]string{
	`"n":2,` + greeting:                        "keep n",
	`"a planted prompt":1,` + greeting:         "one of the fields",
	`"tools":[{"type":"custom"}],` + greeting:  "tools: custom",
	`"stop":["a","b","c","d","e"],` + greeting: "more than 4 stop",
	`"response_format":{"type":"json_schema","json_schema":{"strict":true,"schema":{"type":"object"}}},` + greeting: "closed objects",
	`"messages":[{"role":"user","name":"n","content":"a"}]`:                                                         "keep messages.name",
	userPart(`{"type":"file","file":{"file_id":"f"}}`):                                                              "file_id",
	userPart(`{"type":"video_url"}`):                                                                                "video_url",
	userPart(`{"type":"image_url","image_url":"file:///a"}`):                                                        "attachment",
	userPart(`{"type":"document_url","document_url":"https://a.test"}`):                                             "attachment",

	`"model":"m"`:                           "messages must be given",
	`"messages":{}`:                         "messages must be an array",
	`"messages":[{"content":"a"}]`:          "messages.role must be given",
	userPart(`1`):                           "messages.content must be",
	`"temperature":"hot",` + greeting:       "temperature must be a number",
	`"tools":[{"function":{}}],` + greeting: "tools.function.name must be given",
}

func TestRefusedRequests(t *testing.T) {
	for members, want := range refusedRequests {
		r, _, err := roundTrip("{"+members+"}", "openai")
		if err == nil && r.Objection() != nil {
			err = r.Objection()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", members, err)
		}
	}
}

func FuzzDecodeRequest(f *testing.F) {
	for _, c := range requestCases {
		f.Add("{"+c.members+"}", c.vendor)
	}
	for members := range refusedRequests {
		f.Add("{"+members+"}", "openai")
	}
	f.Fuzz(func(t *testing.T, body, vendor string) {
		if !json.Valid([]byte(body)) {
			return
		}
		_, sent, _ := roundTrip(body, vendor)
		if sent == nil {
			return
		}
		_, readErr := Endpoint().Read(sent)
		_, _, err := decodeRequest(string(sent))
		if !json.Valid(sent) || readErr != nil || err != nil {
			t.Fatalf("sent %s: %v, %v", sent, readErr, err)
		}
	})
}
