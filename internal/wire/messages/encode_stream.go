package messages

import (
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

const ping = "event: ping\ndata: {\"type\":\"ping\"}\n\n"

// streamEncoder streams the blocks that replier would write. So a text block begins with the first text that
// is not blank, and lasts until a call or the end of the answer.
type streamEncoder struct {
	replier
	index   int     // of the block that is open, or else of the next
	inText  bool    // A text block is open.
	blank   ir.Text // what has come of a text block that has not begun; the relay bounds it
	refused bool
	written int // bytes of output
}

func (p replier) NewEncoder(time.Time) ir.Encoder { return &streamEncoder{replier: p} }

func (s *streamEncoder) Encode(b []byte, e *ir.Event) []byte {
	w := ir.Writer{B: b}
	s.written += len(e.Text)
	switch {
	case e.Type == ir.Start:
		s.start(&w, e)
	case e.Type == ir.KeepAlive, e.Kind == ir.Thinking:
		w.B = append(w.B, ping...)
	case e.Kind == ir.Call:
		s.call(&w, e)
	case e.Type == ir.Delta:
		s.refused = s.refused || e.Kind == ir.Refusal
		s.text(&w, e.Text)
	}
	return w.B
}

func (s *streamEncoder) Close(b []byte, finish ir.Finish, usage format.Usage) []byte {
	w := ir.Writer{B: b}
	s.endText(&w)
	if s.refused {
		finish = ir.Blocked
	}
	beginEvent(&w, "message_delta")
	w.Object("delta")
	writeStop(&w, finish)
	w.EndObject()
	writeUsage(&w, orEstimate(usage, s.input, s.written))
	w.EndEvent()
	beginEvent(&w, "message_stop")
	w.EndEvent()
	return w.B
}

// start gives an estimate of the input, since most formats count it only at the end.
func (s *streamEncoder) start(w *ir.Writer, e *ir.Event) {
	s.input = e.Input
	beginEvent(w, "message_start")
	w.Object("message")
	s.writeHead(w, e.Head)
	w.Array("content")
	w.EndArray()
	w.Null("stop_reason")
	w.Null("stop_sequence")
	writeUsage(w, format.Usage{Input: e.Input})
	w.EndObject()
	w.EndEvent()
}

func (s *streamEncoder) text(w *ir.Writer, text ir.Text) {
	if !s.inText {
		s.blank = append(s.blank, text...)
		if text.Blank() {
			return
		}
		text = s.blank
		s.inText = true
		s.beginBlockEvent(w, "content_block_start")
		w.Object("content_block")
		writeText(w, nil)
		w.EndObject()
		w.EndEvent()
	}
	s.delta(w, "text_delta", "text", text)
}

func (s *streamEncoder) endText(w *ir.Writer) {
	if s.inText {
		s.stopBlock(w)
	}
	s.inText = false
	s.blank = nil
}

func (s *streamEncoder) call(w *ir.Writer, e *ir.Event) {
	switch e.Type {
	case ir.Begin:
		s.endText(w)
		s.beginBlockEvent(w, "content_block_start")
		w.Object("content_block")
		writeCall(w, e.ID, e.Name, ir.Raw("{}"))
		w.EndObject()
		w.EndEvent()
	case ir.Delta:
		s.delta(w, "input_json_delta", "partial_json", e.Text)
	default:
		s.stopBlock(w)
	}
}

func (s *streamEncoder) delta(w *ir.Writer, kind, key string, text ir.Text) {
	s.beginBlockEvent(w, "content_block_delta")
	w.Object("delta")
	w.String("type", kind)
	w.Text(key, text)
	w.EndObject()
	w.EndEvent()
}

func (s *streamEncoder) stopBlock(w *ir.Writer) {
	s.beginBlockEvent(w, "content_block_stop")
	w.EndEvent()
	s.index++
}

func (s *streamEncoder) beginBlockEvent(w *ir.Writer, name string) {
	beginEvent(w, name)
	w.Int("index", s.index)
}

func beginEvent(w *ir.Writer, name string) {
	w.Event(name)
	w.String("type", name)
}
