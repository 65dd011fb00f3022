package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	anthropicFields = fieldRules{
		own: []string{
			"model", "messages", "max_tokens", "system", "stream", "tools", "tool_choice",
			"temperature", "top_p", "top_k", "stop_sequences", "metadata", "thinking", "output_config",
			"service_tier", "cache_control", "container", "context_management", "mcp_servers", "inference_geo",
			"output_format", "speed", "safeguards", "thread", "compaction", "diagnostics",
			"fallbacks", "fallback_credit_token", "billing_policy",
		},
		foreign: slices.Concat(chatFields.own, responsesFields.own, onlyGemini),
	}
	foreignMessageFields = []string{"tool_calls", "tool_call_id", "parts"}
	foreignBlockTypes    = []string{"image_url", "file", "input_text", "output_text", "input_image", "input_file"}

	anthropicToolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
	anthropicToolName  = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,128}$`)
)

// checkAnthropicFields refuses any field that Anthropic does not have. A beta can add fields that are
// not known here, so a request that names one is refused only those of other formats.
func checkAnthropicFields(r *http.Request, doc gjson.Result) *apiError {
	c := checker{strict: r.Header.Get("Anthropic-Beta") == ""}
	if name := c.refusedField(doc, anthropicFields); name != "" {
		return extraInput(name)
	}
	return nil
}

func extraInput(at string) *apiError { return badRequest("%s: Extra inputs are not permitted", at) }

func (c checker) anthropic(doc gjson.Result) *apiError {
	previous := doc.Get("thread.previous_message_id").Str
	if previous != "" && !c.issuer.issued(forStored, previous) {
		return &apiError{status: http.StatusNotFound, code: codeNoThread, message: "No thread was found."}
	}
	messages := doc.Get("messages").Array()
	for i, message := range messages {
		if invalid := c.anthropicMessage(i, message); invalid != nil {
			return invalid
		}
	}
	return cmp.Or(c.anthropicTools(doc), checkAnthropicPairs(messages, previous != ""))
}

func (c checker) anthropicTools(doc gjson.Result) *apiError {
	if doc.Get("tool_choice").Type == gjson.String {
		return badRequest("tool_choice: Input should be a valid dictionary or object to extract fields from")
	}
	for i, tool := range elements(doc.Get("tools")) {
		isCustom := cmp.Or(tool.Get("type").Str, "custom") == "custom"
		switch {
		case tool.Get("type").Str == "function":
			return badRequest("tools.%d: Input tag 'function' found using 'type' does not match any of the expected tags", i)
		case !isCustom:
			// Each of Anthropic's own tools has a shape of its own.
		case tool.Get("parameters").Exists():
			return extraInput(fmt.Sprintf("tools.%d.custom.parameters", i))
		case !anthropicToolName.MatchString(tool.Get("name").Str):
			return badRequest("tools.%d.custom.name: String should match pattern '%s'", i, anthropicToolName)
		case c.strict && !tool.Get("input_schema").Exists():
			return badRequest("tools.%d.custom.input_schema: Field required", i)
		}
	}
	return nil
}

func (c checker) anthropicMessage(i int, message gjson.Result) *apiError {
	role := message.Get("role").Str
	if role == "system" && i > 0 {
		return nil // Instructions may follow the first message, and may be empty.
	}
	if role != "user" && role != "assistant" {
		return badRequest("messages.%d.role: Input should be 'user' or 'assistant'", i)
	}
	for name := range message.ForEach {
		if slices.Contains(foreignMessageFields, name.Str) {
			return extraInput(fmt.Sprintf("messages.%d.%s", i, name.Str))
		}
	}
	for j, block := range elements(message.Get("content")) {
		at := fmt.Sprintf("messages.%d.content.%d", i, j)
		switch kind := block.Get("type").Str; {
		case slices.Contains(foreignBlockTypes, kind):
			return badRequest("%s: Input tag '%s' found using 'type' does not match any of the expected tags", at, kind)
		case kind == "text" && block.Get("text").Str == "":
			return badRequest("messages.%d: text content blocks must be non-empty", i)
		case kind == "thinking" && !c.issuer.issued(forThinking+block.Get("thinking").Str, block.Get("signature").Str):
			return badRequest("%s: Invalid `signature` in `thinking` block", at)
		case kind == "redacted_thinking":
			return badRequest("%s: Invalid `data` in `redacted_thinking` block", at) // None is ever issued.
		}
	}
	return nil
}

// checkAnthropicPairs demands that the uses of tools in the assistant's turn get their results at the
// start of the user's. Neighbouring messages of one role are one turn. If the request continues a
// thread, the results that it begins with are taken on trust.
func checkAnthropicPairs(messages []gjson.Result, continues bool) *apiError {
	used := map[string]bool{}
	open := openCalls{}
	askedAt := 0
	previousRole := ""
	for i, message := range messages {
		role := message.Get("role").Str
		if role == "system" {
			continue
		}
		if role == "assistant" && previousRole == "user" && len(open) > 0 {
			return unansweredToolUse(askedAt, open)
		}
		previousRole = role
		for j, block := range message.Get("content").Array() {
			switch kind := block.Get("type").Str; {
			case kind == "tool_use":
				id := block.Get("id").Str
				if !anthropicToolUseID.MatchString(id) || used[id] {
					return badRequest("messages.%d: tool_use ids must be unique and match '%s'", i, anthropicToolUseID)
				}
				used[id] = true
				open[id] = true
				askedAt = i
			case kind == "tool_result":
				id := block.Get("tool_use_id").Str
				isTrusted := continues && len(used) == 0
				if !open[id] && !isTrusted {
					return badRequest("messages.%d.content.%d: unexpected `tool_use_id` found in `tool_result` blocks: %s. "+
						"Each `tool_result` block must have a corresponding `tool_use` block in the previous message.", i, j, id)
				}
				delete(open, id)
			case role == "user" && len(open) > 0:
				return unansweredToolUse(askedAt, open)
			}
		}
	}
	if len(open) > 0 {
		return unansweredToolUse(askedAt, open)
	}
	return nil
}

func unansweredToolUse(message int, open openCalls) *apiError {
	return badRequest("messages.%d: `tool_use` ids were found without `tool_result` blocks immediately after: %s. "+
		"Each `tool_use` block must have a corresponding `tool_result` block in the next message.",
		message, strings.Join(open.sorted(), ", "))
}
