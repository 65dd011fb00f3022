package weirtest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
)

// These are the lengths of the longest names and ids that OpenAI takes.
const (
	maxOpenAIName  = 64
	maxChatCallID  = 40
	maxResponsesID = 64
)

var openAIName = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

// foreignToolFields are where Anthropic and Gemini describe a tool.
var foreignToolFields = []string{"input_schema", "functionDeclarations"}

// invalidParameter returns a 400 that names the parameter at fault. The message is given as for Printf.
func invalidParameter(param, code, format string, args ...any) *apiError {
	return &apiError{status: http.StatusBadRequest, code: code, param: param, message: fmt.Sprintf(format, args...)}
}

func unknownParameter(param string) *apiError {
	return invalidParameter(param, "unknown_parameter", "Unknown parameter: '%s'.", param)
}

func invalidValue(param, value string) *apiError {
	return invalidParameter(param, "invalid_value", "Invalid value: '%s'.", value)
}

// openAILength checks the length of a name or an id.
func (c checker) openAILength(param, value string, limit int) *apiError {
	if !c.strict || len(value) <= limit {
		return nil
	}
	return invalidParameter(param, "string_above_max_length",
		"Invalid '%s': string too long. Expected a string with maximum length %d, but got a string with length %d instead.",
		param, limit, len(value))
}

// openAIName checks the name of a tool.
func (c checker) openAIName(param, name string) *apiError {
	switch {
	case name == "":
		return missingParameter(param)
	case c.strict && !openAIName.MatchString(name):
		return invalidParameter(param, "invalid_value",
			"Invalid '%s': string does not match pattern. Expected a string that matches the pattern '%s'.",
			param, openAIName)
	default:
		return c.openAILength(param, name, maxOpenAIName)
	}
}

// openAITools checks a request's tools. namePath leads from a function's tool to its name.
func (c checker) openAITools(doc gjson.Result, namePath string) *apiError {
	for i, tool := range elements(doc.Get("tools")) {
		at := fmt.Sprintf("tools[%d].", i)
		for name := range tool.ForEach {
			if slices.Contains(foreignToolFields, name.Str) {
				return unknownParameter(at + name.Str)
			}
		}
		if tool.Get("type").Str != "function" {
			continue
		}
		if invalid := c.openAIName(at+namePath, tool.Get(namePath).Str); invalid != nil {
			return invalid
		}
	}

	choice := doc.Get("tool_choice")
	switch kind := choice.Get("type").Str; {
	case kind == "any", kind == "tool":
		return invalidValue("tool_choice.type", kind)
	case kind == "function" && !choice.Get(namePath).Exists():
		return missingParameter("tool_choice." + namePath)
	}
	return nil
}

// openAIParts checks the types of the parts of the message at a place in the request.
func (c checker) openAIParts(at string, message gjson.Result, types fieldRules) *apiError {
	for i, part := range elements(message.Get("content")) {
		if kind := part.Get("type").Str; c.refuses(kind, types) {
			return invalidValue(fmt.Sprintf("%s.content[%d].type", at, i), kind)
		}
	}
	return nil
}
