package responses

import (
	"testing"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/formattest"
)

var editCases = []formattest.EditCase{
	{
		Edit: format.Edit{Cap: 9, CapField: flat.MaxCompletionTokens},
		Body: `{"input":""}`,
		Want: `{"input":"","max_output_tokens":9}`,
	},
	{Edit: format.Edit{AskUsage: true}, Body: `{"stream":true}`},
}

func TestRewrite(t *testing.T) {
	for _, c := range editCases {
		c.Check(t, Endpoint())
	}
}

var (
	done      = formattest.Data("[DONE]")
	created   = formattest.Typed("response.created", `,"response":{"id":"resp_1","status":"in_progress","error":null,"usage":null,"output":[]}`)
	textDelta = formattest.Typed("response.output_text.delta", `,"item_id":"msg_1","delta":"Hello"`)
	completed = formattest.Typed("response.completed", `,"response":{"id":"resp_1","status":"completed","usage":{"input_tokens":10,"output_tokens":2}}`)
	vague     = formattest.Typed("response.failed", `,"response":{"status":"failed","error":null}`)
)

var streamCases = []formattest.StreamCase{
	{
		Name: "Responses",
		Text: created + formattest.Typed("response.in_progress", "") + formattest.Typed("keepalive", "") +
			formattest.Typed("response.output_item.added", `,"item":{"type":"message"}`) +
			formattest.Typed("response.content_part.added", "") +
			formattest.Typed("response.output_text.delta", `,"delta":""`) + textDelta +
			formattest.Typed("response.output_text.done", "") + completed + done,
		Kinds:   "......ccee",
		Verdict: fault.OK,
	},
	{
		Name:    "incomplete",
		Text:    formattest.Typed("response.incomplete", `,"response":{"status":"incomplete"}`),
		Kinds:   "e",
		Verdict: fault.OK,
	},
	{
		Name:    "no event names",
		Text:    formattest.Data(`{"type":"response.completed"}`),
		Kinds:   "e",
		Verdict: fault.OK,
	},
	{
		Name: "tools",
		Text: formattest.Typed("response.output_item.added", `,"item":{"type":"function_call"}`) +
			formattest.Typed("response.web_search_call.searching", ""),
		Kinds:   "cc",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "compaction",
		Text:    created + formattest.Typed("response.compaction.compacting", "") + completed,
		Kinds:   ".ce",
		Verdict: fault.OK,
	},
	{
		Name:    "[DONE] for a terminal event",
		Text:    textDelta + done,
		Kinds:   "cX",
		Verdict: fault.Transient,
		Status:  502,
	},
	{
		Name:    "flat error",
		Text:    created + formattest.Data(`{"type":"error","code":"server_error","message":"no"}`),
		Kinds:   ".X",
		Verdict: fault.Transient,
		Status:  500,
	},
	{
		Name:    "nested error",
		Text:    created + formattest.Typed("error", `,"error":{"code":"insufficient_quota","message":"no"}`),
		Kinds:   ".X",
		Verdict: fault.Exhausted,
		Status:  429,
	},
	{
		Name:    "failed",
		Text:    formattest.Typed("response.failed", `,"response":{"error":{"code":"context_length_exceeded","message":"no"}}`),
		Kinds:   "X",
		Verdict: fault.TooLarge,
		Status:  400,
	},
	{
		Name:    "wait only in the text",
		Text:    formattest.Typed("response.failed", `,"response":{"error":{"message":"Try again in 17 seconds"}}`),
		Kinds:   "X",
		Verdict: fault.Throttled,
		Status:  429,
	},
	{
		Name:    "cause follows",
		Text:    vague + formattest.Typed("error", `,"error":{"type":"too_many_requests","message":"no"}`),
		Kinds:   ".X",
		Verdict: fault.Throttled,
		Status:  429,
	},
	{Name: "no cause follows", Text: vague, Kinds: ".", Verdict: fault.Transient, Status: 502},
	{Name: "[DONE] follows", Text: vague + done, Kinds: ".X", Verdict: fault.Transient, Status: 502},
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
			text: created + textDelta + formattest.Typed("response.audio.delta", `,"delta":"QUJD"`) + completed,
			want: format.Answer{
				ID:          "resp_1",
				Usage:       format.Usage{Input: 10, Output: 2, Reported: true},
				OutputBytes: 5,
			},
		},
	} {
		formattest.CheckAnswer(t, Endpoint(), tt.text, tt.want)
	}
}

func TestContentDoesNotAllocate(t *testing.T) {
	formattest.CheckNoAllocations(t, Endpoint(), textDelta)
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
