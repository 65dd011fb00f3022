package responses

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/ir"
)

// codexRequest has each kind of tool and item that Codex sends.
const codexRequest = `{"model":"m","instructions":"Be brief.","store":false,"stream":true,
"include":["reasoning.encrypted_content"],"reasoning":{"effort":"high","summary":"auto"},"text":{"verbosity":"low"},
"parallel_tool_calls":false,"tool_choice":"auto","input":[
 {"type":"message","role":"user","content":[{"type":"input_text","text":"Fix it."}]},
 {"type":"reasoning","summary":[],"encrypted_content":"sealed"},
 {"type":"custom_tool_call","call_id":"call_1","name":"apply_patch","input":"+a\n"},
 {"type":"tool_search_call","call_id":"call_2","execution":"client","arguments":{"query":"mail"}},
 {"type":"custom_tool_call_output","call_id":"call_1","output":"Done."},
 {"type":"tool_search_output","call_id":"call_2","execution":"client","tools":[
  {"type":"namespace","name":"mcp__mail__","description":"Mail.","tools":[{"type":"function","name":"send"}]}]},
 {"type":"function_call","call_id":"call_3","namespace":"mcp__mail__","name":"send","arguments":"{}"},
 {"type":"function_call_output","call_id":"call_3","output":[{"type":"input_image","image_url":"data:image/png;base64,QQ=="}]}],
"tools":[{"type":"web_search"},{"type":"tool_search","execution":"client","parameters":{"type":"object"}},
 {"type":"custom","name":"apply_patch","format":{"type":"grammar","syntax":"lark","definition":"start: /.+/"}}]}`

// memory is an ir.Memory with no bounds.
type memory map[string][]byte

func (m memory) Keep(id string, value []byte) { m[id] = value }
func (m memory) Find(id string) []byte        { return m[id] }

func decodeRequest(body string, m ir.Memory) (*ir.Request, ir.Replier, error) {
	facts, err := Endpoint().Read([]byte(body))
	if err != nil {
		return nil, nil, err
	}
	return Format{}.DecodeRequest(&ir.Incoming{Request: &facts, Memory: m})
}

func mustDecode(t testing.TB, body string, m ir.Memory) (*ir.Request, ir.Replier) {
	t.Helper()
	r, replier, err := decodeRequest(body, m)
	if err != nil {
		t.Fatal(err)
	}
	return r, replier
}

// encodeRequest returns nothing if there is an objection.
func encodeRequest(r *ir.Request) string {
	r.Prepare(&policy)
	if r.Objection() != nil {
		return ""
	}
	_, body := Format{}.EncodeRequest(r, &ir.Target{Model: "backup"})
	if r.Objection() != nil {
		return ""
	}
	return string(body)
}

// checkPaths compares the JSON at each path with what is wanted there. An empty string stands for nothing.
func checkPaths(t *testing.T, text string, want map[string]string) {
	t.Helper()
	if !json.Valid([]byte(text)) {
		t.Fatalf("not JSON: %s", text)
	}
	for path, value := range want {
		if got := gjson.Get(text, path).Raw; got != value {
			t.Errorf("%s is %s, want %s", path, got, value)
		}
	}
}

func TestCodexToolsBecomeFunctions(t *testing.T) {
	r, _ := mustDecode(t, codexRequest, nil)
	checkPaths(t, encodeRequest(r), map[string]string{
		"instructions":               `"Be brief."`,
		"store":                      "false",
		"reasoning":                  `{"effort":"high"}`,
		"parallel_tool_calls":        "false",
		"tools.#.name":               `["tool_search","apply_patch","mcp__mail__send"]`,
		"tools.#.strict":             "[false,false,false]",
		"tools.1.description":        `"The input must keep to this lark grammar:\nstart: /.+/"`,
		"tools.2.description":        `"Mail."`,
		"input.#.name":               `["apply_patch","tool_search","mcp__mail__send"]`,
		"input.#.arguments":          `["{\"input\":\"+a\\n\"}","{\"query\":\"mail\"}","{}"]`,
		"input.4.output":             `"These tools can now be called: mcp__mail__send"`,
		"input.6.output.0.image_url": `"data:image/png;base64,QQ=="`,
	})
	want := []string{
		"include", "reasoning.summary", "text.verbosity", "tools: web_search", "tools.format: grammar", "input: reasoning",
	}
	if !slices.Equal(r.Dropped(), want) {
		t.Errorf("dropped %q, want %q", r.Dropped(), want)
	}
}

