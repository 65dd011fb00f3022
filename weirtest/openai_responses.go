package weirtest

import (
	"fmt"
	"strconv"
)

// These are the statuses of a response. Each is also the name of the event that announces it.
const (
	statusInProgress = "in_progress"
	statusCompleted  = "completed"
	statusIncomplete = "incomplete"
	statusFailed     = "failed"
)

// responses is the format of /responses. An answer is a message with one text part, or else calls of
// tools, which may follow an item of reasoning.
type responses struct {
	stored    bool   // whether later requests may refer to the answer by its ids
	encrypted bool   // whether reasoning comes with its encrypted content
	sequence  int    // the sequence_number of the stream's next event
	position  string // the fields that place a token in the stream; made once, by appendStart
}

func (r *responses) appendWhole(b []byte, a *answer) []byte {
	status := r.finalStatus(a)
	details := "null"
	if a.capped {
		details = `{"reason":"max_output_tokens"}`
	}
	return fmt.Appendf(b, `{%s,"error":null,"incomplete_details":%s,"output":[%s],"usage":%s}`,
		r.envelopeFields(a, status), details, r.output(a, status), r.usage(a))
}

func (r *responses) appendStart(b []byte, a *answer) []byte {
	for _, name := range []string{"created", statusInProgress} {
		b = r.appendEvent(b, name, `"response":{%s,"error":null,"output":[],"usage":null}`,
			r.envelopeFields(a, statusInProgress))
	}
	r.position = r.positionFields(a, 0)
	if !a.callsTool() {
		b = r.appendItem(b, "added", 0, r.item(a, 0, statusInProgress))
		b = r.appendEvent(b, "content_part.added", `%s,"part":%s`, r.position, r.textPart(nil))
	}
	return b
}

func (r *responses) appendPiece(b []byte, a *answer, i int) []byte {
	content := a.content(i, i+1)
	if !a.callsTool() {
		return r.appendEvent(b, "output_text.delta", `%s,"delta":"%s","logprobs":[]`, r.position, content)
	}
	if i == 0 {
		if a.thinks() {
			b = r.appendReasoning(b, a)
		}
		// The function's name is itself output, so its item waits for the first token.
		b = r.appendItem(b, "added", a.contentIndex(), r.item(a, 0, statusInProgress))
	}
	return r.appendEvent(b, a.calls[0].kind().event+".delta", `%s,"delta":"%s"`, r.position, content)
}

func (r *responses) appendReasoning(b []byte, a *answer) []byte {
	position := fmt.Sprintf(`"item_id":"%s","output_index":0,"summary_index":0`, r.id(a, "rs", strconv.Itoa(a.id)))
	b = r.appendItem(b, "added", 0, r.reasoningItem(a, ""))
	b = r.appendEvent(b, "reasoning_summary_part.added", `%s,"part":{"type":"summary_text","text":""}`, position)
	b = r.appendEvent(b, "reasoning_summary_text.delta", `%s,"delta":"%s"`, position, thought)
	b = r.appendEvent(b, "reasoning_summary_text.done", `%s,"text":"%s"`, position, thought)
	b = r.appendEvent(b, "reasoning_summary_part.done", `%s,"part":%s`, position, summaryPart)
	return r.appendItem(b, "done", 0, r.reasoningItem(a, summaryPart))
}

func (r *responses) appendFinish(b []byte, a *answer) []byte {
	status := r.finalStatus(a)
	if !a.callsTool() {
		content := a.wholeContent()
		b = r.appendEvent(b, "output_text.done", `%s,"text":"%s","logprobs":[]`, r.position, content)
		b = r.appendEvent(b, "content_part.done", `%s,"part":%s`, r.position, r.textPart(content))
		b = r.appendItem(b, "done", 0, r.item(a, 0, status))
	}
	for n, call := range a.calls {
		kind := call.kind()
		index := a.contentIndex() + n
		position := r.positionFields(a, n)
		content := r.itemContent(a, n)
		if n > 0 {
			b = r.appendItem(b, "added", index, r.item(a, n, statusInProgress))
			b = r.appendEvent(b, kind.event+".delta", `%s,"delta":"%s"`, position, content)
		}
		b = r.appendEvent(b, kind.event+".done", `%s,"name":%s,"%s":"%s"`, position, quote(call.name), kind.field, content)
		b = r.appendItem(b, "done", index, r.item(a, n, status))
	}
	return r.appendEvent(b, status, `"response":%s`, r.appendWhole(nil, a))
}

// appendSentinel appends nothing: the stream ends with the event that holds the whole response.
func (*responses) appendSentinel(b []byte) []byte { return b }

func (r *responses) appendFailure(b []byte, a *answer, e apiError) []byte {
	return r.appendEvent(b, statusFailed, `"response":{%s,"error":{"code":%s,"message":%s},"output":[],"usage":null}`,
		r.envelopeFields(a, statusFailed), quote(e.code), quote(e.message))
}

// appendItem appends the event that says that an item is added, or done.
func (r *responses) appendItem(b []byte, stage string, index int, item string) []byte {
	return r.appendEvent(b, "output_item."+stage, `"output_index":%d,"item":%s`, index, item)
}

// appendEvent appends the event response.NAME. Its own fields are given as for Printf.
func (r *responses) appendEvent(b []byte, name, fields string, args ...any) []byte {
	b = fmt.Appendf(b, "event: response.%s\n", name)
	b = fmt.Appendf(b, `data: {"type":"response.%s","sequence_number":%d,`, name, r.sequence)
	r.sequence++
	b = fmt.Appendf(b, fields, args...)
	return append(b, "}\n\n"...)
}

func (*responses) finalStatus(a *answer) string {
	if a.capped {
		return statusIncomplete
	}
	return statusCompleted
}

// envelopeFields returns the fields that every response object begins with.
func (r *responses) envelopeFields(a *answer, status string) string {
	return fmt.Sprintf(`"id":"%s","object":"response","created_at":%d,"status":"%s","model":%s`,
		r.id(a, "resp", strconv.Itoa(a.id)), a.start.Unix(), status, quote(a.model))
}

func (*responses) textPart(text []byte) []byte {
	return fmt.Appendf(nil, `{"type":"output_text","text":"%s","annotations":[]}`, text)
}

func (*responses) usage(a *answer) string {
	return fmt.Sprintf(`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},`+
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}`,
		a.InputTokens, a.OutputTokens, a.InputTokens+a.OutputTokens)
}
