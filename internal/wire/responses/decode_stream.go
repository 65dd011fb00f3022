package responses

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// maxItems bounds the items of one streamed answer.
const maxItems = 1 << 14

var (
	errEvent   = errors.New("an event is not valid JSON")
	errDelta   = errors.New("a delta is not a string")
	errTooLong = errors.New("it is too long to translate")
)

// streamDecoder reads a streamed reply.
//
// OpenAI says everything four times: in deltas, at the end of a part, at the end of an item, and in the final
// response. Other servers leave out any of those, so an item's text is taken from the first that comes.
type streamDecoder struct {
	sequencer
	byIndex map[int]*streamedItem
	// byKind lists the items in the order in which they began. The final response is matched against that,
	// since some servers leave items out of it and give the rest new ids.
	byKind map[ir.Kind][]*streamedItem
	items  int
}

// streamedItem is what is known of one item of output.
type streamedItem struct {
	kind         ir.Kind // Words, Thinking or Call
	callID, name string

	hasDeltas, hasText bool
	over               bool
	held               []ir.Part // what it has said while it had to wait
}

// streamEvent is the members of an event that matter.
type streamEvent struct {
	eventType      []byte
	index          int
	delta          ir.Text
	whole          ir.Raw // the text of a part that is done
	item, response ir.Raw
}

// NewDecoder implements ir.Dialect.
func (Format) NewDecoder() ir.Decoder {
	return &streamDecoder{byIndex: map[int]*streamedItem{}, byKind: map[ir.Kind][]*streamedItem{}}
}

// Decode implements ir.Decoder.
func (d *streamDecoder) Decode(events []ir.Event, data []byte) ([]ir.Event, error) {
	if string(data) == "[DONE]" {
		return events, nil
	}
	var e streamEvent
	if err := e.read(data); err != nil {
		return events, err
	}
	d.events = events
	err := d.decode(&e)
	if d.items > maxItems || d.heldBytes > ir.MaxHeld {
		err = errTooLong
	}
	return d.events, err
}

func (e *streamEvent) read(data []byte) error {
	// The scanner does not look inside strings, and a line break there would end an event of the caller's.
	if bytes.IndexByte(data, '\n') >= 0 && !json.Valid(data) {
		return errEvent
	}
	s := jsonscan.New(data, jsonscan.MaxDepth)
	for key := range s.Members() {
		switch string(key) {
		case "type":
			e.eventType = s.Str()
		case "output_index":
			e.index = s.Count(maxItems)
		case "delta":
			e.delta = s.Str()
		case "text", "refusal", "arguments":
			e.whole = bytes.TrimSpace(s.Skip())
		case "item":
			e.item = s.Skip()
		case "response":
			e.response = s.Skip()
		}
	}
	if s.End() != nil {
		return errEvent
	}
	return nil
}

func (d *streamDecoder) decode(e *streamEvent) error {
	switch string(e.eventType) {
	case "response.output_text.delta":
		return d.readDelta(e, ir.Words)
	case "response.refusal.delta":
		return d.readDelta(e, ir.Refusal)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta":
		return d.readDelta(e, ir.Thinking)
	case "response.function_call_arguments.delta":
		return d.readDelta(e, ir.Call)
	case "response.output_text.done":
		d.readPartEnd(e, ir.Words)
	case "response.refusal.done":
		d.readPartEnd(e, ir.Refusal)
	case "response.reasoning_summary_text.done", "response.reasoning_text.done":
		d.readPartEnd(e, ir.Thinking)
	case "response.function_call_arguments.done":
		d.readPartEnd(e, ir.Call)
	case "response.created":
		d.emit(ir.Event{Type: ir.Start, Head: headOf(objectOf(e.response))})
	case "response.output_item.added":
		d.readItemStart(e.index, objectOf(e.item))
	case "response.output_item.done":
		return d.readItemEnd(e.index, objectOf(e.item))
	case "response.completed", "response.incomplete":
		return d.readResponse(e)
	case "keepalive", "ping", "response.in_progress":
		d.emit(ir.Event{Type: ir.KeepAlive})
	}
	return nil
}

func (d *streamDecoder) readDelta(e *streamEvent, kind ir.Kind) error {
	if e.delta == nil {
		return errDelta
	}
	if item := d.itemOfPart(e.index, kind); item != nil && len(e.delta) > 0 {
		item.hasDeltas = true
		d.say(item, kind, e.delta)
	}
	return nil
}

