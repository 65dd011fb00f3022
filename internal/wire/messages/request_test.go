package messages

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const (
	hello    = `"messages":[{"role":"user","content":"hi"}]`
	oneTool  = `"tools":[{"name":"f"}]`
	toolLoop = `"messages":[{"role":"user","content":"hi"},
		{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"x","cache_control":{}}]}]}]`
	agentRequest = `{"model":"m","max_tokens":64000,"metadata":{"user_id":"u"},
		"thinking":{"type":"adaptive"},"output_config":{"effort":"high","task_budget":{"total":9}},
		"context_management":{"edits":[{"type":"clear_thinking_20251015","keep":"all"}]},
		"safeguards":[{"type":"dangerous_tool_use"}],"thread":{"type":"create"},
		"system":[{"type":"text","text":"x-anthropic-billing-header: v=1;"},{"type":"text","text":"Be brief."}],
		"tools":[{"name":"f","input_schema":{"type":"object"},"defer_loading":true},{"type":"advisor_20260301","name":"advisor"}],
		"messages":[{"role":"user","content":"hi"},{"role":"system","content":[]},
		{"role":"assistant","content":[{"type":"thinking","thinking":"hm","signature":"s"},{"type":"tool_use","id":"a","name":"f","input":{"b":1}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"tool_reference","tool_name":"f"}]}]},
		{"role":"system","content":[{"type":"text","text":"Later.","cache_control":{"type":"ephemeral"}}]}]}`
)

func decodeRequest(body string) (*ir.Request, error) {
	r, _, err := Format{}.DecodeRequest(&ir.Incoming{Request: &format.Request{Body: []byte(body)}})
	return r, err
}

func mustDecode(t *testing.T, body string) *ir.Request {
	t.Helper()
	r, err := decodeRequest(body)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// encodeFor returns the body for a model, or "" if there is an objection.
func encodeFor(r *ir.Request, model string) string {
	r.Prepare(&policy)
	if r.Objection() != nil {
		return ""
	}
	_, body := Format{}.EncodeRequest(r, &ir.Target{Model: model})
	if r.Objection() != nil {
		return ""
	}
	return string(body)
}

func inUserTurn(block string) string { return `"messages":[{"role":"user","content":[` + block + `]}]` }

func TestAnAgentsDefaultsTranslate(t *testing.T) {
	r := mustDecode(t, agentRequest)
	got := encodeFor(r, "m")
	want := `{"model":"m","max_tokens":64000,"tools":[{"name":"f","input_schema":{"type":"object"}}],` +
		`"system":[{"type":"text","text":"Be brief."}],"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]},` +
		`{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"b":1}}]},` +
		`{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"The tool f is now available."}]},` +
		`{"type":"text","text":"<system-reminder>\nLater.\n</system-reminder>","cache_control":{"type":"ephemeral"}}]}],` +
		`"thinking":{"type":"adaptive"},"output_config":{"effort":"high"}}`
	if got != want {
		t.Errorf("got %s (%v)\nwant %s", got, r.Objection(), want)
	}
	dropped := []string{
		"metadata", "thread", "system: x-anthropic-billing-header", "content: thinking", "tools.defer_loading", "tools: advisor",
		"output_config.task_budget", "context_management: clear_thinking", "safeguards: dangerous_tool_use",
	}
	if !slices.Equal(r.Dropped(), dropped) {
		t.Errorf("dropped %q", r.Dropped())
	}
}

func TestWhatCannotBeKeptSkipsTheModel(t *testing.T) {
	for members, what := range map[string]string{
		hello + `,"novel":1`:                                           "novel",
		hello + `,"max_tokens":0`:                                      "max_tokens: 0",
		hello + `,"safeguards":[{"type":"other"}]`:                     "safeguards: other",
		hello + `,"tools":[{"type":"web_search_20250305"}]`:            "tools: web_search",
		hello + `,"tool_choice":{"type":"tool","name":"advisor"}`:      "tool_choice: hosted",
		`"messages":[{"role":"assistant","content":"{"}]`:              "messages: prefill",
		inUserTurn(`{"type":"image","source":{"type":"file"}}`):        "content.source: file",
		inUserTurn(`{"type":"text","text":"a","novel":1}`):             "content.novel",
		inUserTurn(`{"type":"my secret"}`):                             "one of the fields",
		inUserTurn(`{"type":"tool_use","id":"a","name":"f"}`):          "a block of type tool_use in that place",
		hello + `,"context_management":{"edits":[{"type":"compact"}]}`: "context_management: compact",
	} {
		if got := mustDecode(t, "{"+members+"}").Objection(); got == nil || got.What != what {
			t.Errorf("%s: got %v, want %s", members, got, what)
		}
	}
}

func TestAContinuedThreadIsAskedForInFull(t *testing.T) {
	resend := mustDecode(t, `{"novel":1,"thread":{"type":"continue","previous_message_id":"m"},`+hello+`}`).Objection().Resend
	if resend.Status != http.StatusNotFound || gjson.GetBytes(resend.Body, "error.details.error_code").Str != "thread_not_found" {
		t.Errorf("got %d %s", resend.Status, resend.Body)
	}
}

func TestAMalformedRequestNamesItsField(t *testing.T) {
	for members, field := range map[string]string{
		`"model":"m"`:                              "messages is missing",
		`"messages":{}`:                            "messages must be an array",
		`"messages":[{"role":"x","content":""}]`:   "messages.role",
		`"messages":[{"role":"user","content":1}]`: "messages.content",
		inUserTurn(`{"type":"text","text":1}`):     "content.text",
		inUserTurn(`null`):                         "content must be an object",
		hello + `,"temperature":"hot"`:             "temperature",
		hello + `,"stop_sequences":[1]`:            "stop_sequences",
		hello + `,"tools":[{}]`:                    "tools.name",
	} {
		_, err := decodeRequest("{" + members + "}")
		if err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: got %v, want %s", members, err, field)
		}
	}
}

