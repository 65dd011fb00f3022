package chat

import (
	"testing"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
)

func choice(members string) string {
	return formattest.Data(`{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1796126400,"model":"gpt-4.1",` +
		`"system_fingerprint":"fp_0123456789","choices":[{` + members + `}],"usage":null}`)
}

var (
	role      = choice(`"index":0,"delta":{"role":"assistant","content":"","tool_calls":[]},"finish_reason":null`)
	hello     = choice(`"index":0,"delta":{"content":"Hello"},"logprobs":null,"finish_reason":null`)
	stop      = choice(`"index":0,"delta":{},"finish_reason":"stop"`)
	usageOnly = formattest.Data(`{"choices":[],"usage":{"prompt_tokens":10,"completion_tokens":2}}`)
	done      = formattest.Data("[DONE]")
)

var streamCases = []formattest.StreamCase{
	{Name: "chat", Text: role + hello + stop + usageOnly + done, Kinds: ".cfue", Verdict: fault.OK},
	{Name: "no [DONE]", Text: hello + stop, Kinds: "cf", Verdict: fault.OK},
	{Name: "no finish reason", Text: hello + done, Kinds: "ce", Verdict: fault.OK},
	{Name: "empty answer", Text: role + stop + done, Kinds: ".fe", Verdict: fault.OK},
	{
		Name:    "content with the finish",
		Text:    choice(`"delta":{"content":"Hi"},"finish_reason":"length"`),
		Kinds:   "f",
		Verdict: fault.OK,
	},
	{
		Name: "Azure",
		Text: formattest.Data(`{"id":"","choices":[],"prompt_filter_results":[{}]}`) + hello +
			choice(`"finish_reason":"content_filter"`) + choice(`"content_filter_results":{}`) + done,
		Kinds:   ".cf.e",
		Verdict: fault.OK,
	},
	{
		Name: "keep-alives",
		Text: ": OPENROUTER PROCESSING\n\n:\n\ndata:\n\nevent: ping\ndata: ping\n\nx-note: 1\n\n" +
			formattest.Data(`{"new":1}`) + stop,
		Kinds:   "......f",
		Verdict: fault.OK,
	},
	{
		Name: "other content",
		Text: choice(`"delta":{"reasoning_content":"a"}`) + choice(`"delta":{"reasoning":"a"}`) +
			choice(`"delta":{"refusal":"a"}`) + choice(`"delta":{"audio":{"data":"QUJD"}}`) +
			choice(`"delta":{"tool_calls":[{"index":0,"id":"call_1"}]}`) + stop,
		Kinds:   "cccccf",
		Verdict: fault.OK,
	},
	{Name: "cut", Text: role + hello, Kinds: ".c", Verdict: fault.Transient, Status: 502},
	{
		Name:    "Ollama loses the error",
		Text:    hello + choice(`"delta":{"content":""},"finish_reason":""`),
		Kinds:   "c.",
		Verdict: fault.Transient,
		Status:  502,
	},
	{Name: "[DONE] alone", Text: role + done, Kinds: ".X", Verdict: fault.Transient, Status: 502},
	{
		Name:    "broken JSON",
		Text:    hello + formattest.Data(`{"choices":[{"del`),
		Kinds:   "cX",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "vLLM error",
		Text:    hello + formattest.Data(`{"error":{"message":"no","code":400}}`) + done,
		Kinds:   "cXX",
		Verdict: fault.CallerFault,
		Status:  400,
	},
	{
		Name:    "error after the finish",
		Text:    stop + formattest.Data(said("no")),
		Kinds:   "fX",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "OpenRouter error",
		Text:    formattest.Data(`{"error":{"code":429,"message":"no"},"choices":[{"finish_reason":"error"}]}`),
		Kinds:   "X",
		Verdict: fault.Throttled,
		Status:  429,
	},
	{
		Name:    "Mistral error",
		Text:    choice(`"finish_reason":"error"`),
		Kinds:   "X",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "DeepSeek busy",
		Text:    choice(`"finish_reason":"insufficient_system_resource"`),
		Kinds:   "X",
		Verdict: fault.Transient,
		Status:  503,
	},
	{
		Name:    "Groq error",
		Text:    formattest.Data(`{"x_groq":{"error":"over capacity"}}`),
		Kinds:   "X",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "Anthropic overload",
		Text:    formattest.Typed("error", `,"error":{"type":"overloaded_error","message":"no"}`),
		Kinds:   "X",
		Verdict: fault.Transient,
		Status:  529,
	},
	{
		Name:    "error in plain text",
		Text:    "event: error\ndata: no\n\n",
		Kinds:   "X",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "bare error",
		Text:    "{\n \"error\": {\"code\": 503, \"message\": \"no\"}\n}\n\n",
		Kinds:   "X",
		Verdict: fault.Transient,
		Status:  503,
	},
	{
		Name:    "error field",
		Text:    `error: {"code":400,"message":"no"}` + "\n\n",
		Kinds:   "X",
		Verdict: fault.CallerFault,
		Status:  400,
	},
}

func TestStream(t *testing.T) {
	for _, c := range streamCases {
		c.Check(t, Endpoint())
	}
}

func TestStreamWaitsForEveryChoice(t *testing.T) {
	s := formattest.NewJudge(Endpoint(), 2)
	if kinds := formattest.Follow(s, hello+stop+stop); kinds != "c.." || s.Complete() {
		t.Errorf("after one choice: %s, complete %v", kinds, s.Complete())
	}
	if kinds := formattest.Follow(s, choice(`"finish_reason":"stop","index":1`)); kinds != "f" || !s.Complete() {
		t.Errorf("after both: %s, complete %v", kinds, s.Complete())
	}
}

func TestStreamAnswer(t *testing.T) {
	for _, tt := range []struct {
		text string
		want format.Answer
	}{
		{
			text: formattest.Data(`{"usage":{"prompt_tokens":10,"completion_tokens":1}}`) + hello + hello +
				usageOnly + stop,
			want: format.Answer{
				ID:          "chatcmpl-1",
				Usage:       format.Usage{Input: 10, Output: 2, Reported: true},
				OutputBytes: 10,
			},
		},
		{
			text: formattest.Data(`{"id":"c","x_groq":{"id":"req","usage":{"prompt_tokens":10,"completion_tokens":2}}}`),
			want: format.Answer{ID: "c", Usage: format.Usage{Input: 10, Output: 2, Reported: true}},
		},
	} {
		formattest.CheckAnswer(t, Endpoint(), tt.text, tt.want)
	}
}

func TestContentDoesNotAllocate(t *testing.T) {
	formattest.CheckNoAllocations(t, Endpoint(), hello)
}

func BenchmarkNext(b *testing.B) {
	j := formattest.NewJudge(Endpoint(), 1)
	ev := formattest.ParseEvent(hello)
	now := formattest.Now()
	b.SetBytes(int64(len(ev.Data)))
	for b.Loop() {
		j.Next(ev, now)
	}
}
