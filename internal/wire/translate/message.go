package translate

import (
	"strings"

	"github.com/tidwall/gjson"
)

// addMessage translates one chat message. Anthropic has only the roles user and assistant, so a system
// message goes into the system prompt and a tool's result into a user message.
func (b *builder) addMessage(msg gjson.Result) {
	var (
		role, callID   string
		content, calls []block
		hasName        bool
	)
	for name, value := range members(msg) {
		switch name {
		case "role":
			role = value.Str
		case "content", "refusal":
			content = append(content, b.contentBlocks(value)...)
		case "tool_calls":
			for _, call := range value.Array() {
				calls = append(calls, b.toolUse(call))
			}
		case "tool_call_id":
			callID = value.Str
		case "name":
			hasName = true
		case "annotations", "reasoning", "reasoning_content", "reasoning_details", "extra_content", "parsed":
			// These are another model's notes on its own turn. An empty list loses nothing worth naming.
			if value.Raw != "[]" {
				b.drop(name)
			}
		default:
			b.objectToField(name)
		}
	}
	// The name on a tool's result only repeats that of its call, so nothing is lost with it.
	if hasName && role != "tool" {
		b.object("a message's name")
	}

	switch role {
	case "system", "developer":
		if len(b.out.Messages) > 0 {
			b.object("a system message after the conversation has begun")
		}
		b.out.System = append(b.out.System, content...)
	case "tool":
		b.appendBlocks("user", b.toolResult(callID, content))
	case "assistant":
		b.appendBlocks(role, append(content, calls...)...)
	case "user":
		if len(content) == 0 {
			b.object("an empty message")
		}
		b.appendBlocks(role, content...)
	default:
		b.object("a message's role")
	}
}

// appendBlocks adds blocks to the conversation. They join the last message if that has the same role,
// since the results of parallel tool calls must be in one message.
func (b *builder) appendBlocks(role string, blocks ...block) {
	if len(blocks) == 0 {
		return
	}
	if last := b.lastMessage(); last != nil && last.Role == role {
		last.Content = append(last.Content, blocks...)
		return
	}
	b.out.Messages = append(b.out.Messages, message{Role: role, Content: blocks})
}

// lastMessage returns the last message so far, or nil if there is none.
func (b *builder) lastMessage() *message {
	if len(b.out.Messages) == 0 {
		return nil
	}
	return &b.out.Messages[len(b.out.Messages)-1]
}

// contentBlocks translates a message's content, which is a string or a list of parts.
func (b *builder) contentBlocks(content gjson.Result) []block {
	var blocks []block
	for _, part := range content.Array() {
		if translated, ok := b.contentBlock(part); ok {
			blocks = append(blocks, translated)
		}
	}
	return blocks
}

// contentBlock translates one part of a message's content. ok is false if the part gives no block.
func (b *builder) contentBlock(part gjson.Result) (out block, ok bool) {
	if part.Type == gjson.String {
		return textBlock(part)
	}
	if part.Get("prompt_cache_breakpoint").Type != gjson.Null {
		b.drop("prompt_cache_breakpoint")
	}
	switch kind := part.Get("type").Str; kind {
	case "text", "refusal":
		out, ok = textBlock(part.Get(kind)) // the text is in a member named after the type
	case "image_url":
		out, ok = b.imageBlock(part), true
	case "file":
		out, ok = b.documentBlock(part), true
	default:
		b.object("content that is not text, an image or a PDF")
	}
	out.CacheControl = raw(part.Get("cache_control").Raw)
	return out, ok
}

// textBlock returns the block for a JSON string. ok is false if it is blank, which Anthropic refuses.
func textBlock(text gjson.Result) (out block, ok bool) {
	if strings.TrimSpace(text.Str) == "" {
		return block{}, false
	}
	return block{Type: "text", Text: raw(text.Raw)}, true
}

func (b *builder) imageBlock(part gjson.Result) block {
	if detail := part.Get("image_url.detail").Str; detail != "" && detail != "auto" {
		b.drop("detail")
	}
	url := part.Get("image_url.url").Str
	return block{
		Type:   "image",
		Source: b.attachment(url, "image/jpeg", "image/png", "image/gif", "image/webp"),
	}
}

func (b *builder) documentBlock(part gjson.Result) block {
	return block{
		Type:   "document",
		Source: b.attachment(part.Get("file.file_data").Str, "application/pdf"),
		Title:  raw(part.Get("file.filename").Raw),
	}
}

// attachment translates a web address, or a data URL in base64 of one of the given media types.
func (b *builder) attachment(url string, mediaTypes ...string) *source {
	for _, mediaType := range mediaTypes {
		if data, ok := strings.CutPrefix(url, "data:"+mediaType+";base64,"); ok {
			return &source{Type: "base64", MediaType: mediaType, Data: data}
		}
	}
	if !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") {
		accepted := strings.Join(mediaTypes, " or ")
		b.object("an attachment that is neither a web address nor " + accepted + " in base64")
	}
	return &source{Type: "url", URL: url}
}
