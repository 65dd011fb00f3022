package responses

import (
	"slices"

	"github.com/weir/weir/internal/wire/ir"
)

// readTools offers the model each tool in a list as a function, and returns their names.
func (d *requestDecoder) readTools(list ir.Raw) (names []string) {
	d.objects("tools", list, func(tool object) {
		if tool.word("type") == "namespace" {
			names = append(names, d.readNamespace(tool)...)
		} else {
			names = append(names, d.readTool(tool, "")...)
		}
	})
	return names
}

// readNamespace flattens a group of tools. What is said of the group is said once, with the first of them.
func (d *requestDecoder) readNamespace(group object) (names []string) {
	if !d.takeKind("tools", "namespace") {
		return nil
	}
	namespace := d.name("tools.name", group.get("name"))
	first := len(d.Tools)
	d.objects("tools.tools", group.get("tools"), func(tool object) {
		names = append(names, d.readTool(tool, namespace)...)
	})
	if first < len(d.Tools) {
		about := d.optionalText("tools.description", group.get("description"))
		d.Tools[first].Description = paragraphs(about, d.Tools[first].Description)
	}
	return names
}

// readTool returns the name under which the model is offered a tool, if it is.
func (d *requestDecoder) readTool(tool object, namespace string) []string {
	toolType := d.name("tools.type", tool.get("type"))
	d.expect(toolType != "namespace", "tools.tools", "free of namespaces")
	if !d.takeKind("tools", toolType) {
		return nil
	}
	d.note("tools", tool, "defer_loading", "output_schema")
	function := ir.Tool{
		Description: d.optionalText("tools.description", tool.get("description")),
		Schema:      tool.get("parameters"),
		Strict:      isTrue(tool.get("strict")),
	}
	d.expect(function.Schema == nil || isObject(function.Schema), "tools.parameters", "an object")

	own := callersTool{callType: functionCallItem, namespace: namespace}
	switch toolType {
	case searchTool:
		if !d.clientRuns("tools", tool) {
			return nil
		}
		own.callType = searchCallItem
		own.name = searchTool
	case "custom":
		own.callType = customCallItem
		own.name = d.name("tools.name", tool.get("name"))
		function.Schema = ir.Raw(customSchema)
		function.Description = paragraphs(function.Description, d.readGrammar(objectOf(tool.get("format"))))
	default:
		own.name = d.name("tools.name", tool.get("name"))
	}

	function.Name = flatName(own.namespace, own.name)
	earlier, known := d.tools[function.Name]
	switch {
	case !known:
		d.tools[function.Name] = own
		d.Tools = append(d.Tools, function)
	case earlier != own:
		d.Object("two tools that have the same name")
	}
	return []string{function.Name}
}

// readGrammar returns what a model has to be told of the format of a custom tool's input.
func (d *requestDecoder) readGrammar(shape object) ir.Text {
	if shape.word("type") != "grammar" {
		return nil
	}
	d.takeKind("tools.format", "grammar")
	return slices.Concat(
		ir.Text("The input must keep to this "), shape.text("syntax"), ir.Text(` grammar:\n`), shape.text("definition"),
	)
}

// clientRuns reports whether a search for tools is the caller's to run. A hosted one is left out.
func (d *requestDecoder) clientRuns(field string, search object) bool {
	return search.word("execution") == "client" || d.takeKind(field+".execution", "server")
}

// calledName returns the model's name for the tool that a call or a choice names.
func (d *requestDecoder) calledName(call object) string {
	name := d.name("the name of a tool", call.get("name"))
	namespace := call.word("namespace")
	flat := flatName(namespace, name)
	// OpenAI puts a deferred function that has no namespace into one of its own name.
	if _, known := d.tools[flat]; !known && namespace == name {
		return name
	}
	return flat
}

func (d *requestDecoder) readChoice(value ir.Raw) {
	if value == nil {
		return
	}
	if isString(value) {
		d.readMode("tool_choice", value)
		return
	}
	choice := d.object("tool_choice", value)
	choiceType := d.name("tool_choice.type", choice.get("type"))
	switch {
	case !d.takeKind("tool_choice", choiceType):
	case choiceType == "allowed_tools":
		d.readMode("tool_choice.mode", choice.get("mode"))
		d.keepAllowed(choice.get("tools"))
	default:
		d.Choice.Mode = ir.Required
		d.Choice.Name = d.calledName(choice)
	}
}

// modes names each ir.Mode.
var modes = []string{ir.Auto: "auto", ir.None: "none", ir.Required: "required"}

func (d *requestDecoder) readMode(field string, value ir.Raw) {
	mode := slices.Index(modes, textOf(value).String())
	d.expect(mode >= 0, field, "auto, none or required")
	d.Choice.Mode = ir.Mode(max(mode, 0))
}

// keepAllowed leaves out the tools that the model may not call.
func (d *requestDecoder) keepAllowed(list ir.Raw) {
	allowed := map[string]bool{}
	namespaces := map[string]bool{}
	d.objects("tool_choice.tools", list, func(tool object) {
		switch tool.word("type") {
		case "function", "custom":
			allowed[d.calledName(tool)] = true
		case "namespace":
			namespaces[d.name("tool_choice.tools.name", tool.get("name"))] = true
		case searchTool:
			allowed[searchTool] = true
		}
	})
	d.Tools = slices.DeleteFunc(d.Tools, func(t ir.Tool) bool {
		return !allowed[t.Name] && !namespaces[d.tools[t.Name].namespace]
	})
}

// paragraphs joins two texts, of which either may be empty.
func paragraphs(first, second ir.Text) ir.Text {
	if len(first) == 0 || len(second) == 0 {
		return slices.Concat(first, second)
	}
	return slices.Concat(first, ir.Text(`\n\n`), second)
}
