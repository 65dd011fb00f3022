package chat

import (
	"bytes"

	"github.com/weir/weir/internal/wire/ir"
)

// functionType is the type of a tool, and of a call of one, unless it states another.
const functionType = "function"

func (d *reader) tool() {
	var tool ir.Tool
	kind := functionType
	for key := range d.members("each of tools") {
		switch key {
		case "type":
			kind = d.text("tools.type").String()
			d.take("tools: "+kind, nil)
		case "function":
			d.function(&tool)
		case "cache_control":
			tool.Cache = d.cacheMark()
		default:
			d.leave("tools." + key)
		}
	}
	if kind == functionType {
		d.expect(tool.Name != "", "tools.function.name", "given")
		d.out.Tools = append(d.out.Tools, tool)
	}
}

func (d *reader) function(tool *ir.Tool) {
	for key := range d.members("tools.function") {
		path := "tools.function." + key
		switch key {
		case "name":
			tool.Name = d.text(path).String()
		case "description":
			tool.Description = d.text(path)
		case "strict":
			tool.Strict = d.boolean(path)
		case "parameters":
			schema := d.object(path)
			saysSomething := bytes.IndexByte(schema, '"') >= 0
			if saysSomething {
				tool.Schema = schema
			}
		case "cache_control":
			tool.Cache = d.cacheMark()
		default:
			d.leave(path)
		}
	}
}

func (d *reader) toolChoice() {
	if d.Peek() != '"' {
		d.namedChoice()
		return
	}
	switch mode := d.text("tool_choice").String(); mode {
	case "auto":
		d.out.Choice.Mode = ir.Auto
	case "none":
		d.out.Choice.Mode = ir.None
	case "required", "any": // The second is Mistral's word.
		d.out.Choice.Mode = ir.Required
	default:
		d.out.Object("this form of tool_choice")
	}
}

func (d *reader) namedChoice() {
	var tool ir.Tool
	kind := functionType
	for key := range d.members("tool_choice") {
		switch key {
		case "type":
			kind = d.text("tool_choice.type").String()
		case "function":
			d.function(&tool)
		}
	}
	if kind != functionType {
		d.take("tool_choice: "+kind, nil)
		return
	}
	d.expect(tool.Name != "", "tool_choice.function.name", "given")
	d.out.Choice.Mode = ir.Required
	d.out.Choice.Name = tool.Name
}

// call reads a call that the assistant made earlier in the conversation.
func (d *reader) call() ir.Part {
	call := ir.Part{Kind: ir.Call}
	kind := functionType
	for key := range d.members("each of messages.tool_calls") {
		switch key {
		case "index":
			// This is left over from the stream in which the call came.
		case "id":
			call.ID = d.text("messages.tool_calls.id").String()
		case "type":
			kind = d.text("messages.tool_calls.type").String()
			d.take("messages.tool_calls: "+kind, nil)
		case "function":
			d.calledFunction(&call)
		case "cache_control":
			call.Cache = d.cacheMark()
		default:
			d.leave("messages.tool_calls." + key)
		}
	}
	d.expect(call.Name != "" || kind != functionType, "messages.tool_calls.function.name", "given")
	return call
}

// calledFunction ignores other members, which are what SDKs add to a call, such as its parsed arguments.
func (d *reader) calledFunction(call *ir.Part) {
	for key := range d.members("messages.tool_calls.function") {
		switch {
		case key == "name":
			call.Name = d.text("messages.tool_calls.function.name").String()
		case key == "arguments" && d.Peek() == '{':
			call.Arguments = d.Skip()
		case key == "arguments":
			call.Arguments = d.text("messages.tool_calls.function.arguments").Plain()
		}
	}
}
