package messages

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

var stopReasons = [...]string{ir.Done: "end_turn", ir.Called: "tool_use", ir.Capped: "max_tokens", ir.Blocked: "refusal"}

// replier words another vendor's answer as text and tool_use blocks only. The caller will send them back,
// perhaps to Claude, which refuses thinking that it has not signed and text that is blank.
type replier struct {
	model string
	input int // an estimate of the prompt's tokens
}

func (p replier) Reply(r *ir.Reply, _ time.Time) []byte {
	var w ir.Writer
	w.Object("")
	p.writeHead(&w, r.Head)
	w.Array("content")
	finish := r.Finish
	written := 0
	// Text that is in several parts becomes one block, since many callers read only the first.
	var text ir.Text
	endText := func() {
		if !text.Blank() {
			w.Object("")
			writeText(&w, text)
			w.EndObject()
		}
		text = nil
	}
	for _, part := range r.Parts {
		written += len(part.Text) + len(part.Arguments)
		switch part.Kind {
		case ir.Words:
			text = append(text, part.Text...)
		case ir.Refusal:
			text = append(text, part.Text...)
			finish = ir.Blocked
		case ir.Call:
			endText()
			w.Object("")
			writeCall(&w, part.ID, part.Name, part.Arguments)
			w.EndObject()
		}
	}
	endText()
	w.EndArray()
	writeStop(&w, finish)
	writeUsage(&w, orEstimate(r.Usage, p.input, written))
	w.EndObject()
	return w.B
}

func (p replier) writeHead(w *ir.Writer, head ir.Head) {
	if head.ID == "" {
		head.ID = "msg_" + rand.Text()
	}
	w.String("id", head.ID)
	w.String("type", "message")
	w.String("role", "assistant")
	w.String("model", cmp.Or(head.Model, p.model))
}

func writeStop(w *ir.Writer, finish ir.Finish) {
	w.String("stop_reason", stopReasons[finish])
	w.Null("stop_sequence")
}

// orEstimate stands in for usage that was not reported, since agents tell by it when to compact.
func orEstimate(u format.Usage, input, outputBytes int) format.Usage {
	if u.Reported {
		return u
	}
	return format.Usage{Input: input, Output: (outputBytes + format.BytesPerToken - 1) / format.BytesPerToken}
}

func writeUsage(w *ir.Writer, u format.Usage) {
	w.Object("usage")
	w.Int("input_tokens", u.Input)
	w.Int("cache_creation_input_tokens", u.CacheWrite)
	w.Int("cache_read_input_tokens", u.CacheRead)
	w.Int("output_tokens", u.Output)
	if u.Reasoning > 0 {
		w.Object("output_tokens_details")
		w.Int("thinking_tokens", u.Reasoning)
		w.EndObject()
	}
	w.EndObject()
}

// Overflow implements ir.Dialect. It has both Anthropic's words and those that Claude Code takes from a gateway.
func (Format) Overflow(http.Header, bool) ir.ErrorReply {
	const message = "prompt is too long for the model's context window (capability_rejected: prompt_too_long)"
	return errorReply(http.StatusBadRequest, "context_length_exceeded", message)
}

func errorReply(status int, code, message string) ir.ErrorReply {
	return ir.ErrorReply{Status: status, ContentType: "application/json", Body: Endpoint().ErrorBody(status, code, message)}
}
