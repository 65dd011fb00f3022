package translate

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/format"
)

const hello = `"messages":[{"role":"user","content":"Hi"}]`

func oneLine(s string) string { return strings.NewReplacer("\n", "", "\t", "").Replace(s) }

const agent = `{"model":"chat","stream":true,"stream_options":{"include_usage":true},"n":1,"seed":null,"stop":"END","user":"u","temperature":0.5,"top_p":1,
"max_completion_tokens":50,"parallel_tool_calls":false,"tool_choice":"required","metadata":{"a":"b"},
"tools":[{"type":"function","function":{"name":"f","description":"<d>","parameters":{"type":"object","z":1,"a":9007199254740993}}},{"type":"function","function":{"name":"g"}}],
"messages":[
	{"role":"system","content":"S"},{"role":"developer","content":[{"type":"text","text":"D","cache_control":{"type":"ephemeral"}}]},
	{"role":"user","content":[{"type":"text","text":""},{"type":"image_url","image_url":{"url":"data:image/png;base64,QUJD","detail":"low"}},
		{"type":"image_url","image_url":{"url":"https://example.com/a.png"}},{"type":"file","file":{"filename":"a.pdf","file_data":"data:application/pdf;base64,QUJD"}}]},
	{"role":"assistant","content":null,"annotations":[],"tool_calls":[
		{"id":"a","type":"function","function":{"name":"f","arguments":"{\"z\":1,\"a\":2}"}},{"id":"b","type":"function","function":{"name":"g","arguments":""}}]},
	{"role":"tool","tool_call_id":"a","name":"f","content":"A"},{"role":"tool","tool_call_id":"b","content":""},{"role":"user","content":"U"}]}`

func TestRequest(t *testing.T) {
	want := oneLine(`{"model":"claude","max_tokens":50,
"tools":[{"name":"f","description":"<d>","input_schema":{"type":"object","z":1,"a":9007199254740993}},{"name":"g","input_schema":{"type":"object"}}],
"tool_choice":{"type":"any","disable_parallel_tool_use":true},
"system":[{"type":"text","text":"S"},{"type":"text","text":"D","cache_control":{"type":"ephemeral"}}],
"messages":[
	{"role":"user","content":[{"type":"image","source":{"type":"base64","media_type":"image/png","data":"QUJD"}},
		{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}},
		{"type":"document","source":{"type":"base64","media_type":"application/pdf","data":"QUJD"},"title":"a.pdf"}]},
	{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"z":1,"a":2}},{"type":"tool_use","id":"b","name":"g","input":{}}]},
	{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"A"}]},{"type":"tool_result","tool_use_id":"b"},{"type":"text","text":"U"}]}],
"temperature":0.5,"stop_sequences":["END"],"stream":true,"metadata":{"user_id":"u"}}`)
	for range 50 { // always the same bytes, or prompt caches would go cold
		got, err := ToMessages([]byte(agent), "claude", 7)
		dropped := strings.Join(got.Dropped, " ")
		if err != nil || string(got.Body) != want || dropped != "metadata detail" {
			t.Fatalf("got %s, dropping %q: %v", got.Body, dropped, err)
		}
	}
}

func TestHistoriesThatAnthropicWouldRefuse(t *testing.T) {
	const call = `{"id":"0","function":{"name":"f"}}`
	r, err := ToMessages([]byte(`{"messages":[{"role":"assistant","content":"\n\n","tool_calls":[`+call+`,`+call+`]},
		{"role":"tool","tool_call_id":"0","content":[{"type":"text","text":"A","prompt_cache_breakpoint":{}}]},
		{"role":"tool","tool_call_id":"0","content":[{"type":"text","text":"B","cache_control":{"type":"ephemeral"}}]}]}`), "m", 0)
	second := toolID("0", 2)
	want := oneLine(`[{"role":"assistant","content":[{"type":"tool_use","id":"0","name":"f","input":{}},{"type":"tool_use","id":"` + second + `","name":"f","input":{}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"0","content":[{"type":"text","text":"A"}]},
		{"type":"tool_result","tool_use_id":"` + second + `","content":[{"type":"text","text":"B"}],"cache_control":{"type":"ephemeral"}}]}]`)
	if got := gjson.GetBytes(r.Body, "messages").Raw; got != want || strings.Join(r.Dropped, " ") != "prompt_cache_breakpoint" {
		t.Errorf("got %s, dropping %q: %v", got, r.Dropped, err)
	}
}

