package chat

import (
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

// encoder writes each event as a chunk at once, and holds nothing back.
type encoder struct {
	*replier
	now   time.Time
	head  []byte // how every chunk begins
	calls int    // those that have begun
}

// NewEncoder implements ir.Replier.
func (p *replier) NewEncoder(now time.Time) ir.Encoder { return &encoder{replier: p, now: now} }

// Encode implements ir.Encoder.
func (c *encoder) Encode(b []byte, e *ir.Event) []byte {
	w := ir.Writer{B: b}
	switch {
	case e.Type == ir.KeepAlive:
		return append(b, ": keep-alive\n\n"...)
	case e.Type == ir.Start:
		var head ir.Writer
		head.Event("")
		c.writeHead(&head, e.Head, "chat.completion.chunk", c.now)
		c.head = head.B
		c.openDelta(&w)
		w.String("role", "assistant")
		w.String("content", "")
	case e.Kind == ir.Call && (e.Type == ir.Begin || e.Type == ir.Delta):
		c.openDelta(&w)
		c.writeCall(&w, e)
	case e.Type == ir.Delta:
		c.openDelta(&w)
		w.Text(memberFor(e.Kind), e.Text)
	default:
		return b
	}
	return append(w.B, `},"logprobs":null,"finish_reason":null}]}`+"\n\n"...)
}

// openDelta begins a chunk, up to the inside of its delta.
func (c *encoder) openDelta(w *ir.Writer) {
	w.B = append(w.B, c.head...)
	w.B = append(w.B, `,"choices":[{"index":0,"delta":{`...)
}

func (c *encoder) writeCall(w *ir.Writer, e *ir.Event) {
	w.Array("tool_calls")
	w.Object("")
	if e.Type == ir.Begin {
		w.Int("index", c.calls)
		c.calls++
		w.String("id", e.ID)
		w.String("type", functionType)
		w.Object("function")
		w.String("name", e.Name)
		w.String("arguments", "")
	} else {
		w.Int("index", c.calls-1)
		w.Object("function")
		w.Text("arguments", e.Text)
	}
	w.EndObject()
	w.EndObject()
	w.EndArray()
}

// Close implements ir.Encoder.
func (c *encoder) Close(b []byte, finish ir.Finish, usage format.Usage) []byte {
	w := ir.Writer{B: b}
	c.openDelta(&w)
	w.EndObject()
	w.Null("logprobs")
	w.String("finish_reason", finishReason(finish))
	w.EndObject()
	w.EndArray()
	w.EndEvent()
	if c.withUsage && usage.Reported {
		w.B = append(w.B, c.head...)
		w.Array("choices")
		w.EndArray()
		writeUsage(&w, usage)
		w.EndEvent()
	}
	return append(w.B, "data: "+doneMarker+"\n\n"...)
}
