package dialect

import (
	"bytes"
	"encoding/json"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var chat, responses, embeddings = endpoints[0], endpoints[1], endpoints[2]

func mustRead(t testing.TB, e Endpoint, body string) Request {
	t.Helper()
	r, err := Read(e, []byte(body))
	if err != nil {
		t.Fatalf("Read(%.200s): %v", body, err)
	}
	return r
}

func TestIdentify(t *testing.T) {
	for request, want := range map[string]Endpoint{
		"POST /v1/chat/completions":                           chat,
		"POST /api/v1/chat/completions/":                      chat,
		"POST /v1beta/openai/chat/completions":                chat,
		"POST /v1/responses":                                  responses,
		"POST /v1/embeddings":                                 embeddings,
		"POST /anthropic/v1/messages?beta=true":               MessagesEndpoint,
		"POST /v1/messages/count_tokens":                      {API: Anthropic, Op: CountTokens, Path: "/messages/count_tokens"},
		"POST /openai/deployments/d/embeddings":               {API: OpenAI, Op: Embeddings, Path: "/embeddings", PathModel: "d"},
		"POST /v1beta/models/g:generateContent":               {API: Gemini, Op: Generate, Path: ":generateContent", PathModel: "g"},
		"POST /v1beta/models/g:streamGenerateContent?alt=sse": {Gemini, Generate, ":streamGenerateContent", "g", true},
		"POST /v1beta/models/g:streamGenerateContent":         {Gemini, Generate, ":streamGenerateContent", "g", false},
		"POST /v1beta/models/g:predict":                       {API: Gemini},
		"GET /v1/chat/completions":                            {API: OpenAI},
		"POST /v1/chat/completions/chatcmpl-1":                {API: OpenAI},
		"POST /v1/myresponses":                                {API: OpenAI},
		"POST /v1/completions":                                {API: OpenAI},
		"GET /v1/models":                                      {API: OpenAI},
		"POST /v1/responses/resp_1/cancel":                    {API: OpenAI},
		"POST /v1/threads/t/messages":                         {API: OpenAI},
		"POST /v1/messages/batches":                           {API: OpenAI},
	} {
		method, target, _ := strings.Cut(request, " ")
		if got := Identify(httptest.NewRequest(method, target, nil)); got != want {
			t.Errorf("%s: got %+v", request, got)
		}
	}
}

func factsOf(r Request) facts {
	return facts{r.Model, r.Stream, r.Cap, r.Choices, r.WantsUsage, r.Previous}
}

var goodRequests = map[string]facts{
	` { } `: {choices: 1},
	`{"model":"m","stream":true,"max_tokens":7,"n":3}`:             {model: "m", stream: true, cap: 7, choices: 3},
	`{"\u006dodel" : "a\/b\u00e9"}`:                                {model: "a/bé", choices: 1},
	`{"model":null,"stream":null,"max_tokens":null,"n":null}`:      {choices: 1},
	`{"max_completion_tokens":5,"max_tokens":9}`:                   {cap: 5, choices: 1},
	`{"max_output_tokens":1.5e2,"previous_response_id":"r"}`:       {cap: 150, choices: 1, previous: "r"},
	`{"max_tokens":1e999,"n":99999999999999999999}`:                {cap: maxCap, choices: maxChoices},
	`{"max_tokens":-1,"n":0}`:                                      {choices: 1},
	`{"stream_options":{"include_usage":true}}`:                    {choices: 1, wantsUsage: true},
	`{"metadata":{"model":"x","model":"y"},"a":"\"model\":\"z\\"}`: {choices: 1},
}

type facts struct {
	model        string
	stream       bool
	cap, choices int
	wantsUsage   bool
	previous     string
}

func TestRead(t *testing.T) {
	for body, want := range goodRequests {
		if got := factsOf(mustRead(t, chat, body)); got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
	if mustRead(t, embeddings, `{"stream":true}`).Stream {
		t.Error("embeddings are taken to stream")
	}
	if r := mustRead(t, Endpoint{API: OpenAI}, "--multipart"); string(bytes.Join(r.Rewrite(Edit{Model: "m"}), nil)) != "--multipart" {
		t.Error("a request that is no model call was edited")
	}
	mustRead(t, chat, nested(MaxDepth))
}

func nested(depth int) string {
	return `{"messages":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var badRequests = map[string]string{
	" ":                                  "is empty",
	`["secret"]`:                         "a JSON object must begin at byte 0",
	`{"a":"secret`:                       "never closed; it begins at byte 5",
	`{"a":"secret\"}`:                    "never closed; it begins at byte 5",
	`{"a":[1`:                            "ends too early at byte 7",
	`{"a":[1}`:                           "closing bracket is missing at byte 7",
	`{"a":1 "secret":2}`:                 "comma or a closing bracket is missing at byte 7",
	`{"a":01}`:                           "at byte 6",
	`{"a" 1}`:                            "colon is missing at byte 5",
	`{"a":1,}`:                           "key in double quotes is missing at byte 7",
	`{"input":[1,]}`:                     "malformed at byte 12",
	`{"a":tru}`:                          "malformed at byte 5",
	`{"a":NaN}`:                          "malformed at byte 5",
	`{"a":1.}`:                           "malformed at byte 7",
	`{} secret`:                          "more after the end of the JSON value at byte 3",
	`{"model":1}`:                        `"model" must be a string at byte 9`,
	`{"stream":"true"}`:                  `"stream" must be true or false at byte 10`,
	`{"model":"a","mod\u0065l":"b"}`:     `"model" is given a second time at byte 26`,
	`{"model":"a","MODEL":"b"}`:          `"model" is given a second time`,
	`{"stream":null,"stream":true}`:      `"stream" is given a second time`,
	`{"max_tokens":1,"max_tokens":1000}`: `"max_tokens" is given a second time`,
	`{"stream_options":{},"stream_options":{}}`: `"stream_options" is given a second time`,
	nested(MaxDepth + 1):                        "nested more than 256 deep",
}

func TestReadRefuses(t *testing.T) {
	for body, want := range badRequests {
		_, err := Read(chat, []byte(body))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40s: got %v, want %q", body, err, want)
		}
	}
}

func TestStringsEndAtTheRightQuote(t *testing.T) {
	for _, unit := range []string{`\"`, `a\"`, `\\\"`, `\"abc\\`, `\\`, `\"\"abcdefghijk`} {
		for n := range 300 {
			inside := strings.Repeat(unit, n)
			s := scan([]byte(`"`+inside+`","padding after it"`), 0)
			if got := s.str(); string(got) != inside {
				t.Fatalf("%d of %s: read %d bytes of %d", n, unit, len(got), len(inside))
			}
		}
	}
}

func TestEstimate(t *testing.T) {
	user := func(content string) string { return `{"messages":[{"role":"user","content":` + content + `}]}` }
	text := func(unit string, n int) string { return `"` + strings.Repeat(unit, n) + `"` }
	blob := text("QUJD", 640_000)
	for _, tt := range []struct {
		name, body  string
		least, most int
	}{
		{"English", user(text("word", 1000)), 1000, 1010},
		{"Chinese", user(text("语", 1000)), 700, 1100},
		{"escaped Chinese", user(text(`\u8bed`, 1000)), 700, 1100},
		{"escaped Russian", user(text(`\u044f`, 1000)), 300, 550},
		{"half escaped", user(`"` + strings.Repeat("word", 5000) + strings.Repeat(`\u8bed`, 5000) + `"`), 8000, 10000},
		{"image", user(`[{"type":"text","text":"What is it?"},{"type":"image_url","image_url":{"url":` + blob + `}}]`), 800, 1300},
		{"audio", user(`[{"type":"input_audio","input_audio":{"data":` + blob + `}}]`), 100, 2000},
		{"file", `{"input":[{"content":[{"type":"input_file","file_data":` + blob + `}]}]}`, 1000, 5000},
		{"encrypted reasoning", `{"input":[{"type":"reasoning","encrypted_content":` + blob + `}]}`, 100, 2000},
		{"null parts", `{"messages":[{"role":"assistant","content":"Hi","audio":null}]}`, 1, 10},
		{"instructions", `{"instructions":` + text("word", 100) + `,"input":` + text("word", 100) + `}`, 200, 200},
		{"tools", `{"tools":[{"description":` + text("word", 500) + `}]}`, 500, 510},
		{"token arrays", `{"input":[[10000,20000,30000],[40000,5]]}`, 5, 5},
		{"metadata", `{"metadata":{"a":` + blob + `}}`, 0, 0},
	} {
		if got := mustRead(t, chat, tt.body).Input; got < tt.least || got > tt.most {
			t.Errorf("%s: %d tokens, want %d to %d", tt.name, got, tt.least, tt.most)
		}
	}
}

func TestRewrite(t *testing.T) {
	ask, capped := Edit{AskUsage: true}, Edit{Cap: 9, CapField: newCap}
	for _, tt := range []struct {
		e          Endpoint
		edit       Edit
		body, want string // an empty want is the body
	}{
		{chat, Edit{}, `{"model":"a","stream":true}`, ""},
		{chat, Edit{Model: "a"}, `{"model":"\u0061"}`, ""},
		{chat, Edit{Model: `b"`}, `{"z":9007199254740993, "model" : "a" ,"a":1.0}`, `{"z":9007199254740993, "model" : "b\"" ,"a":1.0}`},
		{chat, Edit{Model: "b"}, `{"model":null}`, `{"model":"b"}`},
		{chat, Edit{Model: "b", Cap: 9}, "{ }\n", `{ "model":"b","max_tokens":9}` + "\n"},
		{chat, capped, `{"max_tokens":5}`, ""},
		{chat, capped, `{"max_tokens":-1}`, ""},
		{chat, capped, `{"max_completion_tokens":null}`, `{"max_completion_tokens":9}`},
		{chat, capped, `{"max_tokens":null}`, `{"max_tokens":null,"max_completion_tokens":9}`},
		{responses, capped, `{"input":""}`, `{"input":"","max_output_tokens":9}`},
		{embeddings, capped, `{"input":""}`, ""},
		{chat, ask, `{"stream":false}`, ""},
		{responses, ask, `{"stream":true}`, ""},
		{chat, ask, `{"stream":true}`, `{"stream":true,"stream_options":{"include_usage":true}}`},
		{chat, ask, `{"stream":true,"stream_options":null}`, `{"stream":true,"stream_options":{"include_usage":true}}`},
		{chat, ask, `{"stream":true,"stream_options":{}}`, `{"stream":true,"stream_options":{"include_usage":true}}`},
		{chat, ask, `{"stream":true,"stream_options":{"x":1}}`, `{"stream":true,"stream_options":{"x":1,"include_usage":true}}`},
		{chat, ask, `{"stream":true,"stream_options":{"include_usage":false,"x":1}}`, `{"stream":true,"stream_options":{"include_usage":true,"x":1}}`},
		{chat, ask, `{"stream":true,"stream_options":{"include_usage":true}}`, ""},
		{chat, ask, `{"stream":true,"stream_options":"nonsense"}`, ""},
		{
			chat, Edit{Model: "b", Cap: 9, AskUsage: true},
			`{"stream_options":{},"stream":true,"model":"a"}`,
			`{"stream_options":{"include_usage":true},"stream":true,"model":"b","max_tokens":9}`,
		},
	} {
		r := mustRead(t, tt.e, tt.body)
		if tt.edit == ask && r.CanAskUsage() != (tt.want != "") {
			t.Errorf("%s: CanAskUsage is %v", tt.body, r.CanAskUsage())
		}
		if tt.want == "" {
			tt.want = tt.body
		}
		if got := bytes.Join(r.Rewrite(tt.edit), nil); string(got) != tt.want || string(r.Body) != tt.body {
			t.Errorf("%s with %+v: got %s, want %s", tt.body, tt.edit, got, tt.want)
		}
	}
}

func decodeObject(body []byte) (object map[string]any) {
	d := json.NewDecoder(bytes.NewReader(body))
	if d.UseNumber(); !json.Valid(body) || d.Decode(&object) != nil {
		return nil
	}
	return object
}

// refusable reports whether a valid JSON object breaks one of Read's own rules.
func refusable(body []byte) bool {
	d := json.NewDecoder(bytes.NewReader(body))
	_, _ = d.Token()
	seen := map[int]bool{}
	for d.More() {
		key, _ := d.Token()
		var value json.RawMessage
		_ = d.Decode(&value)
		f := slices.IndexFunc(fieldNames[:], func(name string) bool { return strings.EqualFold(name, key.(string)) })
		if f >= 0 && seen[f] ||
			key == "model" && json.Unmarshal(value, new(string)) != nil ||
			key == "stream" && json.Unmarshal(value, new(bool)) != nil {
			return true
		}
		seen[f] = true
	}
	return false
}

func FuzzRead(f *testing.F) {
	for body := range goodRequests {
		f.Add([]byte(body))
	}
	for body := range badRequests {
		f.Add([]byte(body))
	}
	f.Add([]byte(`{"stream":true,"stream_options":{"include_usage":false},"messages":[{"role":"user","content":"\"a\\\"\u8bed\"\"\"\"\"\\"}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		r, err := Read(chat, body)
		object := decodeObject(body)
		if object == nil {
			// Only the inside of a string may be wrong with what Read accepts.
			if err == nil && !re(`in string|escape`).MatchString(json.Unmarshal(body, new(any)).Error()) {
				t.Fatal("accepted broken JSON")
			}
			return
		}
		if bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > MaxDepth {
			return
		}
		if (err != nil) != refusable(body) {
			t.Fatalf("Read gave %v", err)
		}
		if err != nil {
			return
		}

		want := facts{stream: object["stream"] == true, choices: max(whole(object["n"], maxChoices), 1)}
		want.model, _ = object["model"].(string)
		want.previous, _ = object["previous_response_id"].(string)
		options, _ := object["stream_options"].(map[string]any)
		want.wantsUsage = options["include_usage"] == true
		hasCap := false
		for _, name := range fieldNames[maxTokensField:] {
			hasCap = hasCap || object[name] != nil
			if n := whole(object[name], maxCap); n > 0 {
				want.cap = n
			}
		}
		if got := factsOf(r); got != want || r.Input < 0 {
			t.Fatalf("got %+v and %d tokens, want %+v", got, r.Input, want)
		}

		if object["model"] = "edited"; !hasCap {
			object["max_tokens"] = json.Number("9")
		}
		if r.CanAskUsage() {
			if options == nil {
				options = map[string]any{}
			}
			options["include_usage"], object["stream_options"] = true, options
		}
		edited := bytes.Join(r.Rewrite(Edit{Model: "edited", Cap: 9, AskUsage: true}), nil)
		if !reflect.DeepEqual(decodeObject(edited), object) {
			t.Fatalf("rewritten as %s", edited)
		}
	})
}

func whole(v any, most int) int {
	n, _ := v.(json.Number)
	f, _ := n.Float64()
	return int(min(max(f, 0), float64(most)))
}

func prompt(unit string, size int) []byte {
	return []byte(`{"model":"gpt-4.1","stream":true,"max_tokens":256,"temperature":0.2,"messages":[` +
		`{"role":"system","content":"Be brief."},{"role":"user","content":"` + strings.Repeat(unit, size/len(unit)) + `"}]}`)
}

func TestReadAllocatesOnlyTheModel(t *testing.T) {
	body := prompt(`{\"a\":\"\u8bed\"}`, 4<<10)
	if n := testing.AllocsPerRun(100, func() { _, _ = Read(chat, body) }); n != 1 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkRead(b *testing.B) {
	for name, body := range map[string][]byte{
		"1KB":          prompt("Some words. ", 1<<10),
		"200KB":        prompt(`Some words.\n`, 200<<10),
		"200KB-quoted": prompt(`{\"key\":\"value\"},`, 200<<10),
	} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(body)))
			for b.Loop() {
				if _, err := Read(chat, body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
