package weirtest

import (
	"fmt"
	"strconv"
	"strings"
)

const summaryPart = `{"type":"summary_text","text":"` + thought + `"}`

// callKind has the names in which a call of a function and a call of a custom tool differ.
type callKind struct {
	item     string // the item's type
	idPrefix string
	field    string // where the arguments are
	event    string // what streams them
}

func (t tool) kind() callKind {
	if t.custom {
		return callKind{item: "custom_tool_call", idPrefix: "ctc", field: "input", event: "custom_tool_call_input"}
	}
	return callKind{item: "function_call", idPrefix: "fc", field: "arguments", event: "function_call_arguments"}
}

// id returns the id of a response or an item. Its seal tells whether the thing was stored.
func (r *responses) id(a *answer, prefix, serial string) string {
	purpose := forUnstored
	if r.stored {
		purpose = forStored
	}
	return a.issuer.issue(purpose, prefix+"_"+serial+"_")
}

// itemID returns the id of call n, or of the message if there are no calls.
func (r *responses) itemID(a *answer, n int) string {
	if a.callsTool() {
		return r.id(a, a.calls[n].kind().idPrefix, a.callSerial(n))
	}
	return r.id(a, "msg", strconv.Itoa(a.id))
}

// positionFields returns the fields that place an event's content in call n, or in the message.
func (r *responses) positionFields(a *answer, n int) string {
	fields := fmt.Sprintf(`"item_id":"%s","output_index":%d`, r.itemID(a, n), a.contentIndex()+n)
	if !a.callsTool() {
		fields += `,"content_index":0`
	}
	return fields
}

// output returns all the items of a finished answer.
func (r *responses) output(a *answer, status string) string {
	var items []string
	if a.thinks() {
		items = append(items, r.reasoningItem(a, summaryPart))
	}
	for n := range max(len(a.calls), 1) {
		items = append(items, r.item(a, n, status))
	}
	return strings.Join(items, ",")
}

func (r *responses) reasoningItem(a *answer, summary string) string {
	fields := fmt.Sprintf(`"id":"%s","type":"reasoning","summary":[%s]`, r.id(a, "rs", strconv.Itoa(a.id)), summary)
	if r.encrypted {
		fields += `,"encrypted_content":"` + a.signature(forEncrypted) + `"`
	}
	return "{" + fields + "}"
}

// itemContent returns the escaped arguments of call n, or the text of the message.
func (*responses) itemContent(a *answer, n int) []byte {
	if n == 0 {
		return a.wholeContent()
	}
	return escape(a.arguments(n))
}

// item returns call n, or the message if there are no calls. It is empty while it is in progress.
func (r *responses) item(a *answer, n int, status string) string {
	var content, parts []byte
	if status != statusInProgress {
		content = r.itemContent(a, n)
		parts = r.textPart(content)
	}
	if !a.callsTool() {
		return fmt.Sprintf(`{"id":"%s","type":"message","status":"%s","role":"assistant","content":[%s]}`,
			r.itemID(a, n), status, parts)
	}
	call := a.calls[n]
	kind := call.kind()
	fields := fmt.Sprintf(`"id":"%s","type":"%s","status":"%s","call_id":"call_%s","name":%s,"%s":"%s"`,
		r.itemID(a, n), kind.item, status, a.callSerial(n), quote(call.name), kind.field, content)
	if call.namespace != "" {
		fields += `,"namespace":` + string(quote(call.namespace))
	}
	return "{" + fields + "}"
}
