package translate

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

// addTool translates the definition of one tool.
func (b *builder) addTool(definition gjson.Result) {
	if definition.Get("type").Str != "function" {
		b.object("a tool that is not a function")
	}
	t := tool{
		Schema:       raw(`{"type":"object"}`), // Anthropic requires one even if there are no parameters
		CacheControl: raw(definition.Get("cache_control").Raw),
	}
	for name, value := range members(definition.Get("function")) {
		switch name {
		case "name":
			t.Name = raw(value.Raw)
		case "description":
			t.Description = raw(value.Raw)
		case "strict":
			t.Strict = raw(value.Raw)
		case "parameters":
			if len(value.Map()) > 0 {
				t.Schema = typedSchema(value)
			}
		default:
			b.objectToField(name)
		}
	}
	b.out.Tools = append(b.out.Tools, t)
}

// typedSchema returns a schema with the type that Anthropic requires it to state. The schema must be
// an object with at least one member.
func typedSchema(schema gjson.Result) raw {
	if schema.Get("type").Exists() {
		return raw(schema.Raw)
	}
	afterBrace := schema.Raw[1:]
	return raw(`{"type":"object",` + afterBrace)
}

func (b *builder) setToolChoice(value gjson.Result) {
	choice := &b.out.ToolChoice
	name := value.Get("function.name").Str
	switch {
	case value.Str == "auto", value.Str == "none":
		choice.Type = value.Str
	case value.Str == "required":
		choice.Type = "any"
	case value.IsObject() && name != "":
		choice.Type = "tool"
		choice.Name = name
	default:
		b.object("this form of tool_choice")
	}
}

// finishToolChoice reconciles tools, tool_choice and parallel_tool_calls, which come in any order.
func (b *builder) finishToolChoice() {
	choice := &b.out.ToolChoice
	// Anthropic's switch for parallel calls is a part of the choice. So it needs a choice to be in, and
	// "none" has no place for it.
	if choice.DisableParallel {
		choice.Type = cmp.Or(choice.Type, "auto")
		choice.DisableParallel = choice.Type != "none"
	}
	// With no tools, a choice that does not demand a call says nothing.
	callOptional := choice.Type == "auto" || choice.Type == "none"
	if len(b.out.Tools) == 0 && callOptional {
		*choice = toolChoice{}
	}
}

// toolUse translates a call that the assistant made earlier in the conversation.
func (b *builder) toolUse(call gjson.Result) block {
	arguments := cmp.Or(strings.TrimSpace(call.Get("function.arguments").Str), noArguments)
	wellFormed := call.Get("function").IsObject() && arguments[0] == '{' && json.Valid([]byte(arguments))
	if !wellFormed {
		b.object("a tool call whose arguments are not a JSON object")
	}
	if call.Get("extra_content").Exists() {
		b.drop("extra_content")
	}
	id := call.Get("id").Str
	b.callCount[id]++
	return block{
		Type:  "tool_use",
		ID:    toolID(id, b.callCount[id]),
		Name:  raw(call.Get("function.name").Raw),
		Input: raw(arguments),
	}
}

// toolResult returns the block that answers the first call with that id that has no result yet.
func (b *builder) toolResult(id string, content []block) block {
	b.resultCount[id]++
	result := block{Type: "tool_result", ToolUseID: toolID(id, b.resultCount[id]), Content: content}
	// Anthropic takes a cache mark on the result, and none inside it.
	for i := range content {
		if mark := content[i].CacheControl; len(mark) > 0 {
			result.CacheControl = mark
			content[i].CacheControl = nil
		}
	}
	return result
}

// noArguments stands in for the arguments of a call that has none. Both formats expect a JSON object.
const noArguments = "{}"

// generatedIDPrefix begins each id that toolID makes up. An id in the request that begins with it is
// replaced too, so that the two kinds cannot collide.
const generatedIDPrefix = "weir_"

var validToolID = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

// toolID returns the id for the nth call that has id. Anthropic wants each to be plain and unique,
// while other providers give ids such as functions.Bash:0, and give them again in every turn.
// A replacement is a hash, so that it is the same each time that the conversation is sent.
func toolID(id string, n int) string {
	if n <= 1 && validToolID.MatchString(id) && !strings.HasPrefix(id, generatedIDPrefix) {
		return id
	}
	hash := sha256.Sum256(fmt.Appendf(nil, "%d %s", n, id))
	return fmt.Sprintf("%s%.16x", generatedIDPrefix, hash)
}