func TestSettingsFitTheModel(t *testing.T) {
	const (
		old    = "claude-sonnet-4-5-20250929"
		high   = `,"output_config":{"effort":"high"}`
		picked = `[thinking.type,thinking.budget_tokens,output_config.effort,temperature,top_p,top_k]`
	)
	for _, c := range []struct{ model, members, want, dropped string }{
		{"new", hello + high + `,"temperature":0.2,"top_k":4`, `["adaptive","high"]`, "temperature top_k"},
		{"new", hello + `,"thinking":{"type":"enabled","budget_tokens":2000}`, `["adaptive","medium"]`, ""},
		{"new", hello + high + `,"thinking":{"type":"disabled"},"top_k":4`, `["disabled",4]`, ""},
		{"new", toolLoop + high, `["adaptive","high"]`, ""},
		{"new", hello + high + `,"tool_choice":{"type":"any"},` + oneTool, `[]`, "output_config.effort"},
		{"new", hello + `,"temperature":1.5,"top_p":0.5`, `[0.5]`, "temperature"},
		{"new", hello + `,"temperature":0,"top_p":0.5`, `[0]`, "top_p"},
		{"claude-opus-4-6", hello + `,"output_config":{"effort":"xhigh"}`, `["adaptive","high"]`, ""},
		{"claude-3-haiku", hello + high, `[]`, "output_config.effort"},
		{old, hello + high, `["enabled",24576]`, ""},
		{"claude-sonnet-4-20250514", hello + high + `,"max_tokens":5000`, `["enabled",4000]`, ""},
		{old, hello + high + `,"max_tokens":1024`, `[]`, "output_config.effort"},
		{old, toolLoop + high, `[]`, "output_config.effort"},
	} {
		r := mustDecode(t, "{"+c.members+"}")
		body := encodeFor(r, c.model)
		got := gjson.Get(body, picked).Raw
		if body == "" || got != c.want || strings.Join(r.Dropped(), " ") != c.dropped {
			t.Errorf("%s, %s: got %s without %q", c.model, c.members, got, r.Dropped())
		}
	}
}

func TestContentReachesTheModel(t *testing.T) {
	file := func(mediaType string) string {
		return inUserTurn(`{"type":"document","source":{"type":"base64","media_type":"` + mediaType + `","data":"aGk="}}`)
	}
	const first = "messages.0.content.0."
	for _, c := range []struct{ members, path, want string }{
		{hello, "max_tokens", "32000"},
		{`"messages":[{"role":"user","content":"a"},{"role":"system","content":"b"}]`, "messages.#.role", `["user","system"]`},
		{toolLoop, "messages.2.content.0.[cache_control,content]", `[{},[{"type":"text","text":"x"}]]`},
		{file("application/pdf"), first + "[type,source.data]", `["document","aGk="]`},
		{file("image/png"), first + "[type,source.data]", `["image","aGk="]`},
		{file("text/csv"), first + "source", `{"type":"text","media_type":"text/plain","data":"hi"}`},
		{file("audio/wav"), "model", ""},
		{inUserTurn(`{"type":"image","source":{"type":"url","url":"https://a.test/b"}}`), first + "source.url", `"https://a.test/b"`},
		{hello + `,"tools":[{"name":"f","input_schema":{}}]`, "tools.0.input_schema", `{"type":"object"}`},
	} {
		body := encodeFor(mustDecode(t, "{"+c.members+"}"), "claude-opus-5")
		if got := gjson.Get(body, c.path).Raw; got != c.want {
			t.Errorf("%s: got %s, want %s", c.members, got, c.want)
		}
	}
}

