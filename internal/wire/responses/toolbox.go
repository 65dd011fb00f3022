package responses

import (
	"strings"

	"github.com/weir/weir/internal/wire/ir"
)

const (
	// searchTool is the type of the tool that finds other tools, and its name as a function.
	searchTool = "tool_search"
	// customSchema makes a function of a custom tool, whose input is free text.
	customSchema = `{"type":"object","properties":{"input":{"type":"string",` +
		`"description":"The tool's whole input, as plain text."}},"required":["input"],"additionalProperties":false}`
	// namespaceEnd comes between a namespace and a name.
	namespaceEnd = "__"
)

// toolbox has the caller's tools, by the names of the functions that stand for them. Other formats have only
// plain functions, while a caller runs a call only if it has the type and the namespace of its tool.
type toolbox map[string]callersTool

// callersTool is a tool as its caller knows it.
type callersTool struct {
	callType        string // of the item that calls it
	namespace, name string
}

// find returns the tool behind a function. One that the model has made up is passed on, for the caller to refuse.
func (t toolbox) find(function string) callersTool {
	if tool, known := t[function]; known {
		return tool
	}
	return callersTool{callType: functionCallItem, name: function}
}

func flatName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return strings.TrimSuffix(namespace, namespaceEnd) + namespaceEnd + name
}

// wrapInput returns a custom tool's input as the arguments of its function.
func wrapInput(input ir.Text) ir.Raw {
	var w ir.Writer
	w.Object("")
	w.Text("input", input)
	w.EndObject()
	return w.B
}

// unwrapInput undoes wrapInput. Arguments of another shape become the input as they are, so that the tool can
// tell the model what is wrong with them.
func unwrapInput(arguments ir.Raw) ir.Text {
	members := objectOf(arguments)
	switch {
	case isString(members.get("input")):
		return members.text("input")
	case len(members) == 1 && isString(members[0].value):
		return textOf(members[0].value)
	}
	return ir.Quote(arguments)
}

// argumentsOf returns the JSON of a call's arguments, which may or may not have been put in a string.
func argumentsOf(value ir.Raw) ir.Raw {
	if isString(value) {
		return textOf(value).Plain()
	}
	return value
}

// describeFound words the result of a search for tools. Their definitions join those of the others.
func describeFound(names []string) ir.Text {
	if len(names) == 0 {
		return ir.Text("No tools were found.")
	}
	return ir.Quote("These tools can now be called: " + strings.Join(names, ", "))
}
