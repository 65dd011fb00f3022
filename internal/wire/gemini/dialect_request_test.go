package gemini

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const (
	newModel = "gemini-3-flash"
	oldModel = "gemini-2.5-flash"
	greeting = `"contents":{"parts":{"text":"Hi"}}`
	toolLoop = `{"contents":[{"parts":{"text":"Hi"}},
		{"role":"model","parts":[{"text":"Hm","thought":true},{"function_call":{"name":"a"},"thought_signature":"c2ln"},
			{"functionCall":{"name":"b","args":{"my_key":1}}}]},
		{"parts":[{"function_response":{"name":"b","response":{"error":"no"}}},
			{"functionResponse":{"name":"a","response":{"output":"yes"},"parts":{"inline_data":{"mime_type":"image/png","data":"-_8"}}}}]}]}`
	// agentRequest has all that Gemini CLI sends by default.
	agentRequest = `{` + greeting + `,"system_instruction":{"role":"user","parts":[{"text":"Be brief."}]},
		"tools":[{"functionDeclarations":[{"name":"ls","parametersJsonSchema":{"type":"object"}}]}],
		"safetySettings":[{"category":"HARM_CATEGORY_HARASSMENT","threshold":"OFF"}],
		"generationConfig":{"temperature":1,"topP":0.95,"top_k":64.0,"responseMimeType":"application/json",
			"responseJsonSchema":{"type":"object"},"thinkingConfig":{"includeThoughts":true,"thinkingLevel":"HIGH"}}}`
)

func decodeRequest(body string) (*ir.Request, ir.Replier, error) {
	return Format{}.DecodeRequest(&ir.Incoming{Request: &format.Request{Body: []byte(body)}})
}

