package gemini

import (
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
)

var (
	generate = endpoint(":generateContent")
	chunks   = endpoint(":streamGenerateContent")
)

func endpoint(method string) format.Endpoint {
	all := Format{}.Endpoints()
	e := all[slices.IndexFunc(all, func(e format.Endpoint) bool { return e.Path == method })]
	e.PathModel = "g"
	return e
}

func TestRead(t *testing.T) {
	image := strings.Repeat("QUJD", 100_000)
	r := formattest.MustRead(t, generate, `{"contents":[{"parts":[{"inline_data":{"data":"`+image+`"}}]}],"generation_config":{"candidateCount":2,"max_output_tokens":7}}`)
	r.Body = nil // It is too long to show.
	if r.Model != "g" || r.Cap != 7 || r.Choices != 2 || r.Input != 1000 || r.Sealed {
		t.Errorf("got %+v", r)
	}
}

func TestTextIsNotTakenForMedia(t *testing.T) {
	long := strings.Repeat("word", 100_000)
	for part, want := range map[string]int{
		`{"functionResponse":{"response":{"result":"` + long + `"}}}`: 100_004,
		`{"functionCall":{"args":{"file":"a.go"}}}`:                   4,
	} {
		r := formattest.MustRead(t, generate, `{"contents":[`+part+`],"messages":[`+part+`]}`)
		if r.Input != want {
			t.Errorf("%.60s came to %d tokens, want %d", part, r.Input, want)
		}
	}
}

var editCases = []formattest.EditCase{
	{
		Edit: format.Edit{Model: "m", Cap: 9},
		Body: `{"contents":[]}`,
		Want: `{"contents":[],"generationConfig":{"maxOutputTokens":9}}`,
	},
	{
		Edit: format.Edit{Cap: 9},
		Body: `{"generationConfig":{ } }`,
		Want: `{"generationConfig":{ "maxOutputTokens":9} }`,
	},
	{
		Edit: format.Edit{Cap: 9},
		Body: `{"generationConfig":{"topK":1}}`,
		Want: `{"generationConfig":{"topK":1,"maxOutputTokens":9}}`,
	},
	{
		Edit: format.Edit{Cap: 9},
		Body: `{"generationConfig":null}`,
		Want: `{"generationConfig":{"maxOutputTokens":9}}`,
	},
	{Edit: format.Edit{Cap: 9}, Body: `{"generationConfig":{"maxOutputTokens":5}}`},
}

func TestRewrite(t *testing.T) {
	for _, c := range editCases {
		c.Check(t, generate)
	}
}

var (
	part     = formattest.Data(`{"candidates":[{"content":{"parts":[{"text":"Hello"}],"role":"model"}}],"usageMetadata":{"promptTokenCount":10},"responseId":"r"}`)
	lastPart = formattest.Data(`{"candidates":[{"content":{"parts":[{"text":""}]},"finishReason":"STOP"}],"usageMetadata":{"promptTokenCount":10,` +
		`"cachedContentTokenCount":4,"toolUsePromptTokenCount":1,"candidatesTokenCount":2,"thoughtsTokenCount":30,"totalTokenCount":43}}`)
)

func TestReply(t *testing.T) {
	piece := strings.TrimPrefix(part, "data: ")
	end := strings.TrimPrefix(lastPart, "data: ")
	for _, tt := range []struct {
		e    format.Endpoint
		body string
		want fault.Verdict
	}{
		{generate, end, fault.OK},
		{chunks, "[" + piece + "," + end + "]", fault.OK},
		{chunks, "[" + piece + "]", fault.Transient},
		{chunks, "[" + piece + `,{"error":{"code":429,"message":"Slow"}}]`, fault.Throttled},
	} {
		if _, f := formattest.JudgeReply(tt.e, tt.body); f.Verdict != tt.want {
			t.Errorf("%s: got %s", tt.body, f.Verdict)
		}
	}
}