func TestAModelIsNotAskedForWhatItWouldMisread(t *testing.T) {
	lastTurn := mustDecode(t, "{"+hello+"}")
	lastTurn.Add(ir.Assistant, ir.Part{Text: ir.Text("Hello")})
	anyJSON := mustDecode(t, "{"+hello+"}")
	anyJSON.Output.JSON = true
	for _, r := range []*ir.Request{lastTurn, anyJSON} {
		if body := encodeFor(r, "m"); body != "" {
			t.Errorf("sent %s", body)
		}
	}
}

func TestCloseObjects(t *testing.T) {
	const shut = `,"additionalProperties":false}`
	for schema, want := range map[string]string{
		`{"properties":{"items":{"items":{"properties":{}}}}}`:     `{"properties":{"items":{"items":{"properties":{}` + shut + `}}` + shut,
		`{"$defs":{"a":{"anyOf":[{"properties":{}}]}}}`:            `{"$defs":{"a":{"anyOf":[{"properties":{}` + shut + `]}}}`,
		`{"const":{"type":"object"}` + shut:                        `{"const":{"type":"object"}` + shut,
		`{"type":"object"}`:                                        "",
		`{"type":"object","additionalProperties":{"type":"null"}}`: "",
	} {
		got, closed := closeObjects(ir.Raw(schema))
		if closed != (want != "") || closed && string(got) != want {
			t.Errorf("%s: got %s, %v", schema, got, closed)
		}
	}
}

func TestDescribe(t *testing.T) {
	for schema, want := range map[string]string{`{}`: `{"description":"a"}`, `{ "description":"b"}`: `{ "description":"a\n\nb"}`} {
		if got := describe(ir.Raw(schema), ir.Text("a")); string(got) != want {
			t.Errorf("%s: got %s", schema, got)
		}
	}
}

func TestUnseal(t *testing.T) {
	expand := strings.NewReplacer("T", `{"type":"thinking"}`, "R", `{"type":"redacted_thinking"}`,
		"X", `{"input":{"type":"thinking"}}`, "(", `{"content":[`, ")", `]}`).Replace
	for before, after := range map[string]string{
		"(T,X)":           "(X)",
		"(T,R,X, X,T)":    "(X, X)",
		"(X),(T,R), (X)":  "(X), (X)",
		"(R),(X,T,X),(T)": "(X,X)",
		"(X),()":          "(X),()",
	} {
		got, field := Format{}.Unseal([]byte(`{ "messages":[`+expand(before)+`]}`), nil)
		if string(got) != `{ "messages":[`+expand(after)+`]}` || (field == "") != (before == after) {
			t.Errorf("%s: got %s, %q", before, got, field)
		}
	}
}

func FuzzTranslatedRequest(f *testing.F) {
	f.Add(agentRequest)
	f.Add("{" + toolLoop + `,"output_format":{"type":"json_schema","schema":{"properties":{"a":{"items":[true]}}}}}`)
	f.Add("{" + inUserTurn(`{"type":"document","title":"t","source":{"type":"text","data":"d"}}`) + "}")
	f.Fuzz(func(t *testing.T, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		unsealed, _ := Format{}.Unseal([]byte(body), nil)
		if !json.Valid(unsealed) {
			t.Fatalf("unsealed: %s", unsealed)
		}
		r, err := decodeRequest(body)
		if err != nil {
			return
		}
		sent := encodeFor(r, "m")
		if sent == "" {
			return
		}
		if _, err := Endpoint().Read([]byte(sent)); err != nil || !json.Valid([]byte(sent)) {
			t.Fatalf("%v: %s", err, sent)
		}
		mustDecode(t, sent)
	})
}
