package weirtest

import (
	"fmt"
	"strconv"
	"strings"
)

// anthropicMessages is the format of /messages. An answer is one block of text, or else uses of tools,
// which may follow a block of thinking.
type anthropicMessages struct {
	inThread bool // whether a later request may continue from the answer's id
}

func (m anthropicMessages) appendWhole(b []byte, a *answer) []byte {
	var blocks []string
	if a.thinks() {
		blocks = append(blocks, m.thinkingBlock(thought, a.signature(forThinking+thought)))
	}
	for n := range a.calls {
		// Here the input is an object, where a stream sends it in pieces of a string.
		blocks = append(blocks, m.toolUseBlock(a, n, a.argumentObject(n)))
	}
	if !a.callsTool() {
		blocks = append(blocks, m.textBlock(a.wholeContent()))
	}
	return append(b, m.message(a, strings.Join(blocks, ","), m.stopReason(a), a.OutputTokens)...)
}

// appendStart sends a message with no content that already counts one output token, and then a ping.
func (m anthropicMessages) appendStart(b []byte, a *answer) []byte {
	b = m.appendEvent(b, "message_start", `"message":`+m.message(a, "", "", 1))
	return append(b, anthropicPing...)
}

func (m anthropicMessages) appendPiece(b []byte, a *answer, i int) []byte {
	index := a.contentIndex()
	if i == 0 {
		if a.thinks() {
			b = m.appendThinking(b, a)
		}
		emptyBlock := m.textBlock(nil)
		if a.callsTool() {
			emptyBlock = m.toolUseBlock(a, 0, "{}")
		}
		b = m.appendBlockStart(b, index, emptyBlock)
	}
	if a.callsTool() {
		return m.appendDelta(b, index, "input_json_delta", "partial_json", a.content(i, i+1))
	}
	return m.appendDelta(b, index, "text_delta", "text", a.content(i, i+1))
}

func (m anthropicMessages) appendThinking(b []byte, a *answer) []byte {
	b = m.appendBlockStart(b, 0, m.thinkingBlock("", ""))
	b = m.appendDelta(b, 0, "thinking_delta", "thinking", []byte(thought))
	b = m.appendDelta(b, 0, "signature_delta", "signature", []byte(a.signature(forThinking+thought)))
	return m.appendBlockStop(b, 0)
}

func (m anthropicMessages) appendBlockStart(b []byte, index int, block string) []byte {
	return m.appendEvent(b, "content_block_start", fmt.Sprintf(`"index":%d,"content_block":%s`, index, block))
}

func (m anthropicMessages) appendDelta(b []byte, index int, kind, field string, escaped []byte) []byte {
	fields := fmt.Sprintf(`"index":%d,"delta":{"type":"%s","%s":"%s"}`, index, kind, field, escaped)
	return m.appendEvent(b, "content_block_delta", fields)
}

func (m anthropicMessages) appendBlockStop(b []byte, index int) []byte {
	return m.appendEvent(b, "content_block_stop", fmt.Sprintf(`"index":%d`, index))
}

func (m anthropicMessages) appendFinish(b []byte, a *answer) []byte {
	b = m.appendBlockStop(b, a.contentIndex())
	for n := 1; n < len(a.calls); n++ {
		index := a.contentIndex() + n
		b = m.appendBlockStart(b, index, m.toolUseBlock(a, n, "{}"))
		b = m.appendDelta(b, index, "input_json_delta", "partial_json", escape(a.arguments(n)))
		b = m.appendBlockStop(b, index)
	}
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

// message returns a message that holds the blocks, if any. An empty stopReason is sent as null.
func (m anthropicMessages) message(a *answer, blocks, stopReason string, outputTokens int) string {
	id := "msg_" + strconv.Itoa(a.id)
	if m.inThread {
		id = a.issuer.issue(forStored, id+"_")
	}
	return fmt.Sprintf(`{"id":"%s","type":"message","role":"assistant","model":%s,"content":[%s],`+
		`"stop_reason":%s,"stop_sequence":null,"usage":{"input_tokens":%d,"output_tokens":%d}}`,
		id, quote(a.model), blocks, quote(stopReason), a.InputTokens, outputTokens)
}

func (anthropicMessages) textBlock(text []byte) string {
	return fmt.Sprintf(`{"type":"text","text":"%s"}`, text)
}

func (anthropicMessages) thinkingBlock(text, signature string) string {
	return fmt.Sprintf(`{"type":"thinking","thinking":"%s","signature":"%s"}`, text, signature)
}

// toolIDMarks are what each cloud puts in the ID of a tool call, so that those of two platforms never clash.
var toolIDMarks = map[Cloud]string{Bedrock: "bdrk_", Vertex: "vrtx_"}

func (anthropicMessages) toolUseBlock(a *answer, n int, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":"toolu_%s%s","name":%s,"input":%s}`,
		toolIDMarks[a.cloud], a.callSerial(n), quote(a.calls[n].name), input)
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
