package messages

import (
	"bytes"

	"github.com/weir/weir/internal/wire/ir"
)

// DecodeReply implements ir.Dialect. A translation offers no hosted tool, so other blocks hold no answer.
func (Format) DecodeReply(body []byte) (ir.Reply, error) {
	var c checker
	message := c.object("the message", bytes.TrimSpace(body))
	message.path = ""
	c.require(message, "content")
	reply := ir.Reply{
		Head:   ir.Head{ID: c.word(message, "id"), Model: c.word(message, "model")},
		Finish: finishOf(c.word(message, "stop_reason")),
	}
	for _, value := range c.array("content", message.get("content")) {
		block := c.object("content", value)
		switch c.kind(block) {
		case "text":
			reply.Parts = append(reply.Parts, ir.Part{Text: c.text(block, "text")})
		case "thinking":
			if text := c.text(block, "thinking"); len(text) > 0 {
				reply.Parts = append(reply.Parts, ir.Part{Kind: ir.Thinking, Text: text})
			}
		case "tool_use":
			reply.Parts = append(reply.Parts, c.call(block))
		}
	}
	if why := c.text(c.child(message, "stop_details"), "explanation"); len(why) > 0 {
		reply.Parts = append(reply.Parts, ir.Part{Kind: ir.Refusal, Text: why})
	}
	return reply, c.err
}

// finishOf also knows chat's words, which proxies pass on.
func finishOf(stopReason string) ir.Finish {
	switch stopReason {
	case "max_tokens", "model_context_window_exceeded", "length":
		return ir.Capped
	case "refusal", "content_filter", "sensitive":
		return ir.Blocked
	}
	return ir.Done
}
