package messages

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
)

// requestDecoder fills in the neutral form of one request.
type requestDecoder struct {
	checker
	r *ir.Request
}

// DecodeRequest implements ir.Dialect.
func (Format) DecodeRequest(in *ir.Incoming) (*ir.Request, ir.Replier, error) {
	d := requestDecoder{r: &ir.Request{}}
	body := d.object("the request", bytes.TrimSpace(in.Body))
	body.path = ""
	d.require(body, "messages")
	d.takeRest(body, "context_management", "safeguards") // These have a row for each of their types.

	d.readSettings(body)
	d.readSystem(body.get("system"))
	d.readMessages(body.get("messages"))
	d.markEnd(d.cacheMark(body))
	d.readTools(body.get("tools"))
	d.readChoice(d.child(body, "tool_choice"))
	d.readOutputFormat(d.child(body, "output_format"))
	d.readOutputConfig(d.child(body, "output_config"))
	d.readThinking(d.child(body, "thinking"))
	management := d.child(body, "context_management")
	d.takeRest(management, "edits")
	d.takeEach("context_management", management.get("edits"))
	d.takeEach("safeguards", body.get("safeguards"))
	d.readThread(d.child(body, "thread"))
	if d.err != nil {
		return nil, nil, d.err
	}
	return d.r, replier{model: strings.Clone(in.Model), input: in.Input}, nil
}

// take applies the row of the policy that stands for a kind of thing.
func (d *requestDecoder) take(row string) bool { return d.r.Take(&policy, row, nil) }

// takeRest applies the policy to each member of o, but for those that are a plain part of what o is.
func (d *requestDecoder) takeRest(o object, plain ...string) {
	for _, m := range o.members {
		if !slices.Contains(plain, m.name) {
			d.r.Take(&policy, o.pathOf(m.name), m.value)
		}
	}
}

// readSettings reads the cap, and checks the settings that the policy has stored.
func (d *requestDecoder) readSettings(body object) {
	d.r.Cap = d.count(body, "max_tokens")
	if d.r.Cap == 0 && body.get("max_tokens") != nil {
		d.take("max_tokens: 0")
	}
	for _, name := range []string{"temperature", "top_p", "top_k"} {
		d.count(body, name)
	}
	for _, stop := range d.array("stop_sequences", body.get("stop_sequences")) {
		d.opens(stop, '"', "stop_sequences", "an array of strings")
	}
}

func (d *requestDecoder) readOutputConfig(config object) {
	d.takeRest(config)
	d.readOutputFormat(d.child(config, "format"))
	effort := ir.Effort(d.word(config, "effort"))
	if effort.Known() {
		d.r.Effort = effort
	} else if config.get("effort") != nil {
		d.r.DropSetting(ir.Reasoning)
	}
}

func (d *requestDecoder) readOutputFormat(o object) {
	if o.members == nil {
		return
	}
	if d.kind(o) != "json_schema" {
		d.r.Object("this type of " + o.path)
		return
	}
	d.require(o, "schema")
	d.takeRest(o, "type", "schema")
	d.r.Output = ir.Output{JSON: true, Schema: d.rawObject(o, "schema"), Strict: true}
}

// readThinking comes after the effort, which it overrules if thinking is off.
func (d *requestDecoder) readThinking(thinking object) {
	if thinking.members == nil {
		return
	}
	kind := d.kind(thinking)
	d.take("thinking: " + kind)
	d.takeRest(thinking, "type", "budget_tokens")
	switch kind {
	case "enabled":
		d.r.Budget = d.count(thinking, "budget_tokens")
	case "disabled":
		d.r.Effort = ir.NoEffort
	}
}

// takeEach applies the row for the type of each object in a field's list.
func (d *requestDecoder) takeEach(field string, list ir.Raw) {
	for _, element := range d.array(field, list) {
		d.take(field + ": " + undated(d.kind(d.object(field, element))))
	}
}

// readThread objects to a conversation whose earlier turns only the vendor has.
func (d *requestDecoder) readThread(thread object) {
	continues := d.word(thread, "type") == "continue" || thread.get("previous_message_id") != nil
	if !continues {
		return
	}
	const message = "The thread is not known to the model that is available. Send the whole conversation."
	d.r.ObjectWith(&ir.Objection{
		What:   "thread: continue",
		Resend: new(errorReply(http.StatusNotFound, "thread_not_found", message)),
	})
}

var versionDate = regexp.MustCompile(`_\d{8}$`)

// undated returns a type such as "web_search_20250305" without its version.
func undated(kind string) string { return versionDate.ReplaceAllString(kind, "") }
