package chat

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

var _ ir.Unsealer = Format{}

// sealed lists the members of a message or a call in which servers keep their reasoning, or its signature.
var sealed = []string{
	"extra_content", "reasoning", "reasoning_content", "reasoning_details", "reasoning_opaque", "reasoning_text",
	"encrypted_content", "thinking_blocks", "thought_signature", "provider_specific_fields",
}

// unsealer gathers the edits to one request.
type unsealer struct {
	jsonscan.Scanner
	habits
	body  []byte
	edits splice.List
	field string // the first that is edited
}

// Unseal implements ir.Unsealer.
func (Format) Unseal(body []byte, to *ir.Target) (unsealed []byte, field string) {
	u := unsealer{Scanner: jsonscan.New(body, jsonscan.MaxDepth), habits: vendorHabits[to.Vendor], body: body}
	for key := range u.Members() {
		if string(key) != "messages" {
			continue
		}
		for range u.Elements() {
			u.message()
		}
	}
	if u.End() != nil || u.field == "" {
		return body, ""
	}
	return bytes.Join(u.edits.Apply(body), nil), u.field
}

func (u *unsealer) message() {
	var isAssistant, hasReasoning bool
	u.prune(func(key string) (keep bool) {
		switch {
		case key == "role":
			isAssistant = string(u.Str()) == "assistant"
		case key == "content":
			u.content()
		case key == "tool_calls":
			for i := range u.Elements() {
				u.call(u.needsSignature && i == 0)
			}
		case key == "reasoning_content" && u.needsReasoning && u.Peek() == '"':
			hasReasoning = true
			return true
		}
		return !slices.Contains(sealed, key)
	})
	if u.needsReasoning && isAssistant && !hasReasoning {
		u.addMember("reasoning_content", `""`)
	}
}

// content takes the thinking out of a list of parts. An empty list is refused, so an empty string stands for it.
func (u *unsealer) content() {
	start := u.Offset()
	var kept [][]byte
	removed := false
	for range u.Elements() {
		part := u.Skip()
		switch gjson.GetBytes(part, "type").Str {
		case "thinking", "redacted_thinking":
			removed = true
		default:
			kept = append(kept, part)
		}
	}
	if !removed {
		return
	}
	rest := `""`
	if len(kept) > 0 {
		rest = "[" + string(bytes.Join(kept, []byte(","))) + "]"
	}
	u.edits = u.edits.Replace(splice.Span{Start: start, End: u.Offset()}, rest)
	u.field = cmp.Or(u.field, "content: thinking")
}

func (u *unsealer) call(needsPlaceholder bool) {
	hasPlaceholder := false
	kept := u.prune(func(key string) (keep bool) {
		if key == "extra_content" && needsPlaceholder && string(u.Skip()) == unsigned {
			hasPlaceholder = true
			return true
		}
		return !slices.Contains(sealed, key)
	})
	if needsPlaceholder && !hasPlaceholder && kept > 0 {
		u.addMember("extra_content", unsigned)
	}
}

// prune reads an object, takes out the members that keeps refuses, and returns how many are left. keeps may
// read the member's value.
func (u *unsealer) prune(keeps func(key string) bool) (kept int) {
	start := u.Offset() + len("{") // of the member, with the comma before it
	removed := false
	for key := range u.Members() {
		value := u.Offset()
		keep := keeps(string(key))
		if u.Offset() == value {
			u.Skip()
		}
		switch {
		case !keep:
			u.edits = u.edits.Replace(splice.Span{Start: start, End: u.Offset()}, "")
			u.field = cmp.Or(u.field, string(key))
			removed = true
		case removed && kept == 0:
			// This member has become the first, so it loses its comma.
			comma := start + bytes.IndexByte(u.body[start:], ',')
			u.edits = u.edits.Replace(splice.Span{Start: comma, End: comma + len(",")}, "")
		}
		if keep {
			kept++
		}
		start = u.Offset()
	}
	return kept
}

// addMember adds a last member to the object that has just been read, which must have another left.
func (u *unsealer) addMember(name, value string) {
	u.edits = append(u.edits, splice.Insert(u.Offset()-len("}"), `,"`+name+`":`+value))
	u.field = cmp.Or(u.field, name)
}
