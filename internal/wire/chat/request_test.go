package chat

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
	"github.com/weir/weir/internal/wire/jsonscan"
)

type facts struct {
	model        string
	stream       bool
	cap, choices int
	previous     string
}

func factsOf(r format.Request) facts {
	return facts{
		model:    r.Model,
		stream:   r.Stream,
		cap:      r.Cap,
		choices:  r.Choices,
		previous: r.Previous,
	}
}

var goodRequests = map[string]facts{
	` { } `: {choices: 1},
	`{"model":"m","stream":true,"max_tokens":7,"n":3}`:             {model: "m", stream: true, cap: 7, choices: 3},
	`{"\u006dodel" : "a\/b\u00e9"}`:                                {model: "a/bé", choices: 1},
	`{"model":null,"stream":null,"max_tokens":null,"n":null}`:      {choices: 1},
	`{"max_completion_tokens":5,"max_tokens":9}`:                   {cap: 5, choices: 1},
	`{"max_output_tokens":1.5e2,"previous_response_id":"r"}`:       {cap: 150, choices: 1, previous: "r"},
	`{"max_tokens":1e999,"n":99999999999999999999}`:                {cap: format.MaxCap, choices: format.MaxChoices},
	`{"max_tokens":-1,"n":0}`:                                      {choices: 1},
	`{"stream_options":{"include_usage":true}}`:                    {choices: 1},
	`{"metadata":{"model":"x","model":"y"},"a":"\"model\":\"z\\"}`: {choices: 1},
}

func TestRead(t *testing.T) {
	for body, want := range goodRequests {
		if got := factsOf(formattest.MustRead(t, Endpoint(), body)); got != want {
			t.Errorf("%s: got %+v, want %+v", body, got, want)
		}
	}
	formattest.MustRead(t, Endpoint(), nested(jsonscan.MaxDepth))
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
	nested(jsonscan.MaxDepth + 1):               "nested more than 256 deep",
}

func TestReadRefuses(t *testing.T) {
	for body, want := range badRequests {
		_, err := Endpoint().Read([]byte(body))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.40s: got %v, want %q", body, err, want)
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
		if got := formattest.MustRead(t, Endpoint(), tt.body).Input; got < tt.least || got > tt.most {
			t.Errorf("%s: %d tokens, want %d to %d", tt.name, got, tt.least, tt.most)
		}
	}
}