func TestSettings(t *testing.T) {
	const tools = `"tools":[{"type":"function","function":{"name":"f"}}],`
	for members, want := range map[string][2]string{
		``: {"max_tokens", "7"},
		`"safety_identifier":"hash","user":"mail",`:                                             {"metadata.user_id", `"hash"`},
		`"user":"mail","safety_identifier":"hash",`:                                             {"metadata.user_id", `"hash"`},
		`"verbosity":"medium","modalities":[ "text" ],"n":1.0,`:                                 {"max_tokens", "7"},
		`"tools":[{"type":"function","function":{"name":"f","parameters":{"properties":{}}}}],`: {"tools.0.input_schema", `{"type":"object","properties":{}}`},
		`"max_tokens":3,`:                                                                  {"max_tokens", "3"},
		`"parallel_tool_calls":false,`:                                                     {"tool_choice", ""},
		tools + `"parallel_tool_calls":false,`:                                             {"tool_choice", `{"type":"auto","disable_parallel_tool_use":true}`},
		tools + `"parallel_tool_calls":false,"tool_choice":"none",`:                        {"tool_choice", `{"type":"none"}`},
		tools + `"tool_choice":{"type":"function","function":{"name":"f"}},`:               {"tool_choice", `{"type":"tool","name":"f"}`},
		`"response_format":{"type":"json_schema","json_schema":{"schema":{"b":1,"a":2}}},`: {"output_config.format", `{"type":"json_schema","schema":{"b":1,"a":2}}`},
	} {
		r, err := ToMessages([]byte("{"+members+hello+"}"), "m", 7)
		if got := gjson.GetBytes(r.Body, want[0]).Raw; err != nil || got != want[1] {
			t.Errorf("%s: %s is %s: %v", members, want[0], got, err)
		}
	}
}

func TestNoReasoningIsNamedAsDropped(t *testing.T) {
	r, err := ToMessages([]byte(`{"reasoning_effort":"none",`+hello+"}"), "m", 0)
	if strings.Join(r.Dropped, " ") != "reasoning_effort" {
		t.Errorf("dropped %q: %v", r.Dropped, err)
	}
}

func TestARefusalKeepsItsExplanation(t *testing.T) {
	const stop = `"stop_reason":"refusal","stop_details":{"explanation":"Why."}`
	whole := Reply([]byte(`{"content":[],`+stop+`}`), format.Usage{}, time.Time{})
	chunk := NewStream(time.Time{}, false).Append(nil, []byte(`{"type":"message_delta","delta":{`+stop+`}}`), format.Usage{})
	if gjson.GetBytes(whole, "choices.0.message.refusal").Str != "Why." || gjson.GetBytes(chunk, "choices.0.delta.refusal").Str != "Why." {
		t.Errorf("got %s and %s", whole, chunk)
	}
}

var objections = map[string]string{
	`"n":2,` + hello:                                    "of n",
	`"reasoning_effort":"low",` + hello:                 "reasoning_effort",
	`"seed":1,` + hello:                                 "seed",
	`"enable_thinking":false,` + hello:                  "enable_thinking",
	`"a planted prompt":1,` + hello:                     "one of the fields",
	`"temperature":1.5,` + hello:                        "above 1",
	`"temperature":0,"top_p":0.5,` + hello:              "together",
	`"response_format":{"type":"json_object"},` + hello: "no schema",
	`"tools":[{"type":"custom"}],` + hello:              "not a function",
	`"messages":[{"role":"user","content":"a"},{"role":"assistant","content":"b"}]`:   "does not end",
	`"messages":[{"role":"user","content":"a"},{"role":"system","content":"b"}]`:      "system message",
	`"messages":[{"role":"user","name":"n","content":"a"}]`:                           "name",
	`"messages":[{"role":"user","content":[{"type":"input_audio"}]}]`:                 "not text",
	`"messages":[{"role":"user","content":[{"type":"file","file":{"file_id":"f"}}]}]`: "attachment",
	`"messages":[{"role":"assistant","tool_calls":[{"function":{"arguments":"{"}}]}]`: "arguments",
}

