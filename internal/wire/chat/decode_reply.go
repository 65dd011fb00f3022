package chat

import (
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

var errNoChoice = errors.New("it has no choice")

// parsedChoice is what a whole reply or one chunk says of its first choice. It refers to that text's memory.
type parsedChoice struct {
	id, model  ir.Text
	hasChoice  bool
	hasContent bool   // The choice has the member that was asked for.
	reason     []byte // the finish reason

	pieces []piece // in the order of the answer
	calls  []callPiece
}

// piece is some words, thinking or refusal.
type piece struct {
	kind ir.Kind
	text ir.Text
}

// callPiece is a call, or in a stream any part of one.
type callPiece struct {
	index               int // or jsonscan.Absent
	id, name, arguments ir.Text
}

// DecodeReply implements ir.Dialect.
func (Format) DecodeReply(body []byte) (ir.Reply, error) {
	var c parsedChoice
	if err := c.read(body, "message"); err != nil {
		return ir.Reply{}, err
	}
	if !c.hasChoice {
		return ir.Reply{}, errNoChoice
	}
	reply := ir.Reply{Head: c.head(), Finish: finishOf(c.reason)}
	for _, p := range c.pieces {
		reply.Parts = append(reply.Parts, ir.Part{Kind: p.kind, Text: p.text})
	}
	for _, call := range c.calls {
		part := ir.Part{Kind: ir.Call, ID: call.id.String(), Name: call.name.String(), Arguments: call.arguments.Plain()}
		reply.Parts = append(reply.Parts, part)
	}
	return reply, nil
}

func (c *parsedChoice) head() ir.Head { return ir.Head{ID: c.id.String(), Model: c.model.String()} }

// finishOf also knows the words of other APIs, which proxies pass on.
func finishOf(reason []byte) ir.Finish {
	switch strings.ToLower(string(reason)) {
	case "length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded":
		return ir.Capped
	case "content_filter", "content_filtered", "refusal", "sensitive", "guardrail_intervened", "safety",
		"recitation", "blocklist", "prohibited_content", "spii":
		return ir.Blocked
	}
	return ir.Done
}

// read replaces c with what text says, taking the choice's content from the member of that name.
func (c *parsedChoice) read(text []byte, member string) error {
	*c = parsedChoice{pieces: c.pieces[:0], calls: c.calls[:0]}
	s := format.ScanPayload(text)
	for key := range s.Members() {
		switch string(key) {
		case "id":
			c.id = s.Str()
		case "model":
			c.model = s.Str()
		case "choices":
			for i := range s.Elements() {
				if i == 0 {
					c.readChoice(&s, member)
				}
			}
		}
	}
	return s.End()
}

func (c *parsedChoice) readChoice(s *jsonscan.Scanner, member string) {
	c.hasChoice = true
	for key := range s.Members() {
		switch string(key) {
		case member:
			c.hasContent = true
			c.readMessage(s)
		case "finish_reason":
			c.reason = s.Str()
		}
	}
}

func (c *parsedChoice) readMessage(s *jsonscan.Scanner) {
	var thinking ir.Text
	for key := range s.Members() {
		switch string(key) {
		case "content":
			for range s.OneOrMany() {
				c.readContent(s)
			}
		case "refusal":
			c.add(ir.Refusal, ir.ReadText(s))
		case "reasoning_content", "reasoning":
			// Some servers give the same text under both names.
			if len(thinking) == 0 {
				thinking = ir.ReadText(s)
			}
		case "tool_calls":
			for range s.OneOrMany() {
				c.readCall(s)
			}
		}
	}
	if len(thinking) > 0 {
		// Thinking comes before the answer, wherever its member stands.
		c.pieces = slices.Insert(c.pieces, 0, piece{kind: ir.Thinking, text: thinking})
	}
}

// readContent reads a string or a part.
func (c *parsedChoice) readContent(s *jsonscan.Scanner) {
	switch s.Peek() {
	case '"':
		c.add(ir.Words, ir.ReadText(s))
	case '{':
		c.readPart(s)
	case 'n':
	default:
		s.Fail("its content is neither text nor parts")
	}
}

func (c *parsedChoice) readPart(s *jsonscan.Scanner) {
	kind := ir.Words
	var text ir.Text
	for key := range s.Members() {
		switch string(key) {
		case "type":
			name := s.Str()
			if string(name) == "thinking" || string(name) == "reasoning" {
				kind = ir.Thinking
			}
		case "text":
			text = ir.ReadText(s)
		case "refusal":
			c.add(ir.Refusal, ir.ReadText(s))
		case "thinking":
			c.readThinking(s)
		}
	}
	c.add(kind, text)
}

// readThinking reads a string or, as Mistral has it, a list of parts.
func (c *parsedChoice) readThinking(s *jsonscan.Scanner) {
	for range s.OneOrMany() {
		if s.Peek() == '"' {
			c.add(ir.Thinking, ir.ReadText(s))
			continue
		}
		for key := range s.Members() {
			if string(key) == "text" {
				c.add(ir.Thinking, ir.ReadText(s))
			}
		}
	}
}

func (c *parsedChoice) add(kind ir.Kind, text ir.Text) {
	if len(text) > 0 {
		c.pieces = append(c.pieces, piece{kind: kind, text: text})
	}
}

func (c *parsedChoice) readCall(s *jsonscan.Scanner) {
	call := callPiece{index: jsonscan.Absent}
	for key := range s.Members() {
		switch string(key) {
		case "index":
			call.index = s.Count(math.MaxInt32)
		case "id":
			call.id = s.Str()
		case "function":
			call.readFunction(s)
		}
	}
	if len(call.id)+len(call.name)+len(call.arguments) > 0 {
		c.calls = append(c.calls, call)
	}
}

func (p *callPiece) readFunction(s *jsonscan.Scanner) {
	for key := range s.Members() {
		switch {
		case string(key) == "name":
			p.name = s.Str()
		case string(key) != "arguments", s.Peek() == 'n':
		case s.Peek() == '"':
			p.arguments = ir.ReadText(s)
		default:
			// Some servers give the object itself, and not its JSON as a string.
			p.arguments = ir.Quote(s.Skip())
		}
	}
}