func TestAPromptThatIsCountedOnlyInTheTotal(t *testing.T) {
	answer, _ := formattest.JudgeReply(generate, `{"candidates":[{"content":{"parts":[{"text":"Hi"}]},"finishReason":"STOP"}],`+
		`"usageMetadata":{"candidatesTokenCount":2,"totalTokenCount":532,"thoughtsTokenCount":30}}`)
	if u := answer.Usage; u.Input != 500 || u.Output != 32 {
		t.Errorf("got %+v, want 500 tokens in and 32 out", u)
	}
}

var streamCases = []formattest.StreamCase{
	{Name: "content", Text: part + lastPart, Kinds: "cf", Verdict: fault.OK},
	{
		Name: "cut",
		Text: formattest.Data(`{"candidates":[{"content":{"role":"model"}}],"usageMetadata":{"promptTokenCount":1}}`) +
			part,
		Kinds:   ".c",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "function call",
		Text:    formattest.Data(`{"candidates":[{"content":{"parts":[{"functionCall":{"name":"f","args":{}}}]}}]}`),
		Kinds:   "c",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "blocked prompt",
		Text:    formattest.Data(`{"promptFeedback":{"blockReason":"SAFETY"}}`),
		Kinds:   "f",
		Verdict: fault.OK,
	},
	{
		Name: "no reason to block",
		Text: part + formattest.Data(`{"promptFeedback":{"blockReason":"BLOCKED_REASON_UNSPECIFIED"}}`) +
			formattest.Data(`{"promptFeedback":{"blockReason":null}}`),
		Kinds:   "c..",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "malformed response",
		Text:    part + formattest.Data(`{"candidates":[{"finishReason":"MALFORMED_RESPONSE"}]}`),
		Kinds:   "cf",
		Verdict: fault.OK,
	},
	{
		Name:    "account disabled",
		Text:    formattest.Data(`{"candidates":[{"finishReason":"PUP_LIMITED_DISABLED"}]}`),
		Kinds:   "X",
		Verdict: fault.Exhausted,
		Status:  403,
	},
	{
		Name:    "missing signature",
		Text:    formattest.Data(`{"candidates":[{"finishReason":"MISSING_THOUGHT_SIGNATURE"}]}`),
		Kinds:   "X",
		Verdict: fault.CallerFault,
		Status:  400,
	},
	{
		Name:    "malformed call",
		Text:    formattest.Data(`{"candidates":[{"finishReason":"MALFORMED_FUNCTION_CALL"}]}`),
		Kinds:   "f",
		Verdict: fault.OK,
	},
	{
		Name: "bare error",
		Text: part +
			"{\n \"error\": {\n  \"code\": 503,\n  \"message\": \"Busy\",\n  \"status\": \"UNAVAILABLE\"\n }\n}\n\n",
		Kinds:   "cX",
		Verdict: fault.Transient,
		Status:  503,
	},
	{
		Name:    "error event",
		Text:    formattest.Data(`{"error":{"code":429,"message":"Slow","status":"RESOURCE_EXHAUSTED"}}`),
		Kinds:   "X",
		Verdict: fault.Throttled,
		Status:  429,
	},
}

func TestStream(t *testing.T) {
	for _, c := range streamCases {
		c.Check(t, generate)
	}
}

func TestStreamAnswer(t *testing.T) {
	for _, tt := range []struct {
		text string
		want format.Answer
	}{
		{
			text: part + part + lastPart,
			want: format.Answer{
				ID:          "r",
				Usage:       format.Usage{Input: 7, CacheRead: 4, Output: 32, Reasoning: 30, Reported: true},
				OutputBytes: 10,
			},
		},
	} {
		formattest.CheckAnswer(t, generate, tt.text, tt.want)
	}
}

func TestContentDoesNotAllocate(t *testing.T) {
	formattest.CheckNoAllocations(t, generate, part)
}

func FuzzFormat(f *testing.F) {
	for _, c := range streamCases {
		f.Add(c.Text)
	}
	for _, c := range editCases {
		f.Add(c.Body)
	}
	f.Fuzz(func(t *testing.T, text string) { formattest.CheckInvariants(t, generate, text) })
}
