package weirtest

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	chatFields = fieldRules{
		own: []string{
			"model", "messages", "stream", "stream_options", "max_tokens", "max_completion_tokens", "n", "seed", "stop",
			"temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "top_logprobs",
			"tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "web_search_options",
			"response_format", "reasoning_effort", "verbosity", "prediction", "audio", "modalities", "moderation",
			"user", "safety_identifier", "metadata", "store", "service_tier",
			"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options",
		},
		foreign: slices.Concat(onlyResponses, onlyAnthropic, onlyGemini),
	}
	chatMessageFields = fieldRules{
		own: []string{
			"role", "content", "name", "tool_calls", "tool_call_id", "function_call", "refusal", "audio", "annotations",
		},
		foreign: []string{"parts", "call_id"},
	}
	chatRoles = fieldRules{
		own:     []string{"system", "developer", "user", "assistant", "tool", "function"},
		foreign: []string{"model"},
	}
	chatPartTypes = fieldRules{
		own:     []string{"text", "image_url", "input_audio", "file", "refusal"},
		foreign: []string{"input_text", "output_text", "input_image", "input_file", "tool_use", "tool_result"},
	}
)

func (c checker) chat(doc gjson.Result) *apiError {
	if name := c.refusedField(doc, chatFields); name != "" {
		return unknownParameter(name)
	}
	messages := doc.Get("messages").Array()
	for i, message := range messages {
		if invalid := c.chatMessage(fmt.Sprintf("messages[%d]", i), message); invalid != nil {
			return invalid
		}
	}
	return cmp.Or(c.openAITools(doc, "function.name"), c.chatPairs(messages))
}

func (c checker) chatMessage(at string, message gjson.Result) *apiError {
	if name := c.refusedField(message, chatMessageFields); name != "" {
		return unknownParameter(at + "." + name)
	}
	if role := message.Get("role").Str; c.refuses(role, chatRoles) {
		return invalidValue(at+".role", role)
	}
	for i, call := range elements(message.Get("tool_calls")) {
		callAt := fmt.Sprintf("%s.tool_calls[%d]", at, i)
		invalid := c.openAILength(callAt+".id", call.Get("id").Str, maxChatCallID)
		if function := call.Get("function"); function.Exists() {
			invalid = cmp.Or(invalid, c.openAIName(callAt+".function.name", function.Get("name").Str))
		}
		if invalid != nil {
			return invalid
		}
	}
	return c.openAIParts(at, message, chatPartTypes)
}

// chatPairs demands that a message with tool calls is followed at once by a result for each.
func (c checker) chatPairs(messages []gjson.Result) *apiError {
	var asked, open openCalls // all the calls of the latest message that is no result, and the rest of them
	for i, message := range messages {
		if message.Get("role").Str == "tool" {
			id := message.Get("tool_call_id").Str
			isExcused := id == "" && !c.strict // Some local servers take a result that names no call.
			if !asked[id] && !isExcused {
				return invalidParameter(fmt.Sprintf("messages.[%d].role", i), "",
					"Invalid parameter: messages with role 'tool' must be a response to a preceding message with 'tool_calls'.")
			}
			delete(open, id)
			continue
		}
		if len(open) > 0 {
			break
		}
		asked = openCalls{}
		for _, call := range elements(message.Get("tool_calls")) {
			asked[call.Get("id").Str] = true
		}
		open = maps.Clone(asked)
	}
	if len(open) == 0 {
		return nil
	}
	return invalidParameter("messages", "",
		"An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "+
			"The following tool_call_ids did not have response messages: %s", strings.Join(open.sorted(), ", "))
}