func TestRequestsKeepTheirMeaning(t *testing.T) {
	const tools = `"tools":[{"type":"function","name":"a"},{"type":"function","name":"b"}]`
	for _, c := range []struct{ fields, path, want string }{
		{`"max_output_tokens":1`, "max_output_tokens", "16"},
		{`"temperature":0.5`, "temperature", "0.5"},
		{`"temperature":3`, "temperature", ""},
		{`"user":"` + strings.Repeat("u", maxEndUser+1) + `"`, "user", ""},
		{`"text":{"format":{"type":"json_object"}}`, "input.0.content.0.text", `"Answer in JSON."`},
		{`"text":{"format":{"type":"json_schema","schema":{}}}`, "text.format.name", `"answer"`},
		{`"tools":[{"type":"function","name":"a","strict":true,"parameters":{"type":"object"}}]`, "tools.0.strict", "false"},
		{tools + `,"tool_choice":{"type":"function","name":"b"}`, "tool_choice.name", `"b"`},
		{
			tools + `,"tool_choice":{"type":"allowed_tools","mode":"required","tools":[{"type":"function","name":"b"}]}`,
			"[tool_choice,tools.#.name]", `["required",["b"]]`,
		},
		{`"input":[{"id":"rs_1"},{"role":"user","content":"Hi"}]`, "input.#", "1"},
		{
			`"input":[{"role":"user","content":[{"type":"input_file","file_data":"QQ=="}]}]`,
			"input.0.content.0", `{"type":"input_file","filename":"document.pdf","file_data":"data:application/pdf;base64,QQ=="}`,
		},
	} {
		r, _ := mustDecode(t, `{"input":"Hi",`+c.fields+`}`, nil)
		checkPaths(t, encodeRequest(r), map[string]string{c.path: c.want})
	}
}

func TestWhatCannotBeKeptIsNamed(t *testing.T) {
	for fields, want := range map[string]string{
		`"previous_response_id":"resp_1"`:             "previous_response_id",
		`"conversation":"conv_1"`:                     "conversation",
		`"prompt":{"id":"pmpt_1"}`:                    "prompt",
		`"background":true`:                           "background",
		`"novelty":1`:                                 "novelty",
		`"include":["message.output_text.logprobs"]`:  "include: message.output_text.logprobs",
		`"input":[{"id":"msg_1"}]`:                    "input: item_reference",
		`"tools":[{"type":"mcp"}]`:                    "tools: mcp",
		`"tool_choice":{"type":"web_search_preview"}`: "tool_choice: web_search_preview",

		`"input":[{"role":"user","content":[{"type":"input_file","file_id":"f"}]}]`: "input.content.file_id",
		`"tools":[{"type":"function","name":"a"},{"type":"custom","name":"a"}]`:     "two tools that have the same name",
	} {
		r, _ := mustDecode(t, `{"input":"Hi",`+fields+`}`, nil)
		if got := r.Objection(); got == nil || got.What != want {
			t.Errorf("%s: the objection is %v, want %s", fields, got, want)
		}
	}
}

func TestMalformedRequestsNameTheField(t *testing.T) {
	for body, field := range map[string]string{
		`{"input":1}`:                 "input ",
		`{"input":[1]}`:               "input ",
		`{"input":[{"role":"user"}]}`: "input.content ",
		`{"input":[{"content":""}]}`:  "input.role ",
		`{"temperature":"1"}`:         "temperature ",
		`{"tool_choice":"any"}`:       "tool_choice ",

		`{"tools":[{"type":"function"}]}`:            "tools.name ",
		`{"text":{"format":{"type":"json_schema"}}}`: "text.format.schema ",
	} {
		if _, _, err := decodeRequest(body, nil); err == nil || !strings.HasPrefix(err.Error(), field) {
			t.Errorf("%s: the error is %v, want one about %s", body, err, field)
		}
	}
}

func FuzzDecodeRequest(f *testing.F) {
	f.Add(codexRequest)
	f.Add(`{"input":[{"role":"user","content":[{"type":"input_file","file_data":"data:text\/plain;base64,QQ=="}]}]}`)
	f.Add(`{"input":"Hi","temperature":1,"text":{"format":{"type":"json_schema","schema":{},"strict":true}}}`)
	f.Fuzz(func(t *testing.T, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		r, replier, err := decodeRequest(body, memory{})
		if err != nil {
			return
		}
		checkPaths(t, string(replier.Reply(&ir.Reply{}, epoch)), nil)
		if encoded := encodeRequest(r); encoded != "" {
			checkPaths(t, encoded, nil)
			mustDecode(t, encoded, nil)
		}
	})
}
