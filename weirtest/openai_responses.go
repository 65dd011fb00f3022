package weirtest

import (
	"fmt"

	"github.com/tidwall/gjson"
)

const inProgress = "in_progress"

// responses is the format of /responses.
type responses struct{ events int }

func parseResponses(doc gjson.Result) (request, *problem) {
	input := doc.Get("input")
	if !input.Exists() {
		return request{}, missing("input")
	}
	return request{
		format:    &responses{},
		stream:    doc.Get("stream").Bool(),
		input:     countTokens(input, doc.Get("instructions"), doc.Get("tools")),
		outputCap: outputCap(doc, "max_output_tokens"),
		tool:      chooseTool(doc, "name", last(input).Get("type").Str == "function_call_output"),
	}, nil
}

func (r *responses) whole(b []byte, a *answer) []byte {
	details := "null"
	if a.capped {
		details = `{"reason":"max_output_tokens"}`
	}
	return fmt.Appendf(b, `{%s,"error":null,"incomplete_details":%s,"output":[%s],"usage":{`+
		`"input_tokens":%d,"input_tokens_details":{"cached_tokens":0},`+
		`"output_tokens":%d,"output_tokens_details":{"reasoning_tokens":0},"total_tokens":%d}}`,
		r.envelope(a, r.outcome(a)), details, r.item(a, r.outcome(a)), a.InputTokens, a.OutputTokens, a.InputTokens+a.OutputTokens)
}

func (r *responses) begin(b []byte, a *answer) []byte {
	for _, name := range []string{"created", inProgress} {
		b = r.event(b, name, `"response":{%s,"error":null,"output":[],"usage":null}`, r.envelope(a, inProgress))
	}
	if a.tool == "" {
		b = r.event(b, "output_item.added", `"output_index":0,"item":%s`, r.item(a, inProgress))
		b = r.event(b, "content_part.added", `%s,"part":%s`, r.place(a), r.part(nil))
	}
	return b
}

func (r *responses) piece(b []byte, a *answer, i int) []byte {
	if a.tool == "" {
		return r.event(b, "output_text.delta", `%s,"delta":"%s","logprobs":[]`, r.place(a), a.content(i, i+1))
	}
	if i == 0 { // the function's name is itself output, so it waits for the first token
		b = r.event(b, "output_item.added", `"output_index":0,"item":%s`, r.item(a, inProgress))
	}
	return r.event(b, "function_call_arguments.delta", `%s,"delta":"%s"`, r.place(a), a.content(i, i+1))
}

func (r *responses) finish(b []byte, a *answer) []byte {
	if content := a.content(0, a.OutputTokens); a.tool == "" {
		b = r.event(b, "output_text.done", `%s,"text":"%s","logprobs":[]`, r.place(a), content)
		b = r.event(b, "content_part.done", `%s,"part":%s`, r.place(a), r.part(content))
	} else {
		b = r.event(b, "function_call_arguments.done", `%s,"name":%s,"arguments":"%s"`, r.place(a), quote(a.tool), content)
	}
	b = r.event(b, "output_item.done", `"output_index":0,"item":%s`, r.item(a, r.outcome(a)))
	return r.event(b, r.outcome(a), `"response":%s`, r.whole(nil, a))
}

func (*responses) sentinel(b []byte) []byte { return b }

func (r *responses) fail(b []byte, a *answer, e problem) []byte {
	return r.event(b, "failed", `"response":{%s,"error":{"code":%s,"message":%s},"output":[],"usage":null}`,
		r.envelope(a, "failed"), quote(e.code), quote(e.message))
}

func (r *responses) event(b []byte, name, fields string, args ...any) []byte {
	b = fmt.Appendf(b, "event: response.%s\n"+`data: {"type":"response.%[1]s","sequence_number":%d,`, name, r.events)
	r.events++
	return append(fmt.Appendf(b, fields, args...), "}\n\n"...)
}

func (*responses) outcome(a *answer) string {
	if a.capped {
		return "incomplete"
	}
	return "completed"
}

func (*responses) envelope(a *answer, status string) string {
	return fmt.Sprintf(`"id":"resp_%d","object":"response","created_at":%d,"status":"%s","model":%s`, a.id, a.start.Unix(), status, quote(a.model))
}

// item returns the answer's one output item, which is empty while it is in progress.
func (r *responses) item(a *answer, status string) string {
	var content, parts []byte
	if status != inProgress {
		content = a.content(0, a.OutputTokens)
		parts = r.part(content)
	}
	if a.tool == "" {
		return fmt.Sprintf(`{"id":"msg_%d","type":"message","status":"%s","role":"assistant","content":[%s]}`, a.id, status, parts)
	}
	return fmt.Sprintf(`{"id":"fc_%d","type":"function_call","status":"%s","call_id":"call_%d","name":%s,"arguments":"%s"}`,
		a.id, status, a.id, quote(a.tool), content)
}

func (*responses) part(text []byte) []byte {
	return fmt.Appendf(nil, `{"type":"output_text","text":"%s","annotations":[]}`, text)
}

// place returns the fields that say where an event's content belongs.
func (*responses) place(a *answer) string {
	if a.tool == "" {
		return fmt.Sprintf(`"item_id":"msg_%d","output_index":0,"content_index":0`, a.id)
	}
	return fmt.Sprintf(`"item_id":"fc_%d","output_index":0`, a.id)
}
