package chat

import (
	"bytes"
	"errors"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

const doneMarker = "[DONE]"

var (
	errLateArguments = errors.New("a tool call goes on after its end")
	errRenamed       = errors.New("a tool call changes its name")
	errHeldTooMuch   = errors.New("its tool calls are too long to translate")
)

// decoder turns chunks into parts that do not overlap. Chat marks neither the start nor the end of a part,
// and may interleave calls. So parts queue in the order in which they began. The first is passed on as it
// comes, and gives way to the next at once if it is text, or when its arguments are whole if it is a call.
type decoder struct {
	chunk   parsedChoice // reused for each
	started bool

	queue []*streamPart
	held  int // bytes that have been copied into parts

	// These find the call that a piece belongs to.
	byIndex map[int]*streamPart
	byID    map[string]*streamPart
	latest  *streamPart
}

// streamPart is a part of a streamed answer.
type streamPart struct {
	kind     ir.Kind
	id, name string

	text         ir.Text // all of a call's arguments, or the text that has had to wait
	sent         int     // how much of text has been passed on
	begun, ended bool
	brackets     brackets
}

// NewDecoder implements ir.Dialect.
func (Format) NewDecoder() ir.Decoder {
	return &decoder{byIndex: map[int]*streamPart{}, byID: map[string]*streamPart{}}
}

// Decode implements ir.Decoder.
func (d *decoder) Decode(events []ir.Event, data []byte) ([]ir.Event, error) {
	if bytes.HasPrefix(data, []byte(doneMarker)) {
		return d.flush(events), nil
	}
	chunk := &d.chunk
	if err := d.read(data); err != nil || !chunk.hasChoice {
		return events, err
	}
	if !d.started {
		d.started = true
		events = append(events, ir.Event{Type: ir.Start, Head: chunk.head()})
	}
	for _, p := range chunk.pieces {
		events = d.addText(events, p)
	}
	for i := range chunk.calls {
		if err := d.addToCall(&chunk.calls[i]); err != nil {
			return events, err
		}
		events = d.advance(events)
	}
	if d.held > ir.MaxHeld {
		return events, errHeldTooMuch
	}
	// Some servers write the word "null" while a choice goes on.
	if len(chunk.reason) > 0 && string(chunk.reason) != "null" {
		events = append(d.flush(events), ir.Event{Type: ir.Finished, Finish: finishOf(chunk.reason)})
	}
	return events, nil
}

// read reads a chunk. A server that cannot stream may send a whole reply as its only one.
func (d *decoder) read(data []byte) error {
	err := d.chunk.read(data, "delta")
	if err == nil && !d.started && !d.chunk.hasContent {
		return d.chunk.read(data, "message")
	}
	return err
}

func (d *decoder) addText(events []ir.Event, p piece) []ir.Event {
	waiting := len(d.queue)
	continues := waiting > 0 && d.queue[waiting-1].kind == p.kind
	if !continues {
		d.queue = append(d.queue, &streamPart{kind: p.kind})
		events = d.advance(events)
	}
	if len(d.queue) == 1 {
		return append(events, ir.Event{Type: ir.Delta, Text: p.text})
	}
	d.hold(d.queue[len(d.queue)-1], p.text)
	return events
}

func (d *decoder) hold(part *streamPart, text ir.Text) {
	const partSize = 128 // Any piece that is held may have begun a part.
	if len(part.text) == 0 {
		d.held += partSize
	}
	d.held += len(text)
	part.text = append(part.text, text...)
}

func (d *decoder) addToCall(p *callPiece) error {
	call := d.callOf(p)
	switch {
	case call == nil, call.isOtherThan(p):
		call = &streamPart{kind: ir.Call}
		d.queue = append(d.queue, call)
	case call.isRenamedBy(p):
		return errRenamed
	case call.isRepeatedBy(p), call.ended && p.arguments.Blank():
		return nil
	case call.ended:
		return errLateArguments
	}
	if call.id == "" && len(p.id) > 0 {
		call.id = p.id.String()
		d.byID[call.id] = call
		d.held += len(p.id)
	}
	if call.name == "" {
		call.name = p.name.String()
		d.held += len(p.name)
	}
	d.byIndex[p.index] = call
	d.latest = call
	d.hold(call, p.arguments)
	return nil
}

// callOf returns the call that a piece seems to belong to, or nil.
func (d *decoder) callOf(p *callPiece) *streamPart {
	if p.index != jsonscan.Absent {
		return d.byIndex[p.index]
	}
	if call := d.byID[string(p.id.Plain())]; call != nil {
		return call
	}
	return d.latest
}

// isOtherThan reports whether a piece begins a new call, though it seems to belong to this one. Some servers
// give all calls one index, or none. Others repeat the name in each piece, or give each piece a new id.
func (c *streamPart) isOtherThan(p *callPiece) bool {
	if len(p.name) == 0 || c.name == "" {
		return false
	}
	if len(p.id) > 0 && c.id != "" && c.id != string(p.id.Plain()) {
		return true
	}
	if c.isRenamedBy(p) {
		return p.index == jsonscan.Absent || c.isWhole()
	}
	return c.isWhole() && !p.arguments.Blank() && !c.isRepeatedBy(p)
}

func (c *streamPart) isRenamedBy(p *callPiece) bool {
	return len(p.name) > 0 && c.name != "" && c.name != string(p.name.Plain())
}

// isRepeatedBy reports whether a piece is the whole of this call again, as some servers send at the end.
func (c *streamPart) isRepeatedBy(p *callPiece) bool {
	return len(p.id) > 0 && bytes.Equal(c.text, p.arguments) && c.isWhole()
}

// isWhole reports whether the part could end here.
func (c *streamPart) isWhole() bool { return c.kind != ir.Call || c.brackets.closedIn(c.text) }

// advance passes on all that need not wait.
func (d *decoder) advance(events []ir.Event) []ir.Event {
	for len(d.queue) > 0 {
		first := d.queue[0]
		if first.kind == ir.Call && first.name == "" {
			break
		}
		events = first.appendNews(events)
		if len(d.queue) == 1 || !first.isWhole() {
			break
		}
		events = d.endFirst(events)
	}
	return events
}

// flush passes on every part, and ends it.
func (d *decoder) flush(events []ir.Event) []ir.Event {
	for len(d.queue) > 0 {
		events = d.endFirst(d.queue[0].appendNews(events))
	}
	return events
}

func (d *decoder) endFirst(events []ir.Event) []ir.Event {
	d.queue[0].ended = true
	d.queue = d.queue[1:]
	return append(events, ir.Event{Type: ir.End})
}

// appendNews appends the events for what has not been passed on of a part.
func (c *streamPart) appendNews(events []ir.Event) []ir.Event {
	if !c.begun {
		c.begun = true
		events = append(events, ir.Event{Type: ir.Begin, Kind: c.kind, ID: c.id, Name: c.name})
	}
	if c.sent < len(c.text) {
		events = append(events, ir.Event{Type: ir.Delta, Text: c.text[c.sent:]})
		c.sent = len(c.text)
	}
	return events
}