var editCases = []formattest.EditCase{
	{Edit: format.Edit{}, Body: `{"model":"a","stream":true}`},
	{Edit: format.Edit{Model: "a"}, Body: `{"model":"\u0061"}`},
	{
		Edit: format.Edit{Model: `b"`},
		Body: `{"z":9007199254740993, "model" : "a" ,"a":1.0}`,
		Want: `{"z":9007199254740993, "model" : "b\"" ,"a":1.0}`,
	},
	{Edit: format.Edit{Model: "b"}, Body: `{"Model" : "a","n":1}`, Want: `{"model":"b","n":1}`},
	{Edit: format.Edit{CapField: flat.MaxCompletionTokens, RenameCap: true}, Body: `{"Max_Completion_Tokens":5,"max_tokens":7}`},
	{
		Edit: format.Edit{Cap: 9, CapField: flat.MaxCompletionTokens, RenameCap: true},
		Body: `{"Max_Completion_Tokens":5,"max_tokens":null}`,
		Want: `{"max_completion_tokens":9,"max_tokens":null}`,
	},
	{Edit: format.Edit{Model: "b"}, Body: `{"model":null}`, Want: `{"model":"b"}`},
	{Edit: format.Edit{Model: "b", Cap: 9}, Body: "{ }\n", Want: `{ "model":"b","max_tokens":9}` + "\n"},
	{Edit: format.Edit{Cap: 9, CapField: flat.MaxCompletionTokens}, Body: `{"max_tokens":5}`},
	{Edit: format.Edit{Cap: 9, CapField: flat.MaxCompletionTokens}, Body: `{"max_tokens":-1}`},
	{
		Edit: format.Edit{Cap: 9, CapField: flat.MaxCompletionTokens},
		Body: `{"max_completion_tokens":null}`,
		Want: `{"max_completion_tokens":9}`,
	},
	{
		Edit: format.Edit{Cap: 9, CapField: flat.MaxCompletionTokens},
		Body: `{"max_tokens":null}`,
		Want: `{"max_completion_tokens":9}`,
	},
	{
		Edit: format.Edit{CapField: flat.MaxTokens, RenameCap: true},
		Body: `{"max_completion_tokens":5, "max_tokens":null}`,
		Want: `{"max_tokens":5}`,
	},
	{
		Edit: format.Edit{Cap: 9, CapField: flat.MaxTokens, RenameCap: true},
		Body: `{"max_tokens":null ,"max_completion_tokens":5}`,
		Want: `{"max_tokens":5}`,
	},
	{
		Edit: format.Edit{CapField: flat.MaxTokens, RenameCap: true},
		Body: `{"max_completion_tokens":null}`,
		Want: `{"max_tokens":null}`,
	},
	{Edit: format.Edit{AskUsage: true}, Body: `{"stream":false}`},
	{
		Edit: format.Edit{AskUsage: true},
		Body: `{"stream":true}`,
		Want: `{"stream":true,"stream_options":{"include_usage":true}}`,
	},
	{
		Edit: format.Edit{AskUsage: true},
		Body: `{"stream":true,"stream_options":null}`,
		Want: `{"stream":true,"stream_options":{"include_usage":true}}`,
	},
	{
		Edit: format.Edit{AskUsage: true},
		Body: `{"stream":true,"stream_options":{}}`,
		Want: `{"stream":true,"stream_options":{"include_usage":true}}`,
	},
	{
		Edit: format.Edit{AskUsage: true},
		Body: `{"stream":true,"stream_options":{"x":1}}`,
		Want: `{"stream":true,"stream_options":{"x":1,"include_usage":true}}`,
	},
	{
		Edit: format.Edit{AskUsage: true},
		Body: `{"stream":true,"stream_options":{"include_usage":false,"x":1}}`,
		Want: `{"stream":true,"stream_options":{"include_usage":true,"x":1}}`,
	},
	{Edit: format.Edit{AskUsage: true}, Body: `{"stream":true,"stream_options":{"include_usage":true}}`},
	{Edit: format.Edit{AskUsage: true}, Body: `{"stream":true,"stream_options":"nonsense"}`},
	{
		Edit: format.Edit{Model: "b", Cap: 9, AskUsage: true},
		Body: `{"stream_options":{},"stream":true,"model":"a"}`,
		Want: `{"stream_options":{"include_usage":true},"stream":true,"model":"b","max_tokens":9}`,
	},
	{
		Edit: format.Edit{CapField: flat.MaxTokens, RenameCap: true},
		Body: `{"max_completion_tokens" : 5,"a":1}`,
		Want: `{"max_tokens" : 5,"a":1}`,
	},
	{
		Edit: format.Edit{CapField: flat.MaxCompletionTokens, RenameCap: true},
		Body: `{"max_tokens":5}`,
		Want: `{"max_completion_tokens":5}`,
	},
	{Edit: format.Edit{CapField: flat.MaxCompletionTokens}, Body: `{"max_tokens":5}`},
	{
		Edit: format.Edit{CapField: flat.MaxTokens, RenameCap: true},
		Body: `{"max_tokens":4,"max_completion_tokens":5}`,
	},
}

func TestRewrite(t *testing.T) {
	for _, c := range editCases {
		c.Check(t, Endpoint())
	}
}

func TestOpening(t *testing.T) {
	const opening = `[{"role":"system","content":"S"},{"content":"U","role":"user"}`
	for body, want := range map[string]string{
		`{"messages":` + opening + `]}`:                                 opening,
		`{"messages":` + opening + ` , {"role":"user","content":"V"}]}`: opening,
		`{"input":"Hi","n":1}`:                                          `"Hi"`,
		`{}`:                                                            ``,
	} {
		if r := formattest.MustRead(t, Endpoint(), body); string(r.Opening()) != want {
			t.Errorf("%s: got %s", body, r.Opening())
		}
	}
}

func prompt(unit string, size int) []byte {
	return []byte(`{"model":"gpt-4.1","stream":true,"max_tokens":256,"temperature":0.2,"messages":[` +
		`{"role":"system","content":"Be brief."},{"role":"user","content":"` + strings.Repeat(unit, size/len(unit)) + `"}]}`)
}

func TestReadAllocatesOnlyTheModel(t *testing.T) {
	body := prompt(`{\"a\":\"\u8bed\"}`, 4<<10)
	r := new(format.Request) // The engine's is part of its call.
	read := func() {
		*r = format.Request{Endpoint: Endpoint()}
		_ = r.ReadBody(body)
	}
	if n := testing.AllocsPerRun(100, read); n != 1 {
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
				if _, err := Endpoint().Read(body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