func mustDecode(t *testing.T, body string) *ir.Request {
	t.Helper()
	r, _, err := decodeRequest(body)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// encodeFor returns a request's body for a model, or nil if there is an objection to it.
func encodeFor(t *testing.T, r *ir.Request, model string) []byte {
	t.Helper()
	r.Prepare(&policy)
	if r.Objection() != nil {
		return nil
	}
	endpoint, body := Format{}.EncodeRequest(r, &ir.Target{Model: model})
	if r.Objection() != nil {
		return nil
	}
	sent, err := endpoint.Read(body)
	if err != nil || !json.Valid(body) || sent.Stream != r.Stream {
		t.Fatalf("%s: %v", body, err)
	}
	return body
}

func withConfig(members string) string {
	return `{` + greeting + `,"generationConfig":{` + members + `}}`
}

func withPart(part string) string { return `{"contents":{"parts":` + part + `}}` }

func withChoice(members string) string {
	return `{` + greeting + `,"tools":{"functionDeclarations":[{"name":"a"},{"name":"b"},{"name":"c"}]},
		"tool_config":{"function_calling_config":{` + members + `}}}`
}

func TestRequestKeepsItsMeaning(t *testing.T) {
	const thinking = "generationConfig.thinkingConfig"
	for _, c := range []struct{ name, body, model, path, want string }{
		{"system", agentRequest, newModel, "systemInstruction", `{"parts":[{"text":"Be brief."}]}`},
		{"whole topK", agentRequest, newModel, "generationConfig.topK", `64`},
		{"level", agentRequest, newModel, thinking + ".thinkingLevel", `"HIGH"`},
		{"level as a budget", agentRequest, oldModel, thinking + ".thinkingBudget", `24576`},
		{"no thinking", withConfig(`"thinkingConfig":{"thinkingBudget":0}`), oldModel, thinking, `{"thinkingBudget":0}`},
		{"least thinking", withConfig(`"thinkingConfig":{"thinkingBudget":0}`), "gemini-3-pro", thinking, `{"thinkingLevel":"LOW"}`},
		{"automatic thinking", withConfig(`"thinkingConfig":{"thinkingBudget":-1}`), newModel, thinking, ``},
		{"single stop", withConfig(`"stop_sequences":"x"`), newModel, "generationConfig", `{"stopSequences":["x"]}`},
		{"out of range", withConfig(`"temperature":3,"seed":1e12`), newModel, "generationConfig", `{}`},
		{"calls", toolLoop, oldModel, "contents.1.parts", `[{"functionCall":{"name":"a","args":{}},"thoughtSignature":` +
			quotedPlaceholder + `},{"functionCall":{"name":"b","args":{"my_key":1}}}]`},
		{"results in order, then media", toolLoop, oldModel, "contents.2.parts", `[{"functionResponse":{"name":"a","response":{"output":"yes"}}},` +
			`{"functionResponse":{"name":"b","response":{"error":"no"}}},{"inlineData":{"data":"+/8=","mimeType":"image/png"}}]`},
		{"media within a result", toolLoop, newModel, "contents.2.parts.0.functionResponse.parts.0.inlineData.data", `"+/8="`},
		{"file of text", withPart(`{"inlineData":{"mimeType":"text/plain","data":"SGk="}}`), newModel, "contents.0.parts", `[{"text":"Hi"}]`},
		{"one function", withChoice(`"mode":"any","allowedFunctionNames":"b"`), newModel, "toolConfig.functionCallingConfig",
			`{"mode":"ANY","allowedFunctionNames":["b"]}`},
		{"several functions", withChoice(`"mode":"ANY","allowedFunctionNames":["a","c"]`), newModel, "tools.0.functionDeclarations.#.name", `["a","c"]`},
	} {
		r := mustDecode(t, c.body)
		if c.model == oldModel {
			r.Output = ir.Output{}
		}
		body := encodeFor(t, r, c.model)
		if got := gjson.GetBytes(body, c.path).Raw; body == nil || got != c.want {
			t.Errorf("%s: got %s, want %s (%v)", c.name, got, c.want, r.Objection())
		}
	}
}

func TestHintsAreDroppedAndNamed(t *testing.T) {
	for body, want := range map[string][]string{
		agentRequest: {"safetySettings"},
		toolLoop:     {"parts.thought", "parts.thoughtSignature"},
		withPart(`{"text":"Hi","thoughtSignature":"` + callersPlaceholder + `"}`): nil,
	} {
		if got := mustDecode(t, body).Dropped(); !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestWhatCannotBeKeptSkipsTheModel(t *testing.T) {
	for _, body := range []string{
		`{` + greeting + `,"cachedContent":"cachedContents/1"}`,
		`{` + greeting + `,"tools":{"google_search":{}}}`,
		withConfig(`"candidateCount":2`),
		withConfig(`"responseModalities":["TEXT","IMAGE"]`),
		withConfig(`"stopSequences":["a","b","c","d","e","f"]`),
		withConfig(`"somethingNew":1`),
		withPart(`{"fileData":{"mimeType":"image/png","fileUri":"gs://bucket/a.png"}}`),
		withPart(`{"fileData":{"mimeType":"video/mp4","fileUri":"https://m.youtube.com/watch"}}`),
		withPart(`{"inlineData":{"mimeType":"application/zip","data":"AAAA"}}`),
	} {
		if encodeFor(t, mustDecode(t, body), newModel) != nil {
			t.Errorf("translated %s", body)
		}
	}
}

func TestStrictOutputMustBeEnforceable(t *testing.T) {
	for schema, want := range map[string]bool{
		`{"properties":{"pattern":{"type":"string"}}}`:     true,
		`{"properties":{"a":{"items":{"pattern":"^a$"}}}}`: false,
	} {
		r := mustDecode(t, withConfig(`"responseJsonSchema":`+schema))
		r.Output.Strict = true
		if got := encodeFor(t, r, newModel) != nil; got != want {
			t.Errorf("%s: translated is %v", schema, got)
		}
	}
}

func TestLaterSystemTurnsJoinTheUsers(t *testing.T) {
	r := mustDecode(t, `{`+greeting+`}`)
	r.Stream = true
	r.Add(ir.System, ir.Part{Text: ir.Text("Be brief.")})
	const want = `[{"role":"user","parts":[{"text":"Hi"},{"text":"Be brief."}]}]`
	if got := gjson.GetBytes(encodeFor(t, r, newModel), "contents").Raw; got != want {
		t.Errorf("got %s", got)
	}
}

func TestMalformedRequestNamesTheField(t *testing.T) {
	for body, field := range map[string]string{
		`{}`:                              "contents",
		`{"contents":{"role":"robot"}}`:   "contents.role",
		withPart(`{"text":1}`):            "parts.text",
		withPart(`{"functionCall":{}}`):   "functionCall.name",
		withConfig(`"temperature":"hot"`): "generationConfig.temperature",
		withPart(`{"inlineData":{"mimeType":"image/png","data":"a b"}}`): "inlineData.data",
	} {
		if _, _, err := decodeRequest(body); err == nil || !strings.Contains(err.Error(), `"`+field+`"`) {
			t.Errorf("%s: got %v", body, err)
		}
	}
}

func TestSchemaBecomesJSONSchema(t *testing.T) {
	for schema, want := range map[string]string{
		`{"type":"OBJECT","properties":{"z_z":{"type":"STRING"},"type":{"type":"NUMBER"}},"property_ordering":["z_z"]}`: `{"type":"object","properties":{"z_z":{"type":"string"},"type":{"type":"number"}}}`,

		`{"type":"STRING","enum":["A"],"nullable":true}`:     `{"type":["string","null"],"enum":["A",null]}`,
		`{"type":"INTEGER","format":"enum","enum":["1"]}`:    `{"type":"integer","enum":[1]}`,
		`{"min_items":"1","items":{"ref":"#/defs/a"}}`:       `{"minItems":1,"items":{"$ref":"#/$defs/a"}}`,
		`{"nullable":true,"any_of":[{"type":"BOOLEAN"}]}`:    `{"anyOf":[{"type":"boolean"},{"type":"null"}]}`,
		`{"default":{"type":"KEPT"},"example":{"a_b":null}}`: `{"default":{"type":"KEPT"},"examples":[{"a_b":null}]}`,
	} {
		if got := mustDecode(t, withConfig(`"responseSchema":`+schema)).Output.Schema; string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestResponseText(t *testing.T) {
	for response, want := range map[string]string{
		`{"result":"a"}`:           `a`,
		`{"output": [1, 2]}`:       `[1,2]`,
		`{"error":null}`:           `{"error":null}`,
		`{"output":"a", "code":1}`: `{"output":"a","code":1}`,
	} {
		if got, failed := responseText(ir.Raw(response)); got.String() != want || failed {
			t.Errorf("%s: got %s, failed %v", response, got, failed)
		}
	}
}

func TestUnseal(t *testing.T) {
	const signed = `"thoughtSignature":` + quotedPlaceholder
	for parts, want := range map[string]string{
		`[{"thoughtSignature":"x", "functionCall":{}}]`: `[{` + signed + `, "functionCall":{}}]`,
		`[{"functionCall":{}},{"functionCall":{}}]`:     `[{"functionCall":{},` + signed + `},{"functionCall":{}}]`,
		`{"text":"a", "thought_signature":"x"}`:         `{"text":"a"}`,
		`{"thoughtSignature":"x","text":"a"}`:           `{"text":"a"}`,
		`{"thoughtSignature":"x"}`:                      `{"text":""}`,
		`{"functionCall":{},` + signed + `}`:            `{"functionCall":{},` + signed + `}`,
	} {
		got, field := Format{}.Unseal([]byte(withPart(parts)), nil)
		if string(got) != withPart(want) || (field == "") != (parts == want) {
			t.Errorf("%s: got %s, field %q", parts, got, field)
		}
	}
}

func FuzzDecodeRequest(f *testing.F) {
	f.Add(agentRequest)
	f.Add(toolLoop)
	f.Add(withChoice(`"mode":"ANY","allowedFunctionNames":["a"]`))
	f.Add(withConfig(`"responseSchema":{"type":"INTEGER","nullable":true,"enum":["1"],"properties":{"":{"minimum":"1"}}}`))
	f.Fuzz(func(t *testing.T, body string) {
		if !json.Valid([]byte(body)) {
			return
		}
		unsealed, _ := Format{}.Unseal([]byte(body), nil)
		if _, field := (Format{}).Unseal(unsealed, nil); field != "" || !json.Valid(unsealed) {
			t.Fatalf("unsealed to %s", unsealed)
		}
		r, _, err := decodeRequest(body)
		if err != nil {
			return
		}
		if encoded := encodeFor(t, r, newModel); encoded != nil {
			mustDecode(t, string(encoded))
		}
	})
}
