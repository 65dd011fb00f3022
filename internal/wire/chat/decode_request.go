package chat

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// DecodeRequest implements ir.Dialect.
func (Format) DecodeRequest(in *ir.Incoming) (*ir.Request, ir.Replier, error) {
	d := &reader{Scanner: jsonscan.New(in.Body, jsonscan.MaxDepth), out: &ir.Request{}}
	answer := &replier{model: strings.Clone(in.Model)}
	var hasMessages bool
	var user, safetyID, cacheAll ir.Raw
	for key := range d.members("the request") {
		switch key {
		case "model", "stream":
			// These have been read already.
		case "stream_options":
			answer.withUsage = d.asksForUsage()
		case "messages":
			hasMessages = true
			for range d.elements(key) {
				d.message()
			}
		case "user":
			user = quoted(d.text(key))
		case "safety_identifier":
			safetyID = quoted(d.text(key))
		case "cache_control":
			cacheAll = d.cacheMark()
		default:
			d.setting(key)
		}
	}
	d.expect(hasMessages, "messages", "given")
	d.endUser(user, safetyID)
	if turns := d.out.Turns; len(turns) > 0 {
		// A mark on the whole request stands for one on its last part.
		markLast(turns[len(turns)-1].Parts, cacheAll)
	}
	return d.out, answer, d.End()
}

// setting reads a member of the request that does not depend on the others.
func (d *reader) setting(key string) {
	switch key {
	case "max_completion_tokens":
		d.out.Cap = cmp.Or(tokens(d.number(key)), d.out.Cap)
	case "max_tokens", "n_predict":
		d.out.Cap = cmp.Or(d.out.Cap, tokens(d.number(key)))
	case "temperature", "top_p", "top_k", "seed", "random_seed", "frequency_penalty", "presence_penalty":
		d.take(key, d.number(key))
	case "stop":
		d.stop()
	case "reasoning_effort":
		d.effort(key)
	case "reasoning":
		d.reasoning()
	case "chat_template_kwargs", "chat_template_args":
		for inner := range d.members(key) {
			d.leave(key + "." + inner)
		}
	case "tools":
		for range d.elements(key) {
			d.tool()
		}
	case "tool_choice":
		d.toolChoice()
	case "parallel_tool_calls":
		d.out.Choice.Single = d.take(key, ir.Raw(strconv.FormatBool(d.boolean(key))))
	case "response_format":
		d.responseFormat()
	default:
		d.leave(key)
	}
}

// tokens returns a number as a count of tokens. A negative one, which stands for no limit, gives zero.
func tokens(number ir.Raw) int {
	s := jsonscan.New(number, 0)
	return max(s.Count(format.MaxTokens), 0)
}

func quoted(t ir.Text) ir.Raw { return slices.Concat(ir.Raw(`"`), ir.Raw(t), ir.Raw(`"`)) }

func (d *reader) asksForUsage() (asks bool) {
	for key := range d.members("stream_options") {
		if key == "include_usage" {
			asks = d.boolean("stream_options.include_usage")
		}
	}
	return asks
}

// endUser prefers safety_identifier, which is meant to be a hash, to user, which may be an address.
func (d *reader) endUser(user, safetyID ir.Raw) {
	hasSafetyID := safetyID != nil && d.take("safety_identifier", safetyID)
	switch {
	case user == nil:
	case hasSafetyID:
		d.out.Drop("user")
	default:
		d.take("user", user)
	}
}

// stop reads one sequence or a list of them. An empty one stops nothing, and other formats refuse it.
func (d *reader) stop() {
	var list ir.Writer
	list.Array("")
	for range d.OneOrMany() {
		sequence := d.text("stop")
		if len(sequence) > 0 {
			list.Text("", sequence)
		}
	}
	list.EndArray()
	d.take("stop", list.B)
}

func (d *reader) effort(path string) {
	name := d.text(path)
	if !d.take(path, quoted(name)) {
		return
	}
	d.out.Effort = ir.Effort(name.String())
	if !d.out.Effort.Known() {
		d.out.DropSetting(ir.Reasoning)
	}
}

// reasoning reads OpenRouter's form of reasoning_effort.
func (d *reader) reasoning() {
	for key := range d.members("reasoning") {
		path := "reasoning." + key
		switch key {
		case "effort":
			d.effort(path)
		case "max_tokens":
			d.out.Budget = tokens(d.number(path))
			d.take(path, ir.Raw(strconv.Itoa(d.out.Budget)))
		default:
			d.leave(path)
		}
	}
}

func (d *reader) responseFormat() {
	var kind string
	var output ir.Output
	for key := range d.members("response_format") {
		switch key {
		case "type":
			kind = d.text("response_format.type").String()
		case "json_schema":
			d.outputSchema(&output)
		case "schema": // Together and llama.cpp
			output.Schema = d.object("response_format.schema")
		default:
			d.leave("response_format." + key)
		}
	}
	d.expect(kind != "", "response_format.type", "given")
	if d.take("response_format: "+kind, nil) && kind != "text" {
		output.JSON = true
		d.out.Output = output
	}
}

func (d *reader) outputSchema(output *ir.Output) {
	for key := range d.members("response_format.json_schema") {
		path := "response_format.json_schema." + key
		switch key {
		case "name":
			output.Name = d.text(path)
		case "description":
			output.Description = d.text(path)
		case "schema":
			output.Schema = d.object(path)
		case "strict":
			output.Strict = d.boolean(path)
		default:
			d.leave(path)
		}
	}
}
