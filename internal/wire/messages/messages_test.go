package messages

import (
	"strings"
	"testing"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
)

func TestRead(t *testing.T) {
	image := strings.Repeat("QUJD", 100_000)
	r := formattest.MustRead(t, Endpoint(), `{"model":"c","max_tokens":9,"stream":true,"system":"`+strings.Repeat("word", 100)+
		`","messages":[{"role":"user","content":[{"type":"image","source":{"data":"`+image+`"}},{"type":"thinking","signature":"`+image+`"}]}]}`)
	r.Body = nil // It is too long to show.
	if r.Model != "c" || r.Cap != 9 || !r.Stream || r.Input != 2104 || !r.Sealed || r.CanAskUsage() {
		t.Errorf("got %+v", r)
	}
}

func TestTextIsNotTakenForMedia(t *testing.T) {
	long := strings.Repeat("word", 100_000)
	for part, want := range map[string]int{
		`{"type":"tool_use","input":{"file":"a.go","source":{}}}`:            7,
		`{"type":"search_result","source":"a.go"}`:                           1,
		`{"type":"document","source":{"data":"` + long + `","type":"text"}}`: 100_000,
	} {
		r := formattest.MustRead(t, Endpoint(), `{"contents":[`+part+`],"messages":[`+part+`]}`)
		if r.Input != want {
			t.Errorf("%.60s came to %d tokens, want %d", part, r.Input, want)
		}
	}
}

var editCases = []formattest.EditCase{
	{
		Edit: format.Edit{Model: "m", Cap: 9, CapField: flat.MaxCompletionTokens},
		Body: `{"model":"c"}`,
		Want: `{"model":"m","max_tokens":9}`,
	},
}

func TestRewrite(t *testing.T) {
	for _, c := range editCases {
		c.Check(t, Endpoint())
	}
}

func TestReply(t *testing.T) {
	for body, want := range map[string]fault.Verdict{
		`{"type":"message","content":[{"type":"tool_use","input":{"error":"x"}}],"stop_reason":"tool_use"}`: fault.OK,
		`{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`:                       fault.Transient,
	} {
		if _, f := formattest.JudgeReply(Endpoint(), body); f.Verdict != want {
			t.Errorf("%s: got %s", body, f.Verdict)
		}
	}
}

