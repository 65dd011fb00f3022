package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// said is the text and the tool calls of a reply in any format, without its reasoning.
type said struct {
	streamed bool

	text  strings.Builder
	calls []*call
	// open has the calls of a stream by the index that their deltas give.
	open map[int64]*call
}

type call struct{ name, arguments string }

// add takes what a whole reply or an event says.
func (s *said) add(part gjson.Result) {
	// Some servers send both a message and a delta, in a stream and out of one.
	message := part.Get("choices.0.message")
	if s.streamed {
		message = part.Get("choices.0.delta")
	}
	s.addBlocks(message.Get("content"))
	s.text.WriteString(message.Get("refusal").Str)
	for i, c := range message.Get("tool_calls").Array() {
		index := int64(i)
		if given := c.Get("index"); given.Exists() {
			index = given.Int()
		}
		s.addCall(index, c.Get("function.name").Str, c.Get("function.arguments").String())
	}

	switch kind := part.Get("type").Str; kind {
	case "message":
		s.addBlocks(part.Get("content"))
	case "content_block_start":
		s.text.WriteString(part.Get("content_block.text").Str)
		delete(s.open, part.Get("index").Int())
		if part.Get("content_block.type").Str == "tool_use" {
			s.addCall(part.Get("index").Int(), part.Get("content_block.name").Str, "")
		}
	case "content_block_delta":
		s.text.WriteString(part.Get("delta.text").Str)
		s.addCall(part.Get("index").Int(), "", part.Get("delta.partial_json").Str)
	case "response.output_item.done":
		s.addBlocks(part.Get("item"))
	}
	s.addBlocks(part.Get("output"))

	for _, p := range part.Get("candidates.0.content.parts").Array() {
		if !p.Get("thought").Bool() {
			s.text.WriteString(p.Get("text").Str)
		}
		s.addCall(0, p.Get("functionCall.name").Str, p.Get("functionCall.args").Raw)
	}
}

// addBlocks takes plain text, or typed blocks or items.
func (s *said) addBlocks(blocks gjson.Result) {
	s.text.WriteString(blocks.Str)
	for _, b := range blocks.Array() {
		switch b.Get("type").Str {
		case "text", "output_text", "refusal":
			s.text.WriteString(cmp.Or(b.Get("text").Str, b.Get("refusal").Str))
		case "message":
			s.addBlocks(b.Get("content"))
		case "tool_use", "function_call":
			s.addCall(0, b.Get("name").Str, cmp.Or(b.Get("input").Raw, b.Get("arguments").Str))
		}
	}
}

// addCall begins a call if it has a name, and otherwise goes on with the one at that index.
func (s *said) addCall(index int64, name, arguments string) {
	c := s.open[index]
	repeatsName := c != nil && c.name == name && c.arguments != "" && !gjson.Valid(c.arguments)
	if name != "" && !repeatsName {
		c = &call{name: name}
		s.calls = append(s.calls, c)
		if s.open == nil {
			s.open = map[int64]*call{}
		}
		s.open[index] = c
	}
	if c != nil {
		c.arguments += arguments
	}
}

// hasBrokenCall reports whether any call has arguments that are not JSON.
func (s *said) hasBrokenCall() bool {
	return slices.ContainsFunc(s.calls, func(c *call) bool { return c.arguments != "" && !gjson.Valid(c.arguments) })
}

func (s *said) sameCalls(other *said) bool {
	compact := func(c *call) string { return cmp.Or(gjson.Get(c.arguments, "@ugly").Raw, "{}") }
	return slices.EqualFunc(s.calls, other.calls, func(a, b *call) bool { return a.name == b.name && compact(a) == compact(b) })
}
