package openai

import (
	"net/http"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// deepSeekBusy is the finish reason by which DeepSeek reports an error.
const deepSeekBusy = "insufficient_system_resource"

// ReadReply implements format.ReplyReader. The keys of OpenAI's formats do not clash, so one reader
// serves them all.
func (Shared) ReadReply(body []byte) (p format.Payload, err error) {
	err = read(&p, body)
	return p, err
}

// ReadEvent implements format.ReplyReader. Each report of usage stands alone.
func (Shared) ReadEvent(p *format.Payload, data []byte, _ format.Usage) error { return read(p, data) }

// IsBareError implements format.ReplyReader.
func (Shared) IsBareError(text []byte) bool { return IsError(text) }

// IsError reports whether text is valid JSON that holds an error, in any shape that OpenAI's API or a
// server compatible with it uses. The errors of Anthropic and Gemini have one of those shapes too.
func IsError(text []byte) bool {
	var p format.Payload
	return read(&p, text) == nil && p.Problem != nil
}

func read(p *format.Payload, text []byte) error {
	s := format.ScanPayload(text)
	// Gemini's compatible endpoint wraps its errors in an array, but an array is never an answer.
	isArray := s.Peek() == '['
	for range s.OneOrMany() {
		readObject(p, &s)
	}
	p.Shaped = p.Shaped && !isArray
	p.HasVectors = p.HasVectors && !isArray
	return s.End()
}

func readObject(p *format.Payload, s *jsonscan.Scanner) {
	start := s.Offset()
	isError := false // The object is itself the error, and does not hold one.
	cachedAside := 0
	for key := range s.Members() {
		switch string(key) {
		case "id":
			p.ID = s.Str()
		case "object":
			if string(s.Str()) == "error" { // Mistral, older vLLM
				isError = true
			}
		case "type":
			p.Type = s.Str()
			if string(p.Type) == "error" { // Responses, as documented
				isError = true
			}
		case "status":
			p.Status = s.Str()
			p.Failed = p.Failed || string(p.Status) == "failed"
		case "incomplete_details":
			readIncompleteDetails(p, s)
		case "error":
			p.ReadError(s)
		case "usage":
			p.Billing.Update(readUsage(&p.Usage, s))
		case "service_tier":
			p.Billing.ReadTier(s)
		case "timings", "usage_breakdown":
			cachedAside = readCachedAside(s)
		case "choices":
			for i := range s.Elements() {
				readChoice(p, s, i)
			}
		case "output":
			p.Shaped = p.Shaped || s.Peek() == '['
			p.Output.Read(s)
		case "delta":
			p.Output.Read(s)
		case "item":
			readItem(p, s)
		case "response":
			// An event of a Responses stream holds the whole response, but keeps its own type.
			eventType := p.Type
			readObject(p, s)
			p.Type = eventType
		case "x_groq":
			// Groq puts usage or an error here, beside an id that is not the answer's.
			id := p.ID
			readObject(p, s)
			p.ID = id
		case "data":
			skipEmbeddings(p, s)
		}
	}
	addCachedAside(&p.Usage, cachedAside)
	if isError && p.Problem == nil {
		p.Problem = s.Since(start)
	}
}

// readChoice takes the choice's place in its array for its index, unless it states one.
func readChoice(p *format.Payload, s *jsonscan.Scanner, index int) {
	p.Choices++
	finished := false
	textBefore := p.Output.Bytes
	for key := range s.Members() {
		switch string(key) {
		case "index":
			index = max(s.Count(format.MaxChoices), 0)
		case "message":
			p.Shaped = p.Shaped || s.Peek() == '{'
			readMessage(p, s)
		case "delta":
			readMessage(p, s)
		case "usage": // Moonshot
			p.Billing.Update(readUsage(&p.Usage, s))
		case "error":
			p.ReadError(s)
		case "finish_reason":
			finished = readFinishReason(p, s)
		}
	}
	p.NoteChoice(index, finished, p.Output.Bytes > textBefore)
}

// readFinishReason reports whether a choice has come to a sound end.
func readFinishReason(p *format.Payload, s *jsonscan.Scanner) bool {
	reason := s.Str()
	switch string(reason) {
	case "", "null": // Some servers write the word while a choice goes on.
	case "error": // OpenRouter, Mistral
		p.Failed = true
	case deepSeekBusy:
		p.Problem = fault.CommonError(http.StatusServiceUnavailable, deepSeekBusy,
			"The provider ran short of resources and left the answer unfinished.")
	case "content_filter":
		p.Shaped = true // A filter may withhold the whole message.
		return true
	default:
		return p.CheckReason(reason)
	}
	return false
}

// readIncompleteDetails checks the reason for which a response stopped early.
func readIncompleteDetails(p *format.Payload, s *jsonscan.Scanner) {
	for key := range s.Members() {
		if string(key) != "reason" {
			continue
		}
		reason := s.Str()
		if len(reason) > 0 {
			p.CheckReason(reason)
		}
	}
}

func readMessage(p *format.Payload, s *jsonscan.Scanner) {
	for key := range s.Members() {
		switch string(key) {
		case "content", "refusal", "reasoning", "reasoning_content", "tool_calls", "function_call", "audio":
			p.Output.Read(s)
		case "reasoning_details", "images", "annotations", "executed_tools":
			// These repeat other members, or are not the model's text.
			p.Output.ReadOpaque(s)
		}
	}
}

// readItem reads the output item that an event of a Responses stream is about.
func readItem(p *format.Payload, s *jsonscan.Scanner) {
	for key := range s.Members() {
		if string(key) == "type" {
			p.ItemType = s.Str()
		}
	}
}

// skipEmbeddings jumps over vectors as the scanner does over strings: they can be megabytes of numbers.
func skipEmbeddings(p *format.Payload, s *jsonscan.Scanner) {
	for range s.Elements() {
		for key := range s.Members() {
			if string(key) == "embedding" {
				p.HasVectors = p.HasVectors || s.Peek() != 'n'
				s.SkipVector()
			}
		}
	}
}
