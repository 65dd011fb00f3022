package translate

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
)

// Stream translates the events of one message into chat chunks. It is not safe for concurrent use.
//
// Each event is translated as it comes, and nothing is held back. However the events are ordered, at
// most one chunk has a finish reason, and that chunk comes before [DONE].
type Stream struct {
	template  completion // the fields that every chunk repeats
	withUsage bool
	finished  bool // the finish reason has been sent

	numCalls int        // the tool calls begun so far
	open     []openCall // those whose blocks have not stopped, oldest first
}

// openCall is a tool call whose arguments are still arriving. Anthropic numbers all of a message's
// blocks while chat numbers only its tool calls, so it has an index in each.
type openCall struct {
	blockIndex   int64
	callIndex    int
	hasArguments bool
}

// maxOpenCalls bounds the memory that a faulty stream can take: beyond so many earlier calls that are
// still open, the oldest are forgotten. Anthropic sends one call at a time.
const maxOpenCalls = 1024

// NewStream returns a Stream that ends with a chunk of usage if withUsage is set.
func NewStream(now time.Time, withUsage bool) *Stream {
	return &Stream{
		template:  completion{Object: "chat.completion.chunk", Created: now.Unix()},
		withUsage: withUsage,
	}
}

// Append translates the data of one event, and appends the chunks that result, if any, to b as
// server-sent events. u is the message's usage up to and including that event.
func (s *Stream) Append(b, data []byte, u format.Usage) []byte {
	event := gjson.ParseBytes(data)
	blockIndex := event.Get("index").Int()
	delta := event.Get("delta")
	switch event.Get("type").Str {
	case "message_start":
		s.template.ID = event.Get("message.id").Str
		s.template.Model = event.Get("message.model").Str
		return s.appendChunk(b, chatMessage{Role: "assistant", Content: new("")}, nil)
	case "content_block_start":
		return s.startBlock(b, blockIndex, event.Get("content_block"))
	case "content_block_delta":
		return s.continueBlock(b, blockIndex, delta)
	case "content_block_stop":
		return s.stopBlock(b, blockIndex)
	case "message_delta":
		if stop := delta.Get("stop_reason").Str; stop != "" {
			return s.finish(b, chatMessage{Refusal: refusalIn(delta)}, stop, u)
		}
	case "message_stop":
		// Chat clients expect a finish reason even if no message_delta gave one.
		b = s.finish(b, chatMessage{}, "", u)
		return append(b, "data: [DONE]\n\n"...)
	}
	return b
}

func (s *Stream) startBlock(b []byte, blockIndex int64, start gjson.Result) []byte {
	if start.Get("type").Str != "tool_use" {
		return s.appendText(b, start)
	}
	callIndex := s.numCalls
	s.numCalls++
	excess := max(0, len(s.open)-maxOpenCalls)
	s.open = append(s.open[excess:], openCall{blockIndex: blockIndex, callIndex: callIndex})

	call := callIn(start)
	call.Index = &callIndex
	return s.appendChunk(b, chatMessage{Calls: []toolCall{call}}, nil)
}

func (s *Stream) continueBlock(b []byte, blockIndex int64, delta gjson.Result) []byte {
	i := s.findOpen(blockIndex)
	piece := delta.Get("partial_json").Str
	if i < 0 || piece == "" {
		return s.appendText(b, delta)
	}
	s.open[i].hasArguments = true
	return s.appendArguments(b, s.open[i].callIndex, piece)
}

func (s *Stream) stopBlock(b []byte, blockIndex int64) []byte {
	i := s.findOpen(blockIndex)
	if i < 0 {
		return b
	}
	// Anthropic streams nothing for a call without arguments, but chat clients parse them as JSON.
	if !s.open[i].hasArguments {
		b = s.appendArguments(b, s.open[i].callIndex, noArguments)
	}
	s.open = slices.Delete(s.open, i, i+1)
	return b
}

// findOpen returns the position in s.open of a block's call, or -1 if the block is not an open call.
func (s *Stream) findOpen(blockIndex int64) int {
	return slices.IndexFunc(s.open, func(c openCall) bool { return c.blockIndex == blockIndex })
}

// finish appends the chunk with the finish reason and then the one with the usage, unless it has
// done so before.
func (s *Stream) finish(b []byte, delta chatMessage, stop string, u format.Usage) []byte {
	if s.finished {
		return b
	}
	s.finished = true
	b = s.appendChunk(b, delta, finishReason(stop))
	if !s.withUsage || !u.Reported {
		return b
	}
	chunk := s.template
	chunk.Choices = []choice{} // chat has an empty list here, and nil would be written as null
	chunk.Usage = usageOf(u)
	return appendEvent(b, &chunk)
}

// appendText appends a chunk for the text or thinking in a block or a delta, if it has any.
func (s *Stream) appendText(b []byte, v gjson.Result) []byte {
	if text := v.Get("text").Str; text != "" {
		return s.appendChunk(b, chatMessage{Content: &text}, nil)
	}
	if thinking := v.Get("thinking").Str; thinking != "" {
		return s.appendChunk(b, chatMessage{Reasoning: thinking}, nil)
	}
	return b
}

func (s *Stream) appendArguments(b []byte, callIndex int, piece string) []byte {
	call := toolCall{Index: &callIndex, Function: function{Arguments: piece}}
	return s.appendChunk(b, chatMessage{Calls: []toolCall{call}}, nil)
}

func (s *Stream) appendChunk(b []byte, delta chatMessage, finish *string) []byte {
	chunk := s.template
	chunk.Choices = []choice{{Delta: &delta, Finish: finish}}
	return appendEvent(b, &chunk)
}

func appendEvent(b []byte, chunk *completion) []byte {
	data, _ := json.Marshal(chunk) // strings and numbers always encode
	b = append(b, "data: "...)
	b = append(b, data...)
	return append(b, "\n\n"...)
}
