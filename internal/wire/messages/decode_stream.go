package messages

import (
	"errors"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

var errStrayDelta = errors.New("a delta is not of the block that is open")

// event is what matters in the data of an event. Its objects have few keys in common, so it is flat.
type event struct {
	kind, blockType []byte
	index           int

	id, name, model         ir.Text
	text, thinking          ir.Text
	input                   ir.Raw
	partialInput            ir.Text
	stopReason, explanation ir.Text
}

// read reads an object into e, and returns its type.
func (e *event) read(s *jsonscan.Scanner) (kind []byte) {
	for key := range s.Members() {
		switch string(key) {
		case "type":
			kind = s.Str()
		case "index":
			e.index = s.Count(format.MaxCap)
		case "message", "delta", "stop_details":
			e.read(s)
		case "content_block":
			e.blockType = e.read(s)
		case "id":
			e.id = ir.ReadText(s)
		case "name":
			e.name = ir.ReadText(s)
		case "model":
			e.model = ir.ReadText(s)
		case "text":
			e.text = readDelta(s)
		case "thinking":
			e.thinking = readDelta(s)
		case "partial_json":
			e.partialInput = readDelta(s)
		case "input":
			e.input = s.Skip()
		case "stop_reason":
			e.stopReason = ir.ReadText(s)
		case "explanation":
			e.explanation = ir.ReadText(s)
		}
	}
	return kind
}

// readDelta reads a piece of the answer, which must not be lost for having the wrong type.
func readDelta(s *jsonscan.Scanner) ir.Text {
	if s.Peek() != '"' && s.Peek() != 'n' {
		s.Fail("a delta is not a string")
	}
	return ir.ReadText(s)
}

// streamDecoder begins a part of text or thinking with its first words, since many such blocks stay empty.
type streamDecoder struct {
	inPart bool
	kind   ir.Kind // of the part that is open
	index  int     // of the latest block
	hosted bool    // That block is of a type that holds no answer.
	// input is what the open call began with. It stands unless deltas follow.
	input ir.Text
}

// NewDecoder implements ir.Dialect.
func (Format) NewDecoder() ir.Decoder { return &streamDecoder{} }

func (d *streamDecoder) Decode(events []ir.Event, data []byte) ([]ir.Event, error) {
	if string(data) == "[DONE]" {
		return d.end(events), nil
	}
	var e event
	s := format.ScanPayload(data)
	e.kind = e.read(&s)
	if err := s.End(); err != nil {
		return events, err
	}

	before := len(events)
	switch string(e.kind) {
	case "message_start":
		events = append(events, ir.Event{Type: ir.Start, Head: ir.Head{ID: e.id.String(), Model: e.model.String()}})
	case "content_block_start":
		events = d.startBlock(d.end(events), &e)
	case "content_block_delta":
		return d.delta(events, &e)
	case "content_block_stop", "message_stop":
		return d.end(events), nil
	case "message_delta":
		events = d.end(d.say(events, ir.Refusal, e.explanation))
		if len(e.stopReason) > 0 {
			events = append(events, ir.Event{Type: ir.Finished, Finish: finishOf(string(e.stopReason))})
		}
	}
	if len(events) == before {
		events = append(events, ir.Event{Type: ir.KeepAlive})
	}
	return events, nil
}

func (d *streamDecoder) startBlock(events []ir.Event, e *event) []ir.Event {
	d.index = e.index
	d.hosted = false
	switch string(e.blockType) {
	case "text":
		return d.say(events, ir.Words, e.text)
	case "thinking":
		return d.say(events, ir.Thinking, e.thinking)
	case "tool_use":
		d.inPart = true
		d.kind = ir.Call
		if string(e.input) != "null" {
			d.input = ir.Quote(e.input)
		}
		return append(events, ir.Event{Type: ir.Begin, Kind: ir.Call, ID: e.id.String(), Name: e.name.String()})
	}
	d.hosted = true
	return events
}

func (d *streamDecoder) delta(events []ir.Event, e *event) ([]ir.Event, error) {
	inCall := d.inPart && d.kind == ir.Call
	switch {
	case len(e.text) > 0:
		return d.say(events, ir.Words, e.text), nil
	case len(e.thinking) > 0:
		return d.say(events, ir.Thinking, e.thinking), nil
	case len(e.partialInput) == 0, d.hosted && e.index == d.index:
		return append(events, ir.Event{Type: ir.KeepAlive}), nil
	case !inCall, e.index != d.index:
		return events, errStrayDelta
	}
	d.input = nil
	return append(events, ir.Event{Type: ir.Delta, Text: e.partialInput}), nil
}

// say appends text to a part of that kind, which it begins if need be.
func (d *streamDecoder) say(events []ir.Event, kind ir.Kind, text ir.Text) []ir.Event {
	if len(text) == 0 {
		return events
	}
	if !d.inPart || d.kind != kind {
		events = append(d.end(events), ir.Event{Type: ir.Begin, Kind: kind})
		d.inPart = true
		d.kind = kind
	}
	return append(events, ir.Event{Type: ir.Delta, Text: text})
}

// end ends the part that is open, if one is.
func (d *streamDecoder) end(events []ir.Event) []ir.Event {
	if !d.inPart {
		return events
	}
	if len(d.input) > 0 {
		events = append(events, ir.Event{Type: ir.Delta, Text: d.input})
	}
	d.inPart = false
	d.input = nil
	return append(events, ir.Event{Type: ir.End})
}
