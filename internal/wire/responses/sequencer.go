package responses

import "github.com/weir/weir/internal/wire/ir"

// sequencer puts the parts of items one after another, though a server may interleave them. Text can be broken
// off and taken up again, but a call cannot. So while a call is open, what other items say is held back.
type sequencer struct {
	events []ir.Event

	open     *streamedItem // whose part is open, or nil
	openKind ir.Kind

	waiting   []*streamedItem // those that hold something, oldest first
	heldBytes int             // all that was ever held
}

func (s *sequencer) emit(e ir.Event) { s.events = append(s.events, e) }

// say passes on some of an item's text, now or once its turn has come.
func (s *sequencer) say(item *streamedItem, kind ir.Kind, text ir.Text) {
	item.hasText = item.hasText || len(text) > 0
	switch {
	case s.open == item && s.openKind == kind:
	case s.inCall():
		s.hold(item, kind, text)
		return
	default:
		s.endPart()
		s.open = item
		s.openKind = kind
		s.emit(ir.Event{Type: ir.Begin, Kind: kind, ID: item.callID, Name: item.name})
	}
	if len(text) > 0 {
		s.emit(ir.Event{Type: ir.Delta, Text: text})
	}
}

func (s *sequencer) inCall() bool { return s.open != nil && s.openKind == ir.Call }

func (s *sequencer) hold(item *streamedItem, kind ir.Kind, text ir.Text) {
	const partSize = 256
	if len(item.held) == 0 {
		s.waiting = append(s.waiting, item)
	}
	if len(item.held) == 0 || item.held[len(item.held)-1].Kind != kind {
		item.held = append(item.held, ir.Part{Kind: kind})
		s.heldBytes += partSize
	}
	last := &item.held[len(item.held)-1]
	last.Text = append(last.Text, text...)
	s.heldBytes += len(text)
}

func (s *sequencer) endPart() {
	if s.open != nil {
		s.emit(ir.Event{Type: ir.End})
		s.open = nil
	}
}

// end notes that an item is over, and lets those that have waited for it speak.
func (s *sequencer) end(item *streamedItem) {
	item.over = true
	if s.open == item {
		s.endPart()
	}
	for len(s.waiting) > 0 && !s.inCall() {
		next := s.waiting[0]
		s.waiting = s.waiting[1:]
		for _, p := range next.held {
			s.say(next, p.Kind, p.Text)
		}
		next.held = nil
		if next.over {
			s.endPart()
		}
	}
}
