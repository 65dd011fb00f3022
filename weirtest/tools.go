package weirtest

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// maxParallelCalls bounds Config.ParallelCalls.
const maxParallelCalls = 128

// ToolCall is a call that the model makes when a request offers its tool.
type ToolCall struct {
	// Name is the tool's own name, without any namespace that it is in.
	Name string
	// Arguments is a JSON object; empty means {}. A custom tool of the Responses API takes free text,
	// and is given the string "input" of the object, or else all of Arguments.
	Arguments string
}

// tool is a tool that the caller runs.
type tool struct {
	name      string
	namespace string // empty if it is in none
	custom    bool   // whether it takes free text, and not JSON
}

// toolOffer is what a request says of tools, in any wire format.
type toolOffer struct {
	tools     []tool
	named     string // the tool that the request's choice names, if any
	required  bool   // whether the answer must be a call
	forbidden bool   // whether the answer must be text
	serial    bool   // whether parallel calls are turned off

	results        []string // the text of each result since the model last spoke
	endsWithResult bool
}

// plannedCall is one tool call of an answer.
type plannedCall struct {
	tool
	arguments string // empty unless the call is scripted
}

// chooseCalls returns the calls that answer a request, or none to answer in text. A result is
// answered in text unless a call is required, so that an agent's loop ends.
func (c *Config) chooseCalls(offer toolOffer) []plannedCall {
	scripted := len(c.ToolCalls) > 0
	required := offer.required || offer.named != ""
	hasResult := offer.endsWithResult || (scripted && len(offer.results) > 0)
	if offer.forbidden || (hasResult && !required) {
		return nil
	}

	count := min(max(c.ParallelCalls, 1), maxParallelCalls)
	if offer.serial {
		count = 1
	}
	candidates := offer.candidates()
	calls := c.scriptedCalls(candidates)
	switch {
	case len(calls) > 0:
		return calls[:min(count, len(calls))]
	case len(candidates) == 0, scripted && !required:
		return nil
	default:
		return slices.Repeat([]plannedCall{{tool: candidates[0]}}, count)
	}
}

// candidates returns the tools that the request's choice leaves.
func (o toolOffer) candidates() []tool {
	if o.named == "" {
		return o.tools
	}
	if t, found := findTool(o.tools, o.named); found {
		return []tool{t}
	}
	return []tool{{name: o.named}}
}

func findTool(tools []tool, name string) (tool, bool) {
	for _, t := range tools {
		if t.name == name {
			return t, true
		}
	}
	return tool{}, false
}

// scriptedCalls returns those of Config.ToolCalls whose tools are among the candidates.
func (c *Config) scriptedCalls(candidates []tool) []plannedCall {
	var calls []plannedCall
	for _, call := range c.ToolCalls {
		t, found := findTool(candidates, call.Name)
		if !found {
			continue
		}
		arguments := cmp.Or(call.Arguments, "{}")
		if t.custom {
			arguments = cmp.Or(gjson.Get(arguments, "input").Str, arguments)
		}
		calls = append(calls, plannedCall{tool: t, arguments: arguments})
	}
	return calls
}

// scriptedContent returns what Config.ToolCalls has the model say in place of counting: the arguments
// of its first call, or the results that it was given. It is empty if the model counts.
func (c *Config) scriptedContent(offer toolOffer, calls []plannedCall) string {
	switch {
	case len(calls) > 0:
		return calls[0].arguments
	case len(c.ToolCalls) > 0 && len(offer.results) > 0:
		return "The tool returned: " + strings.Join(offer.results, "\n")
	default:
		return ""
	}
}

// namedTools returns a tool for each name.
func namedTools(names gjson.Result) []tool {
	var tools []tool
	for _, name := range names.Array() {
		tools = append(tools, tool{name: name.Str})
	}
	return tools
}

// resultText returns the text of a tool's result, which is a string or a list of parts.
func resultText(content gjson.Result) string {
	if !content.IsArray() {
		return content.String()
	}
	var texts []string
	for _, text := range content.Get("#.text").Array() {
		texts = append(texts, text.Str)
	}
	return strings.Join(texts, "\n")
}

// callSerial returns the part of an id that tells call n of an answer, from 0, from all other calls.
func (a *answer) callSerial(n int) string {
	if n == 0 {
		return strconv.Itoa(a.id)
	}
	return strconv.Itoa(a.id) + "_" + strconv.Itoa(n)
}

// arguments returns the whole of the arguments of call n.
func (a *answer) arguments(n int) string {
	return cmp.Or(a.calls[n].arguments, `{"text":"`+Text(a.OutputTokens)+`"}`)
}

// argumentObject is arguments for the formats that send an object, which cannot be cut or malformed.
func (a *answer) argumentObject(n int) string {
	arguments := a.arguments(n)
	if !gjson.Valid(arguments) || (a.capped && a.pieces != nil) {
		return "{}"
	}
	return gjson.Get(arguments, "@ugly").Raw // A line break would end an event.
}