var (
	messageStart = formattest.Typed("message_start", `,"message":{"id":"msg_1","type":"message","content":[],"stop_reason":null,`+
		`"usage":{"input_tokens":6,"cache_creation_input_tokens":100,"cache_creation":{"ephemeral_1h_input_tokens":40},"output_tokens":1}}`)
	textBlock    = formattest.Typed("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	blockDelta   = formattest.Typed("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"Hello"}`)
	messageDelta = formattest.Typed("message_delta", `,"delta":{"stop_reason":"end_turn"},"usage":{"input_tokens":null,"output_tokens":9,"output_tokens_details":{"thinking_tokens":4}}`)
	compacted    = formattest.Typed("message_delta", `,"usage":{"iterations":[{"type":"compaction","input_tokens":800,"output_tokens":30},`+
		`{"type":"advisor_message","input_tokens":5000},{"type":"message","input_tokens":6,"output_tokens":9}],"output_tokens":9}`)
	declined = formattest.Typed("message_delta", `,"usage":{"input_tokens":1000,"output_tokens":300,"iterations":[{"type":"message","input_tokens":1000,"output_tokens":200,`+
		`"cache_creation_input_tokens":70,"cache_creation":{"ephemeral_1h_input_tokens":70}},{"type":"fallback_message","input_tokens":1000,"output_tokens":300}]}`)
	hiddenThought = formattest.Typed("content_block_delta", `,"delta":{"type":"thinking_delta","thinking":"","estimated_tokens":50}`)
	overloaded    = formattest.Typed("error", `,"error":{"type":"overloaded_error","message":"Overloaded"}`)
)

var streamCases = []formattest.StreamCase{
	{
		Name: "message",
		Text: messageStart + formattest.Typed("ping", "") + textBlock + blockDelta + messageDelta +
			formattest.Typed("message_stop", ""),
		Kinds:   "...cfe",
		Verdict: fault.OK,
	},
	{
		Name: "tool call",
		Text: messageStart +
			formattest.Typed("content_block_start", `,"content_block":{"type":"tool_use","id":"t","input":{}}`),
		Kinds:   ".c",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name: "thinking",
		Text: messageStart +
			formattest.Typed("content_block_delta", `,"delta":{"type":"thinking_delta","thinking":"Hm"}`) +
			formattest.Typed("new_kind", ""),
		Kinds:   ".c.",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "hidden thinking",
		Text:    messageStart + hiddenThought,
		Kinds:   ".c",
		Verdict: fault.Transient,
		Status:  502,
	},
	{Name: "overload", Text: messageStart + overloaded, Kinds: ".X", Verdict: fault.Transient, Status: 529},
	{
		Name:    "timeout",
		Text:    formattest.Typed("error", `,"error":{"type":"timeout_error","message":"Late"}`),
		Kinds:   "X",
		Verdict: fault.Transient,
		Status:  504,
	},
	{
		Name:    "too large",
		Text:    formattest.Typed("error", `,"error":{"type":"request_too_large","message":"Big"}`),
		Kinds:   "X",
		Verdict: fault.TooLarge,
		Status:  413,
	},
	{
		Name:    "[DONE] for a stop reason",
		Text:    messageStart + blockDelta + formattest.Data("[DONE]"),
		Kinds:   ".cX",
		Verdict: fault.Transient,
		Status:  502,
	},
}

func TestStream(t *testing.T) {
	for _, c := range streamCases {
		c.Check(t, Endpoint())
	}
}

func TestStreamAnswer(t *testing.T) {
	for _, tt := range []struct {
		text string
		want format.Answer
	}{
		{
			text: messageStart + blockDelta + messageDelta + messageDelta,
			want: format.Answer{
				ID:          "msg_1",
				Usage:       format.Usage{Input: 6, CacheWrite: 100, CacheWrite1h: 40, Output: 9, Reasoning: 4, Reported: true},
				OutputBytes: 5,
			},
		},
		{
			text: messageStart + formattest.Typed("message_delta", `,"delta":{"stop_reason":"refusal"}`),
			want: format.Answer{
				ID:       "msg_1",
				Usage:    format.Usage{Input: 6, CacheWrite: 100, CacheWrite1h: 40, Output: 1, Reported: true},
				Unbilled: true,
			},
		},
		{
			text: formattest.Typed("message_delta", `,"delta":{"stop_reason":"refusal","stop_details":{"category":"bio"}}`),
			want: format.Answer{},
		},
		{
			text: formattest.Typed("message_delta", `,"delta":{"stop_reason":"refusal","stop_details":{"category":"cyber"}}`),
			want: format.Answer{Unbilled: true},
		},
		{text: hiddenThought + hiddenThought, want: format.Answer{OutputBytes: 400}},
		{
			text: declined,
			want: format.Answer{
				Usage: format.Usage{Input: 2000, CacheWrite: 70, CacheWrite1h: 70, Output: 500, Reported: true},
			},
		},
		{
			text: messageStart + compacted + compacted,
			want: format.Answer{
				ID:    "msg_1",
				Usage: format.Usage{Input: 806, CacheWrite: 100, CacheWrite1h: 40, Output: 39, Reported: true},
			},
		},
	} {
		formattest.CheckAnswer(t, Endpoint(), tt.text, tt.want)
	}
}

func TestContentDoesNotAllocate(t *testing.T) {
	formattest.CheckNoAllocations(t, Endpoint(), blockDelta)
}

func FuzzFormat(f *testing.F) {
	for _, c := range streamCases {
		f.Add(c.Text)
	}
	for _, c := range editCases {
		f.Add(c.Body)
	}
	f.Fuzz(func(t *testing.T, text string) { formattest.CheckInvariants(t, Endpoint(), text) })
}
