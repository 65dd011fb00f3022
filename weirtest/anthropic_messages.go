package weirtest

import "fmt"

// anthropicMessages is the format of /messages. An answer has one content block, which is either text
// or a use of a tool.
type anthropicMessages struct{}

func (m anthropicMessages) appendWhole(b []byte, a *answer) []byte {
	var block string
	if a.callsTool() {
		// Here the input is an object, where a stream sends it in pieces of a string.
		block = m.toolUseBlock(a, `{"text":"`+Text(a.OutputTokens)+`"}`)
	} else {
		block = m.textBlock(a.wholeContent())
	}
	return append(b, m.message(a, block, m.stopReason(a), a.OutputTokens)...)
}

// appendStart sends a message with no content that already counts one output token, and then a ping.
func (m anthropicMessages) appendStart(b []byte, a *answer) []byte {
	b = m.appendEvent(b, "message_start", `"message":`+m.message(a, "", "", 1))
	return append(b, anthropicPing...)
}

func (m anthropicMessages) appendPiece(b []byte, a *answer, i int) []byte {
	if i == 0 {
		emptyBlock := m.textBlock(nil)
		if a.callsTool() {
			emptyBlock = m.toolUseBlock(a, "{}")
		}
		b = m.appendEvent(b, "content_block_start", `"index":0,"content_block":`+emptyBlock)
	}
	fields := `"index":0,"delta":{"type":"text_delta","text":"%s"}`
	if a.callsTool() {
		fields = `"index":0,"delta":{"type":"input_json_delta","partial_json":"%s"}`
	}
	return m.appendEvent(b, "content_block_delta", fmt.Sprintf(fields, a.content(i, i+1)))
}

func (m anthropicMessages) appendFinish(b []byte, a *answer) []byte {
	b = m.appendEvent(b, "content_block_stop", `"index":0`)
	fields := fmt.Sprintf(`"delta":{"stop_reason":"%s","stop_sequence":null},"usage":{"output_tokens":%d}`,
		m.stopReason(a), a.OutputTokens)
	return m.appendEvent(b, "message_delta", fields)
}

func (anthropicMessages) appendSentinel(b []byte) []byte {
	return append(b, "event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n"...)
}

func (anthropicMessages) appendFailure(b []byte, _ *answer, e apiError) []byte {
	b = append(b, "event: error\ndata: "...)
	b = anthropic{}.appendError(b, e)
	return append(b, "\n\n"...)
}

// appendEvent appends an event whose data has its name as the type, followed by the fields.
func (anthropicMessages) appendEvent(b []byte, name, fields string) []byte {
	return fmt.Appendf(b, "event: %s\n"+`data: {"type":"%s",%s}`+"\n\n", name, name, fields)
}

// message returns a message that holds the block, if any. An empty stopReason is sent as null.
func (anthropicMessages) message(a *answer, block, stopReason string, outputTokens int) string {
	return fmt.Sprintf(`{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[%s],`+
		`"stop_reason":%s,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		a.id, quote(a.model), block, quote(stopReason), a.InputTokens, outputTokens)
}

func (anthropicMessages) textBlock(text []byte) string {
	return fmt.Sprintf(`{"type":"text","text":"%s"}`, text)
}

func (anthropicMessages) toolUseBlock(a *answer, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%s,"input":%s}`, a.id, quote(a.tool), input)
}

func (anthropicMessages) stopReason(a *answer) string {
	switch {
	case a.capped:
		return "max_tokens"
	case a.callsTool():
		return "tool_use"
	default:
		return "end_turn"
	}
}
