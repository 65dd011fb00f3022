package weirtest

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// These are the statuses of a response. Each is also the name of the event that announces it.
const (
	statusInProgress = "in_progress"
	statusCompleted  = "completed"
	statusIncomplete = "incomplete"
	statusFailed     = "failed"
)

// responses is the format of /responses. An answer has one output item, which is either a message
// with one text part or a function call.
type responses struct {
	sequence int // the sequence_number of the stream's next event
}

func parseResponses(doc gjson.Result) (request, *apiError) {
	input := doc.Get("input")
	if !input.Exists() {
		return request{}, missingParameter("input")
	}
	afterResult := lastOf(input).Get("type").Str == "function_call_output"
	return request{
		format:      &responses{},
		stream:      doc.Get("stream").Bool(),
		inputTokens: countTokens(input, doc.Get("instructions"), doc.Get("tools")),
		outputCap:   outputCap(doc, "max_output_tokens"),
		tool:        openAITool(doc, "name", afterResult),
	}, nil
}

func (r *responses) appendWhole(b []byte, a *answer) []byte {
	status := r.finalStatus(a)
	details := "null"
	if a.capped {
		details = `{"reason":"max_output_tokens"}`
	}
	return fmt.Appendf(b, `{%s,"error":null,"incomplete_details":%s,"output":[%s],"usage":%s}`,
		r.envelopeFields(a, status), details, r.item(a, status), r.usage(a))
}

func (r *responses) appendStart(b []byte, a *answer) []byte {
	for _, name := range []string{"created", statusInProgress} {
		b = r.appendEvent(b, name, `"response":{%s,"error":null,"output":[],"usage":null}`,
			r.envelopeFields(a, statusInProgress))
	}
	if !a.callsTool() {
		b = r.appendItemAdded(b, a)
		b = r.appendEvent(b, "content_part.added", `%s,"part":%s`, r.positionFields(a), r.textPart(nil))
	}
	return b
}

func (r *responses) appendPiece(b []byte, a *answer, i int) []byte {
	position := r.positionFields(a)
	content := a.content(i, i+1)
	if !a.callsTool() {
		return r.appendEvent(b, "output_text.delta", `%s,"delta":"%s","logprobs":[]`, position, content)
	}
	if i == 0 {
		// The function's name is itself output, so its item waits for the first token.
		b = r.appendItemAdded(b, a)
	}
	return r.appendEvent(b, "function_call_arguments.delta", `%s,"delta":"%s"`, position, content)
}

func (r *responses) appendFinish(b []byte, a *answer) []byte {
	position := r.positionFields(a)
	content := a.wholeContent()
	if a.callsTool() {
		b = r.appendEvent(b, "function_call_arguments.done", `%s,"name":%s,"arguments":"%s"`,
			position, quote(a.tool), content)
	} else {
		b = r.appendEvent(b, "output_text.done", `%s,"text":"%s","logprobs":[]`, position, content)
		b = r.appendEvent(b, "content_part.done", `%s,"part":%s`, position, r.textPart(content))
	}
	status := r.finalStatus(a)
	b = r.appendEvent(b, "output_item.done", `"output_index":0,"item":%s`, r.item(a, status))
	return r.appendEvent(b, status, `"response":%s`, r.appendWhole(nil, a))
}

// appendSentinel appends nothing: the stream ends with the event that holds the whole response.
func (*responses) appendSentinel(b []byte) []byte { return b }

func (r *responses) appendFailure(b []byte, a *answer, e apiError) []byte {
	return r.appendEvent(b, statusFailed, `"response":{%s,"error":{"code":%s,"message":%s},"output":[],"usage":null}`,
		r.envelopeFields(a, statusFailed), quote(e.code), quote(e.message))
}

func (r *responses) appendItemAdded(b []byte, a *answer) []byte {
	return r.appendEvent(b, "output_item.added", `"output_index":0,"item":%s`, r.item(a, statusInProgress))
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
func (*responses) envelopeFields(a *answer, status string) string {
	return fmt.Sprintf(`"id":"resp_%d","object":"response","created_at":%d,"status":"%s","model":%s`,
		a.id, a.start.Unix(), status, quote(a.model))
}

// positionFields returns the fields that say where an event's content belongs.
func (*responses) positionFields(a *answer) string {
	if a.callsTool() {
		return fmt.Sprintf(`"item_id":"fc_%d","output_index":0`, a.id)
	}
	return fmt.Sprintf(`"item_id":"msg_%d","output_index":0,"content_index":0`, a.id)
}

// item returns the answer's one output item, which is empty while it is in progress.
func (r *responses) item(a *answer, status string) string {
	var content, parts []byte
	if status != statusInProgress {
		content = a.wholeContent()
		parts = r.textPart(content)
	}
	if a.callsTool() {
		return fmt.Sprintf(
			`{"id":"fc_%d","type":"function_call","status":"%s","call_id":"call_%d","name":%s,"arguments":"%s"}`,
			a.id, status, a.id, quote(a.tool), content)
	}
	return fmt.Sprintf(`{"id":"msg_%d","type":"message","status":"%s","role":"assistant","content":[%s]}`,
		a.id, status, parts)
}

func (*responses) textPart(text []byte) []byte {
	return fmt.Appendf(nil, `{"type":"output_text","text":"%s","annotations":[]}`, text)
}

func (*responses) usage(a *answer) string {
	return fmt.Sprintf(`{"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},`+
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}`,
		a.InputTokens, a.OutputTokens, a.InputTokens+a.OutputTokens)
}
