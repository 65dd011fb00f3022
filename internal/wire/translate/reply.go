package translate

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
)

// Reply translates a whole message, whose usage is u, into a chat completion. It returns nil if body
// is not a message.
func Reply(body []byte, u format.Usage, now time.Time) []byte {
	doc := gjson.ParseBytes(body)
	content := doc.Get("content")
	if !content.IsArray() {
		return nil
	}
	msg := joinBlocks(content)
	msg.Refusal = refusalIn(doc)
	// Strings and numbers always encode, so there is no error to handle.
	out, _ := json.Marshal(completion{
		ID:      doc.Get("id").Str,
		Object:  "chat.completion",
		Created: now.Unix(),
		Model:   doc.Get("model").Str,
		Choices: []choice{{Message: &msg, Finish: finishReason(doc.Get("stop_reason").Str)}},
		Usage:   usageOf(u),
	})
	return out
}

// joinBlocks gathers a message's content blocks into one chat message. Kinds of block that chat has no
// place for are left out.
func joinBlocks(content gjson.Result) chatMessage {
	msg := chatMessage{Role: "assistant"}
	var text, reasoning []byte
	for _, b := range content.Array() {
		switch b.Get("type").Str {
		case "text":
			text = append(text, b.Get("text").Str...)
		case "thinking":
			reasoning = append(reasoning, b.Get("thinking").Str...)
		case "tool_use":
			call := callIn(b)
			call.Function.Arguments = cmp.Or(b.Get("input").Raw, noArguments)
			msg.Calls = append(msg.Calls, call)
		}
	}
	msg.Reasoning = string(reasoning)
	// In chat, content is null only in a message that has tool calls and no text.
	if len(text) > 0 || len(msg.Calls) == 0 {
		msg.Content = new(string(text))
	}
	return msg
}

// callIn returns the call in a tool_use block, without its arguments.
func callIn(toolUse gjson.Result) toolCall {
	return toolCall{
		ID:       toolUse.Get("id").Str,
		Type:     "function",
		Function: function{Name: toolUse.Get("name").Str},
	}
}

// refusalIn returns the model's reason for refusing, if a message or the delta of one gives any.
func refusalIn(v gjson.Result) string { return v.Get("stop_details.explanation").Str }
