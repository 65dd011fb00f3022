package responses

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/weir/weir/internal/wire/ir"
)

// requestDecoder reads one request. It notes the first mistake and goes on with empty values, so only
// DecodeRequest has an error to check.
type requestDecoder struct {
	*ir.Request
	tools toolbox
	err   error
}

// DecodeRequest implements ir.Dialect.
func (Format) DecodeRequest(in *ir.Incoming) (*ir.Request, ir.Replier, error) {
	d := requestDecoder{Request: &ir.Request{}, tools: toolbox{}}
	d.Cap = in.Cap
	body := d.object("the body", bytes.TrimSpace(in.Body))
	for _, field := range body {
		d.readSetting(string(field.key), field.value)
	}

	// These depend on each other, so they are read in this order whatever the caller's is.
	if instructions := d.optionalText("instructions", body.get("instructions")); instructions != nil {
		d.Add(ir.System, ir.Part{Text: instructions})
	}
	d.readTools(body.get("tools"))
	d.readInput(body.get("input"))
	d.readChoice(body.get("tool_choice"))
	if d.err != nil {
		return nil, nil, d.err
	}
	return d.Request, newReplier(in, body, d.tools), nil
}

func (d *requestDecoder) readSetting(name string, value ir.Raw) {
	if name == "include" {
		d.checkIncluded(value)
	}
	if !d.take(name, value) {
		return
	}
	switch name {
	case "temperature", "top_p", "frequency_penalty", "presence_penalty", "max_output_tokens":
		_, err := strconv.ParseFloat(string(value), 64)
		d.expect(err == nil, name, "a number")
	case "user", "safety_identifier":
		d.text(name, value)
	case "parallel_tool_calls":
		d.expect(isFalse(value), name, "true or false")
		d.Choice.Single = true
	case "text", "reasoning":
		for _, field := range d.object(name, value) {
			d.readNested(name+"."+string(field.key), field.value)
		}
	}
}

func (d *requestDecoder) readNested(name string, value ir.Raw) {
	if !d.take(name, value) {
		return
	}
	switch name {
	case "text.format":
		d.readOutput(d.object(name, value))
	case "reasoning.effort":
		d.Effort = ir.Effort(d.text(name, value).String())
		if !d.Effort.Known() {
			d.DropSetting(ir.Reasoning)
		}
	}
}

func (d *requestDecoder) checkIncluded(include ir.Raw) {
	for element := range elementsOf(include) {
		if textOf(element).String() == logprobs {
			d.takeKind("include", logprobs)
		}
	}
}

func (d *requestDecoder) readOutput(shape object) {
	shapeType := d.name("text.format.type", shape.get("type"))
	if !d.takeKind("text.format", shapeType) {
		return
	}
	d.Output = ir.Output{JSON: shapeType != "text"}
	if shapeType == "json_schema" {
		d.Output.Schema = shape.get("schema")
		d.expect(isObject(d.Output.Schema), "text.format.schema", "an object")
		d.Output.Name = d.optionalText("text.format.name", shape.get("name"))
		d.Output.Description = d.optionalText("text.format.description", shape.get("description"))
		d.Output.Strict = isTrue(shape.get("strict"))
	}
}

func (d *requestDecoder) take(name string, value ir.Raw) bool { return d.Take(&policy, name, value) }

// takeKind applies the row for one kind of thing that a field holds.
func (d *requestDecoder) takeKind(field, kind string) bool { return d.take(field+": "+kind, nil) }

// note applies the rows of members that are never read, if they are there.
func (d *requestDecoder) note(path string, o object, keys ...string) {
	for _, key := range keys {
		if value := o.get(key); value != nil {
			d.take(path+"."+key, value)
		}
	}
}

func (d *requestDecoder) expect(holds bool, field, what string) {
	if !holds && d.err == nil {
		d.err = fmt.Errorf("%s must be %s", field, what)
	}
}

func (d *requestDecoder) object(field string, value ir.Raw) object {
	members := objectOf(value)
	d.expect(isObject(value), field, "an object")
	d.expect(members != nil, field, "an object with fewer members")
	return members
}

// objects reads an array of objects, which may be absent.
func (d *requestDecoder) objects(field string, value ir.Raw, read func(object)) {
	d.expect(value == nil || isArray(value), field, "an array")
	for element := range elementsOf(value) {
		members := objectOf(element)
		d.expect(members != nil, field, "an array of objects")
		if d.err != nil {
			return
		}
		read(members)
	}
}

func (d *requestDecoder) text(field string, value ir.Raw) ir.Text {
	d.expect(isString(value), field, "a string")
	return textOf(value)
}

func (d *requestDecoder) optionalText(field string, value ir.Raw) ir.Text {
	if value == nil {
		return nil
	}
	return d.text(field, value)
}

// name reads a string that names something. It is short, since a namespace's is repeated for each of its tools.
func (d *requestDecoder) name(field string, value ir.Raw) string {
	const maxName = 1024
	name := d.text(field, value)
	d.expect(len(name) > 0, field, "a string that is not empty")
	d.expect(len(name) <= maxName, field, "shorter")
	return name.String()
}