func TestObjections(t *testing.T) {
	for members, want := range objections {
		if _, err := ToMessages([]byte("{"+members+"}"), "m", 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", members, err)
		}
	}
	for members, want := range map[string]bool{
		`"seed":0`:          true,
		`"n":2`:             true,
		`"temperature":1.1`: true,
		`"response_format":{"type":"json_object"}`: true,
		`"tools":[{"function":{"strict":true}}]`:   true,
		`"seed":null,"n":1,"temperature":1,"response_format":{"type":"text"},"tools":[{"function":{"strict":false}}]`: false,
	} {
		body := []byte("{" + members + "}")
		if err := Objection("anthropic", body); (err != nil) != want || Objection("openai", body) != nil {
			t.Errorf("%s: %v", members, err)
		}
	}
}

func TestToolIDs(t *testing.T) {
	given := []string{"functions.Bash:0", "functions.Bash:0", "functions_Bash_0", "functions_Bash_0", "", toolID("functions.Bash:0", 1)}
	var turns []string
	for _, id := range given {
		turns = append(turns, `{"role":"assistant","tool_calls":[{"id":"`+id+`","function":{"name":"f"}}]},{"role":"tool","tool_call_id":"`+id+`"}`)
	}
	r, err := ToMessages([]byte(`{"messages":[`+strings.Join(turns, ",")+`]}`), "m", 0)
	calls := gjson.GetBytes(r.Body, "messages.#.content.0.id")
	results := gjson.GetBytes(r.Body, "messages.#.content.0.tool_use_id")
	seen := map[string]bool{}
	for _, id := range calls.Array() {
		seen[id.Str] = validToolID.MatchString(id.Str)
	}
	for id, sound := range seen {
		if !sound {
			t.Errorf("made the id %q", id)
		}
	}
	if err != nil || calls.Raw != results.Raw || len(seen) != len(given) {
		t.Errorf("calls %s and results %s: %v", calls.Raw, results.Raw, err)
	}
}

var (
	now  = time.Unix(7, 0)
	used = format.Usage{Input: 1, CacheRead: 2, CacheWrite: 4, Output: 8, Reasoning: 3, Reported: true}
)

const usedJSON = `{"prompt_tokens":7,"completion_tokens":8,"total_tokens":15,"prompt_tokens_details":{"cached_tokens":2,"cache_write_tokens":4},"completion_tokens_details":{"reasoning_tokens":3}}`

func TestReply(t *testing.T) {
	got := Reply([]byte(`{"id":"msg","model":"c","stop_reason":"tool_use","content":[{"type":"thinking","thinking":"Hm"},{"type":"text","text":"A"},
		{"type":"tool_use","id":"t","name":"f","input":{"z":1,"a":2}},{"type":"text","text":"B"}]}`), used, now)
	want := oneLine(`{"id":"msg","object":"chat.completion","created":7,"model":"c","choices":[{"index":0,"message":{"role":"assistant","content":"AB","reasoning_content":"Hm",
		"tool_calls":[{"id":"t","type":"function","function":{"name":"f","arguments":"{\"z\":1,\"a\":2}"}}]},"logprobs":null,"finish_reason":"tool_calls"}],"usage":` + usedJSON + `}`)
	if string(got) != want {
		t.Errorf("got %s", got)
	}
	for stop, want := range map[string]string{
		"end_turn":                      "stop",
		"stop_sequence":                 "stop",
		"max_tokens":                    "length",
		"model_context_window_exceeded": "length",
		"refusal":                       "content_filter",
	} {
		reply := Reply([]byte(`{"content":[],"stop_reason":"`+stop+`"}`), used, now)
		if got := gjson.GetBytes(reply, "choices.0.finish_reason").Str; got != want {
			t.Errorf("%s became %s", stop, got)
		}
	}
}