func (d *streamDecoder) readPartEnd(e *streamEvent, kind ir.Kind) {
	if last := d.byIndex[e.index]; last != nil && last.over {
		return
	}
	item := d.itemOfPart(e.index, kind)
	if item == nil {
		return
	}
	if text := textOf(e.whole); !item.hasDeltas && len(text) > 0 {
		d.say(item, kind, text)
	}
	if kind != ir.Call && d.open == item {
		d.endPart()
	}
}

// itemOfPart returns the item that has a part of that kind. It is nil for a call whose name is not known yet,
// which is then read from its end.
func (d *streamDecoder) itemOfPart(index int, kind ir.Kind) *streamedItem {
	if kind == ir.Refusal {
		kind = ir.Words
	}
	item := d.current(index, kind)
	switch {
	case kind == ir.Call && (item == nil || item.name == ""):
		return nil
	case item == nil:
		return d.add(index, kind)
	}
	return item
}

// current returns the item at an index, if it is of that kind and goes on. Some servers number all items zero.
func (d *streamDecoder) current(index int, kind ir.Kind) *streamedItem {
	if item := d.byIndex[index]; item != nil && item.kind == kind && !item.over {
		return item
	}
	return nil
}

func (d *streamDecoder) add(index int, kind ir.Kind) *streamedItem {
	item := &streamedItem{kind: kind}
	d.byIndex[index] = item
	d.byKind[kind] = append(d.byKind[kind], item)
	d.items++
	return item
}

// kinds has the types of item that say something to the caller.
var kinds = map[string]ir.Kind{messageItem: ir.Words, reasoningItem: ir.Thinking, functionCallItem: ir.Call}

func (d *streamDecoder) readItemStart(index int, begun object) {
	d.emit(ir.Event{Type: ir.KeepAlive})
	kind, matters := kinds[typeOf(begun)]
	if !matters {
		return
	}
	item := d.add(index, kind)
	d.identify(item, begun)
	if kind == ir.Call && item.name != "" {
		d.say(item, ir.Call, nil)
	}
}

func (d *streamDecoder) identify(item *streamedItem, from object) {
	if item.kind == ir.Call && item.name == "" {
		item.callID = from.word("call_id")
		item.name = from.word("name")
		d.heldBytes += len(item.callID) + len(item.name)
	}
}

func (d *streamDecoder) readItemEnd(index int, whole object) error {
	kind, matters := kinds[typeOf(whole)]
	if !matters {
		_, err := partsOf(whole)
		return err
	}
	item := d.current(index, kind)
	if item == nil {
		item = d.add(index, kind)
	}
	return d.complete(item, whole)
}

// complete ends an item, and says what is in it unless that has been said.
func (d *streamDecoder) complete(item *streamedItem, whole object) error {
	if item.hasText || item.over && item.kind == ir.Call {
		d.end(item)
		return nil
	}
	parts, err := partsOf(whole)
	if err != nil {
		return err
	}
	d.identify(item, whole)
	for _, p := range parts {
		if p.Kind == ir.Call {
			p.Text = ir.Quote(p.Arguments)
		}
		d.say(item, p.Kind, p.Text)
	}
	d.end(item)
	return nil
}

func (d *streamDecoder) readResponse(e *streamEvent) error {
	response := objectOf(e.response)
	d.emit(ir.Event{Type: ir.Start, Head: headOf(response)})
	matched := map[ir.Kind]int{}
	for element := range elementsOf(response.get("output")) {
		whole := objectOf(element)
		kind, matters := kinds[typeOf(whole)]
		if !matters {
			continue
		}
		if d.items > maxItems {
			return errTooLong
		}
		if matched[kind] == len(d.byKind[kind]) {
			d.add(jsonscan.Absent, kind)
		}
		if err := d.complete(d.byKind[kind][matched[kind]], whole); err != nil {
			return err
		}
		matched[kind]++
	}
	for d.open != nil {
		d.end(d.open)
	}

	finish := finishOf(response)
	if finish == ir.Done && string(e.eventType) == "response.incomplete" {
		finish = ir.Capped
	}
	d.emit(ir.Event{Type: ir.Finished, Finish: finish})
	return nil
}
