package messages

import (
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/openai"
)

// payload is a format.Payload that is being read. Whether a refusal is free takes two members to
// tell, and they may come in either order.
type payload struct {
	*format.Payload
	refused       bool
	billedRefusal bool
}

// ReadReply implements format.ReplyReader.
func (Format) ReadReply(body []byte) (p format.Payload, err error) {
	err = read(&p, body)
	return p, err
}

// ReadEvent implements format.ReplyReader. A stream's counts come in parts, so they update earlier.
func (Format) ReadEvent(p *format.Payload, data []byte, earlier format.Usage) error {
	p.Usage = earlier
	return read(p, data)
}

func read(facts *format.Payload, text []byte) error {
	p := payload{Payload: facts}
	s := format.ScanPayload(text)
	// An array is searched for an error, but is never an answer.
	isArray := s.Peek() == '['
	for range s.OneOrMany() {
		p.readObject(&s)
	}
	p.Shaped = p.Shaped && !isArray
	p.FreeRefusal = p.refused && !p.billedRefusal
	return s.End()
}

// IsBareError takes any shape of error, since it is a proxy that would send one outside an event.
func (Format) IsBareError(text []byte) bool { return openai.IsError(text) }

// readObject reads a message, the data of an event, or an object within that which has the same keys.
func (p *payload) readObject(s *jsonscan.Scanner) {
	for key := range s.Members() {
		switch string(key) {
		case "id":
			p.ID = s.Str()
		case "type":
			p.Type = s.Str()
		case "error":
			p.ReadError(s)
		case "usage":
			readUsage(&p.Usage, &p.Billing, s)
		case "stop_reason":
			reason := s.Str()
			if len(reason) > 0 && p.CheckReason(reason) {
				p.Finished.Add(0) // A message is the only choice.
				p.refused = string(reason) == "refusal"
			}
		case "stop_details":
			p.readStopDetails(s)
		case "estimated_tokens":
			// This stands for thinking that is not shown.
			if tokens := s.Count(format.MaxCap); tokens > 0 {
				p.Output.Any = true
				p.Output.Bytes += tokens * format.BytesPerToken
			}
		case "message", "delta":
			eventType := p.Type
			p.readObject(s)
			p.Type = eventType
		case "content_block":
			p.readBlock(s)
		case "input_tokens":
			p.HasCount = s.Count(format.MaxTokens) != jsonscan.Absent
		case "content":
			p.Shaped = p.Shaped || s.Peek() == '['
			p.Output.Read(s)
		case "text", "thinking", "partial_json":
			p.Output.Read(s)
		case "signature", "citation":
			p.Output.ReadOpaque(s)
		}
	}
}

// readBlock reads the start of a content block, whose type and id are not the event's or the answer's.
func (p *payload) readBlock(s *jsonscan.Scanner) {
	eventType := p.Type
	id := p.ID
	p.readObject(s)
	p.ItemType = p.Type
	p.Type = eventType
	p.ID = id
}

func (p *payload) readStopDetails(s *jsonscan.Scanner) {
	for key := range s.Members() {
		if string(key) == "category" {
			p.billedRefusal = isBilled(s.Str())
		}
	}
}

// isBilled reports whether Anthropic charges for a refusal of this category even before any output.
func isBilled(category []byte) bool {
	switch string(category) {
	case "bio", "frontier_llm", "reasoning_extraction":
		return true
	}
	return false
}