const events = `{"type":"message_start","message":{"id":"msg","model":"c"}}
{"type":"ping"}
{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}
{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"A"}}
{"type":"content_block_stop","index":0}
{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"t1","name":"f","input":{}}}
{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":"{\"a\":1}"}}
{"type":"content_block_stop","index":1}
{"type":"content_block_start","index":2,"content_block":{"type":"tool_use","id":"t2","name":"g","input":{}}}
{"type":"content_block_delta","index":2,"delta":{"type":"input_json_delta","partial_json":""}}
{"type":"content_block_stop","index":2}
{"type":"message_delta","delta":{"stop_reason":"tool_use"}}
{"type":"message_stop"}`

// translated returns the data of the events that the lines become.
func translated(lines string) (data []string) {
	s := NewStream(now, true)
	for line := range strings.Lines(lines) {
		for event := range strings.SplitSeq(string(s.Append(nil, []byte(line), used)), "\n\n") {
			if event != "" {
				data = append(data, strings.TrimPrefix(event, "data: "))
			}
		}
	}
	return data
}

func TestStream(t *testing.T) {
	var got []string
	for _, data := range translated(events) {
		got = append(got, gjson.Get(data, `[choices.0.delta.role,choices.0.delta.content,choices.0.delta.tool_calls.0,choices.0.finish_reason,usage]`).Raw)
	}
	want := `["assistant","",null]
[ "A",null]
[null,{"index":0,"id":"t1","type":"function","function":{"name":"f","arguments":""}},null]
[null,{"index":0,"function":{"arguments":"{\"a\":1}"}},null]
[null,{"index":1,"id":"t2","type":"function","function":{"name":"g","arguments":""}},null]
[null,{"index":1,"function":{"arguments":"{}"}},null]
[null,"tool_calls"]
[` + usedJSON + `]
[]`
	if strings.Join(got, "\n") != strings.ReplaceAll(want, " ", "") {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}

func FuzzRequest(f *testing.F) {
	f.Add([]byte(agent))
	for members := range objections {
		f.Add([]byte("{" + members + "}"))
	}
	endpoint := chat.Endpoint()
	f.Fuzz(func(t *testing.T, body []byte) {
		if _, err := endpoint.Read(body); err != nil {
			return
		}
		_ = Objection("anthropic", body)
		r, err := ToMessages(body, "m", 0)
		if err != nil {
			return
		}
		model := gjson.GetBytes(r.Body, "model").Str
		lastRole := gjson.GetBytes(r.Body, "messages|@reverse|0.role").Str
		if !json.Valid(r.Body) || model != "m" || lastRole != "user" {
			t.Fatalf("got %s", r.Body)
		}
	})
}

func FuzzReply(f *testing.F) {
	f.Add(events)
	f.Add(`{"content":[{"type":"text","text":"A"},{"type":"tool_use","input":{}}]}`)
	f.Fuzz(func(t *testing.T, lines string) {
		finishes := 0
		for _, data := range translated(lines) {
			if gjson.Get(data, "choices.0.finish_reason").Str != "" {
				finishes++
			}
			doneUnfinished := data == "[DONE]" && finishes == 0
			malformed := data != "[DONE]" && !json.Valid([]byte(data))
			if finishes > 1 || doneUnfinished || malformed {
				t.Fatalf("gave %s after %d finishes", data, finishes)
			}
		}
		if reply := Reply([]byte(lines), used, now); reply != nil && !json.Valid(reply) {
			t.Fatalf("gave %s", reply)
		}
	})
}
