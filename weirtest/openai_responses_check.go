package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	responsesFields = fieldRules{
		own: []string{
			"model", "input", "instructions", "stream", "stream_options", "max_output_tokens", "temperature", "top_p",
			"top_logprobs", "tools", "tool_choice", "parallel_tool_calls", "max_tool_calls", "text", "reasoning",
			"include", "store", "previous_response_id", "conversation", "prompt", "truncation", "context_management",
			"background", "background_options", "user", "safety_identifier", "metadata", "client_metadata", "moderation",
			"service_tier", "access_programs", "prompt_cache_key", "prompt_cache_retention", "prompt_cache_options",
		},
		foreign: slices.Concat([]string{"messages", "max_tokens"}, onlyChat, onlyAnthropic, onlyGemini),
	}
	responsesRoles = fieldRules{
		own:     []string{"system", "developer", "user", "assistant"},
		foreign: []string{"tool", "model"},
	}
	responsesPartTypes = fieldRules{
		own:     []string{"input_text", "input_image", "input_file", "input_audio", "output_text", "refusal"},
		foreign: []string{"text", "image_url", "image", "document", "tool_use", "tool_result", "thinking"},
	}
	foreignItemFields = []string{"tool_calls", "tool_call_id", "parts"}

	// itemIDPrefixes has how the id of each type of item must begin.
	itemIDPrefixes = map[string]string{"message": "msg", "reasoning": "rs", "function_call": "fc", "custom_tool_call": "ctc"}
)

func (c checker) responses(doc gjson.Result) *apiError {
	if name := c.refusedField(doc, responsesFields); name != "" {
		return unknownParameter(name)
	}
	previous := doc.Get("previous_response_id").Str
	if previous != "" && !c.issuer.issued(forStored, previous) {
		return invalidParameter("previous_response_id", "previous_response_not_found",
			"Previous response with id '%s' not found.", previous)
	}
	items := elements(doc.Get("input"))
	for i, item := range items {
		at := fmt.Sprintf("input[%d]", i)
		if invalid := cmp.Or(c.itemShape(at, item), c.itemIssuer(item)); invalid != nil {
			return invalid
		}
	}
	continues := previous != "" || doc.Get("conversation").Type != gjson.Null
	return cmp.Or(c.openAITools(doc, "name"), checkResponsesPairs(items, continues))
}

// itemType returns the type of an item, which a message or a reference may leave out.
func itemType(item gjson.Result) string {
	switch kind := item.Get("type").Str; {
	case kind != "":
		return kind
	case item.Get("id").Exists() && !item.Get("role").Exists():
		return "item_reference"
	default:
		return "message"
	}
}

func (c checker) itemShape(at string, item gjson.Result) *apiError {
	for name := range item.ForEach {
		if slices.Contains(foreignItemFields, name.Str) {
			return unknownParameter(at + "." + name.Str)
		}
	}
	kind := itemType(item)
	id := item.Get("id").Str
	prefix := itemIDPrefixes[kind]
	if c.strict && id != "" && !strings.HasPrefix(id, prefix) {
		return invalidParameter(at+".id", "invalid_value",
			"Invalid '%s.id': '%s'. Expected an ID that begins with '%s'.", at, id, prefix)
	}
	switch kind {
	case "message":
		if role := item.Get("role").Str; c.refuses(role, responsesRoles) {
			return invalidValue(at+".role", role)
		}
		return c.openAIParts(at, item, responsesPartTypes)
	case "function_call", "custom_tool_call":
		return cmp.Or(
			c.openAIName(at+".name", item.Get("name").Str),
			c.openAILength(at+".id", id, maxResponsesID),
			c.openAILength(at+".call_id", item.Get("call_id").Str, maxResponsesID))
	}
	return nil
}

// itemIssuer refuses an item that stands for something which the provider did not issue, or did not store.
func (c checker) itemIssuer(item gjson.Result) *apiError {
	kind := itemType(item)
	id := item.Get("id").Str
	if encrypted := item.Get("encrypted_content").Str; encrypted != "" {
		if c.issuer.issued(forEncrypted, encrypted) {
			return nil
		}
		return invalidParameter("", "invalid_encrypted_content",
			"The encrypted content for item %s could not be verified.", cmp.Or(id, kind))
	}

	isLookedUp := kind == "item_reference" || (kind == "reasoning" && id != "")
	if !isLookedUp || c.issuer.issued(forStored, id) {
		return nil
	}
	message := fmt.Sprintf("Item with id '%s' not found.", id)
	if c.issuer.issued(forUnstored, id) {
		message += " Items are not persisted when `store` is set to false."
	}
	return &apiError{status: http.StatusNotFound, param: "input", message: message}
}

// checkResponsesPairs demands a later output for each call, and an earlier call for each output. If
// the request continues a stored conversation, the call may be there, and the output is taken on trust.
func checkResponsesPairs(items []gjson.Result, continues bool) *apiError {
	asked := openCalls{}
	open := openCalls{}
	for _, item := range items {
		id := item.Get("call_id").Str
		switch itemType(item) {
		case "item_reference":
			if id = referencedCall(item.Get("id").Str); id != "" {
				asked[id] = true
				open[id] = true
			}
		case "function_call", "custom_tool_call":
			asked[id] = true
			open[id] = true
		case "local_shell_call", "tool_search_call":
			asked[id] = true // The output of a function may answer these.
		case "function_call_output", "custom_tool_call_output":
			if !asked[id] && !continues {
				return invalidParameter("input", "", "No tool call found for function call output with call_id %s.", id)
			}
			delete(open, id)
		}
	}
	if len(open) > 0 {
		return invalidParameter("input", "", "No tool output found for function call %s.", open.sorted()[0])
	}
	return nil
}

// referencedCall returns the call_id of the item that the provider gave this id, or "" if it is no call.
func referencedCall(itemID string) string {
	prefix, serial, _ := strings.Cut(labelOf(itemID), "_")
	if prefix != "fc" && prefix != "ctc" {
		return ""
	}
	return "call_" + strings.TrimSuffix(serial, "_")
}
