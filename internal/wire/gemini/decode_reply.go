package gemini

import (
	"bytes"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// DecodeReply implements ir.Dialect. A whole reply has the shape of a chunk, or is an array of them.
func (Format) DecodeReply(body []byte) (ir.Reply, error) {
	var d streamDecoder
	var reply ir.Reply
	events, err := d.Decode(nil, body)
	for _, e := range events {
		switch e.Type {
		case ir.Start:
			reply.Head = e.Head
		case ir.Begin:
			reply.Parts = append(reply.Parts, ir.Part{Kind: e.Kind, ID: e.ID, Name: e.Name})
		case ir.Delta:
			part := &reply.Parts[len(reply.Parts)-1]
			if part.Kind == ir.Call {
				part.Arguments = e.Text.Plain()
			} else {
				part.Text = append(part.Text, e.Text...)
			}
		case ir.Finished:
			reply.Finish = e.Finish
		}
	}
	return reply, err
}

// NewDecoder implements ir.Dialect.
func (Format) NewDecoder() ir.Decoder { return &streamDecoder{} }

// streamDecoder implements ir.Decoder. Gemini marks no bounds between parts, so a run of text of one kind is
// taken for a part. A call always comes whole.
type streamDecoder struct {
	started bool
	called  bool
	inText  bool
	kind    ir.Kind // of the text that is open

	events []ir.Event // of the data that is being read
}

func (d *streamDecoder) Decode(events []ir.Event, data []byte) ([]ir.Event, error) {
	if string(data) == "[DONE]" {
		return events, nil
	}
	d.events = events
	// The head is at the end of a chunk, but its event comes first.
	isFirst := !d.started
	if isFirst {
		d.started = true
		d.emit(ir.Event{Type: ir.Start})
	}

	var id, model ir.Text
	s := format.ScanPayload(data)
	for range s.OneOrMany() {
		for key := range s.Members() {
			switch string(key) {
			case "responseId":
				id = s.Str()
			case "modelVersion":
				model = s.Str()
			case "candidates":
				d.readCandidates(&s)
			case "promptFeedback":
				d.readFeedback(&s)
			}
		}
	}
	if isFirst {
		d.events[len(events)].Head = ir.Head{ID: id.String(), Model: model.String()}
	}
	return d.events, s.End()
}

func (d *streamDecoder) emit(e ir.Event) { d.events = append(d.events, e) }

// expect stops s unless it stands on null, or on a value that begins with first.
func expect(s *jsonscan.Scanner, first byte, mistake string) {
	if c := s.Peek(); c != first && c != 'n' {
		s.Fail(mistake)
	}
}

func (d *streamDecoder) readFeedback(s *jsonscan.Scanner) {
	for key := range s.Members() {
		if string(key) == "blockReason" && isSpecified(s.Str()) {
			d.finish(ir.Blocked)
		}
	}
}

// readCandidates reads the first, since a translated request asks for no more.
func (d *streamDecoder) readCandidates(s *jsonscan.Scanner) {
	expect(s, '[', "its candidates are not an array")
	for i := range s.Elements() {
		if i == 0 {
			d.readCandidate(s)
		}
	}
}

func (d *streamDecoder) readCandidate(s *jsonscan.Scanner) {
	var reason []byte
	for key := range s.Members() {
		switch string(key) {
		case "content":
			d.readContent(s)
		case "finishReason":
			reason = s.Str()
		}
	}
	if !isSpecified(reason) {
		return
	}
	switch string(bytes.ToUpper(reason)) {
	case "MALFORMED_FUNCTION_CALL", "MALFORMED_RESPONSE":
		s.Fail("the model made an unusable call or answer, as its finish reason says")
	case "UNEXPECTED_TOOL_CALL":
		// A call of a tool that was not offered is the caller's to answer, as in the other formats.
		if !d.called {
			s.Fail("the model made an unexpected call, which the provider has left out")
		}
		d.finish(ir.Done)
	case "MAX_TOKENS", "LENGTH", "CONTINUATION", "TOO_MANY_TOOL_CALLS":
		d.finish(ir.Capped)
	case "SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "MODEL_ARMOR", "ESCALATION",
		"IMAGE_SAFETY", "IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION", "CONTENT_FILTER":
		d.finish(ir.Blocked)
	default:
		d.finish(ir.Done)
	}
}

func (d *streamDecoder) readContent(s *jsonscan.Scanner) {
	expect(s, '{', "a candidate's content is not an object")
	for key := range s.Members() {
		if string(key) != "parts" {
			continue
		}
		expect(s, '[', "its parts are not an array")
		for range s.Elements() {
			d.readPart(s)
		}
	}
}

func (d *streamDecoder) readPart(s *jsonscan.Scanner) {
	var text ir.Text
	kind := ir.Words
	expect(s, '{', "a part is not an object")
	for key := range s.Members() {
		if s.Peek() == 'n' {
			continue
		}
		switch string(key) {
		case "text":
			expect(s, '"', "a part's text is not a string")
			text = ir.ReadText(s)
		case "thought":
			if s.Peek() == 't' {
				kind = ir.Thinking
			}
		case "functionCall":
			d.readCall(s)
		case "inlineData", "fileData":
			s.Fail("it holds media, which the caller's format has no place for")
		}
	}
	if len(text) == 0 {
		return
	}
	if !d.inText || d.kind != kind {
		d.endText()
		d.emit(ir.Event{Type: ir.Begin, Kind: kind})
		d.inText = true
		d.kind = kind
	}
	d.emit(ir.Event{Type: ir.Delta, Text: text})
}

func (d *streamDecoder) readCall(s *jsonscan.Scanner) {
	begin := ir.Event{Type: ir.Begin, Kind: ir.Call}
	var arguments ir.Text
	for key := range s.Members() {
		switch string(key) {
		case "id":
			begin.ID = ir.ReadText(s).String()
		case "name":
			begin.Name = ir.ReadText(s).String()
		case "args":
			if s.Peek() != 'n' {
				arguments = readArguments(s)
			}
		}
	}
	d.endText()
	d.called = true
	d.emit(begin)
	if len(arguments) > 0 {
		d.emit(ir.Event{Type: ir.Delta, Text: arguments})
	}
	d.emit(ir.Event{Type: ir.End})
}

func readArguments(s *jsonscan.Scanner) ir.Text {
	const mistake = "a call's arguments are not a JSON object"
	expect(s, '{', mistake)
	arguments := asText(s.Skip())
	if len(arguments) == 0 {
		s.Fail(mistake)
	}
	return arguments
}

func (d *streamDecoder) endText() {
	if d.inText {
		d.emit(ir.Event{Type: ir.End})
		d.inText = false
	}
}

func (d *streamDecoder) finish(why ir.Finish) {
	d.endText()
	d.emit(ir.Event{Type: ir.Finished, Finish: why})
}
