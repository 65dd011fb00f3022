package responses

import (
	"bytes"
	"cmp"
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

// replier words the answers to one request. It does not change.
//
// It shows no reasoning: the caller would send that back, and OpenAI refuses any that it did not issue.
type replier struct {
	model    string
	tools    toolbox
	settings []byte // the members of a response that repeat the request

	memory ir.Memory // nil if the answer is not to be kept
	input  []byte    // the request's items, with commas between them, if it is
}

// repeated lists what a response repeats of its request, with the value of each that was not given. Clients
// with strict types need them all, and some look at "text" to know whether to parse the answer.
var repeated = []struct{ key, unset string }{
	{"instructions", "null"}, {"max_output_tokens", "null"}, {"metadata", "{}"}, {"parallel_tool_calls", "true"},
	{"reasoning", "null"}, {"store", "true"}, {"temperature", "1"}, {"text", `{"format":{"type":"text"}}`},
	{"tool_choice", `"auto"`}, {"tools", "[]"}, {"top_p", "1"}, {"truncation", `"disabled"`},
}

func newReplier(in *ir.Incoming, body object, tools toolbox) *replier {
	var settings ir.Writer
	for _, field := range repeated {
		value := body.get(field.key)
		if value == nil {
			value = ir.Raw(field.unset)
		}
		settings.Raw(field.key, value)
	}
	r := &replier{model: in.Model, tools: tools, settings: settings.B}
	if in.Memory != nil && !isFalse(body.get("store")) {
		r.memory = in.Memory
		r.input = bytes.Clone(itemsOf(body.get("input")))
	}
	return r
}

// response is one answer, as far as it has come.
type response struct {
	*replier
	id, model string
	created   time.Time
	output    []*outputItem

	status string
	finish ir.Finish
	usage  format.Usage
}

// outputItem is a message or a call.
type outputItem struct {
	id, status string
	content    []ir.Part // a message's Words and Refusals

	tool      callersTool // zero for a message
	callID    string
	arguments ir.Text // a function's arguments, or a custom tool's input
	query     ir.Raw  // the arguments of a search for tools
}

func (r *replier) newResponse(now time.Time) response {
	return response{replier: r, id: newID("resp"), model: r.model, created: now, status: statusInProgress}
}

func newMessage() *outputItem { return &outputItem{id: newID("msg"), status: statusInProgress} }

// idPrefixes has the prefix of each type of call.
var idPrefixes = map[string]string{functionCallItem: "fc", customCallItem: "ctc", searchCallItem: "tsc"}

func (r *replier) newCall(id, function string) *outputItem {
	tool := r.tools.find(function)
	return &outputItem{id: newID(idPrefixes[tool.callType]), status: statusInProgress, tool: tool, callID: id}
}

func (item *outputItem) isMessage() bool { return item.tool.callType == "" }

// setArguments gives a call the arguments of its function, in the form that its tool takes.
func (item *outputItem) setArguments(arguments ir.Raw) {
	switch item.tool.callType {
	case customCallItem:
		item.arguments = bytes.Clone(unwrapInput(arguments))
	case searchCallItem:
		item.query = bytes.Clone(arguments)
	default:
		item.arguments = ir.Quote(arguments)
	}
}

// Reply implements ir.Replier.
func (r *replier) Reply(reply *ir.Reply, now time.Time) []byte {
	answer := r.newResponse(now)
	answer.model = cmp.Or(reply.Model, r.model)
	for i := range reply.Parts {
		switch p := &reply.Parts[i]; {
		case p.Kind == ir.Call:
			call := r.newCall(p.ID, p.Name)
			call.setArguments(p.Arguments)
			answer.output = append(answer.output, call)
		case p.Kind != ir.Thinking && len(p.Text) > 0:
			answer.addText(p.Kind, p.Text)
		}
	}
	for _, item := range answer.output {
		item.status = statusCompleted
	}
	answer.conclude(reply.Finish, reply.Usage)
	if message := answer.lastMessage(); message != nil {
		message.status = answer.status
	}
	answer.keep()

	var w ir.Writer
	answer.write(&w, "")
	return w.B
}

// addText adds to the message at the end of the output. Agents take only the last message for the answer, so
// text is not split where the model's own format has split it.
func (r *response) addText(kind ir.Kind, text ir.Text) {
	if r.lastMessage() == nil {
		r.output = append(r.output, newMessage())
	}
	message := r.lastMessage()
	if !message.endsWith(kind) {
		message.content = append(message.content, ir.Part{Kind: kind})
	}
	last := &message.content[len(message.content)-1]
	last.Text = append(last.Text, text...)
}

// lastMessage returns the last item of the output if that is a message, or nil.
func (r *response) lastMessage() *outputItem {
	if n := len(r.output); n > 0 && r.output[n-1].isMessage() {
		return r.output[n-1]
	}
	return nil
}

func (item *outputItem) endsWith(kind ir.Kind) bool {
	return len(item.content) > 0 && item.content[len(item.content)-1].Kind == kind
}

// stoppedEarly names the reasons for which a response is incomplete.
var stoppedEarly = map[ir.Finish]string{ir.Capped: "max_output_tokens", ir.Blocked: "content_filter"}

func (r *response) conclude(finish ir.Finish, usage format.Usage) {
	r.finish = finish
	r.usage = usage
	r.status = statusCompleted
	if stoppedEarly[finish] != "" {
		r.status = statusIncomplete
	}
}

func (r *response) write(w *ir.Writer, key string) {
	w.Object(key)
	w.String("id", r.id)
	w.String("object", "response")
	w.Int("created_at", int(r.created.Unix()))
	w.String("status", r.status)
	w.String("model", r.model)
	w.Null("error")
	if r.status == statusIncomplete {
		w.Object("incomplete_details")
		w.String("reason", stoppedEarly[r.finish])
		w.EndObject()
	} else {
		w.Null("incomplete_details")
	}
	w.Array("output")
	for _, item := range r.output {
		item.write(w, "", item.id)
	}
	w.EndArray()
	if r.status == statusInProgress {
		w.Null("usage")
	} else {
		writeUsage(w, r.usage)
	}
	w.B = append(w.B, ',')
	w.B = append(w.B, r.settings...)
	w.EndObject()
}

// writeUsage writes zeros for counts that were not reported, since clients fail on a response that has none.
func writeUsage(w *ir.Writer, u format.Usage) {
	input := u.Input + u.CacheRead + u.CacheWrite
	w.Object("usage")
	w.Int("input_tokens", input)
	w.Object("input_tokens_details")
	w.Int("cached_tokens", u.CacheRead)
	w.Int("cache_write_tokens", u.CacheWrite)
	w.EndObject()
	w.Int("output_tokens", u.Output)
	w.Object("output_tokens_details")
	w.Int("reasoning_tokens", u.Reasoning)
	w.EndObject()
	w.Int("total_tokens", input+u.Output)
	w.EndObject()
}

// write writes the item under that id, or with none if it is empty.
func (item *outputItem) write(w *ir.Writer, key, id string) {
	w.Object(key)
	if id != "" {
		w.String("id", id)
	}
	w.String("type", cmp.Or(item.tool.callType, messageItem))
	w.String("status", item.status)
	if item.isMessage() {
		w.String("role", roles[ir.Assistant])
		w.Array("content")
		for i := range item.content {
			writeContent(w, "", &item.content[i])
		}
		w.EndArray()
	} else {
		item.writeCall(w)
	}
	w.EndObject()
}

func (item *outputItem) writeCall(w *ir.Writer) {
	w.String("call_id", item.callID)
	if item.tool.callType == searchCallItem {
		w.String("execution", "client")
		w.Raw("arguments", item.query)
		return
	}
	if item.tool.namespace != "" {
		w.String("namespace", item.tool.namespace)
	}
	w.String("name", item.tool.name)
	if item.tool.callType == customCallItem {
		w.Text("input", item.arguments)
	} else {
		w.Text("arguments", item.arguments)
	}
}

func writeContent(w *ir.Writer, key string, p *ir.Part) {
	w.Object(key)
	if p.Kind == ir.Refusal {
		w.String("type", "refusal")
		w.Text("refusal", p.Text)
	} else {
		w.String("type", "output_text")
		w.Text("text", p.Text)
		w.Raw("annotations", emptyArray)
		w.Raw("logprobs", emptyArray)
	}
	w.EndObject()
}

var emptyArray = ir.Raw("[]")
