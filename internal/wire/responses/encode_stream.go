package responses

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

// streamEncoder writes a streamed answer. It gathers the whole response, since the last event repeats it; the
// relay bounds how much that is. Every event is about the last item of the output.
type streamEncoder struct {
	response
	w        ir.Writer
	sequence int
	call     *outputItem // that is open
}

// NewEncoder implements ir.Replier.
func (r *replier) NewEncoder(now time.Time) ir.Encoder {
	return &streamEncoder{response: r.newResponse(now)}
}

// Encode implements ir.Encoder.
func (s *streamEncoder) Encode(b []byte, e *ir.Event) []byte {
	s.w.B = b
	switch {
	case e.Type == ir.Start:
		s.model = cmp.Or(e.Head.Model, s.model)
		s.sendResponse("response.created")
		s.sendResponse("response.in_progress")
	case e.Type == ir.KeepAlive, e.Kind == ir.Thinking:
		s.sendKeepAlive()
	case e.Kind == ir.Call:
		s.encodeCall(e)
	case e.Type == ir.Delta && len(e.Text) > 0:
		s.encodeText(e.Kind, e.Text)
	}
	return s.w.B
}

// Close implements ir.Encoder.
func (s *streamEncoder) Close(b []byte, finish ir.Finish, usage format.Usage) []byte {
	s.w.B = b
	s.conclude(finish, usage)
	s.endMessage(s.status)
	s.keep()
	s.sendResponse("response." + s.status)
	return s.w.B
}

// openMessage returns the message that more text would go into, or nil.
func (s *streamEncoder) openMessage() *outputItem {
	if message := s.lastMessage(); message != nil && message.status == statusInProgress {
		return message
	}
	return nil
}

func (s *streamEncoder) encodeText(kind ir.Kind, text ir.Text) {
	message := s.openMessage()
	if message == nil {
		message = newMessage()
		s.addItem(message)
	}
	if !message.endsWith(kind) {
		s.endContent(message)
		message.content = append(message.content, ir.Part{Kind: kind})
		s.sendContent("response.content_part.added", message)
	}
	s.addText(kind, text)
	if kind == ir.Refusal {
		s.sendText("response.refusal.delta", "delta", text)
	} else {
		s.sendText("response.output_text.delta", "delta", text)
	}
}

func (s *streamEncoder) endContent(message *outputItem) {
	if len(message.content) == 0 {
		return
	}
	last := &message.content[len(message.content)-1]
	if last.Kind == ir.Refusal {
		s.sendText("response.refusal.done", "refusal", last.Text)
	} else {
		s.sendText("response.output_text.done", "text", last.Text)
	}
	s.sendContent("response.content_part.done", message)
}

func (s *streamEncoder) endMessage(status string) {
	if message := s.openMessage(); message != nil {
		s.endContent(message)
		s.endItem(status)
	}
}

// encodeCall streams the call of a function. That of any other tool can only be unwrapped once it is whole.
func (s *streamEncoder) encodeCall(e *ir.Event) {
	if e.Type == ir.Begin {
		s.endMessage(statusCompleted)
		s.call = s.newCall(e.ID, e.Name)
	}
	isWrapped := s.call.tool.callType != functionCallItem
	switch {
	case isWrapped && e.Type == ir.End && e.Arguments != nil:
		s.sendWrappedCall(e.Arguments)
	case isWrapped:
		s.sendKeepAlive()
	case e.Type == ir.Begin:
		s.addItem(s.call)
	case e.Type == ir.Delta:
		s.call.arguments = append(s.call.arguments, e.Text...)
		s.sendText("response.function_call_arguments.delta", "delta", e.Text)
	case e.Arguments == nil:
		s.endItem(statusIncomplete)
	default:
		s.sendText("response.function_call_arguments.done", "arguments", s.call.arguments)
		s.endItem(statusCompleted)
	}
}

func (s *streamEncoder) sendWrappedCall(arguments ir.Raw) {
	s.call.query = ir.Raw("{}")
	s.addItem(s.call)
	s.call.setArguments(arguments)
	if s.call.tool.callType == customCallItem {
		s.sendText("response.custom_tool_call_input.delta", "delta", s.call.arguments)
		s.sendText("response.custom_tool_call_input.done", "input", s.call.arguments)
	}
	s.endItem(statusCompleted)
}

func (s *streamEncoder) addItem(item *outputItem) {
	s.output = append(s.output, item)
	s.sendItem("response.output_item.added")
}

func (s *streamEncoder) endItem(status string) {
	s.lastItem().status = status
	s.sendItem("response.output_item.done")
}

func (s *streamEncoder) lastItem() *outputItem { return s.output[len(s.output)-1] }

func (s *streamEncoder) beginEvent(name string) {
	s.w.Event(name)
	s.w.String("type", name)
	s.w.Int("sequence_number", s.sequence)
	s.sequence++
}

// sendKeepAlive sends OpenAI's own event for that. Codex does not count a comment as a sign of life.
func (s *streamEncoder) sendKeepAlive() {
	s.beginEvent("keepalive")
	s.w.EndEvent()
}

func (s *streamEncoder) sendResponse(name string) {
	s.beginEvent(name)
	s.write(&s.w, "response")
	s.w.EndEvent()
}

func (s *streamEncoder) sendItem(name string) {
	item := s.lastItem()
	s.beginEvent(name)
	s.w.Int("output_index", len(s.output)-1)
	item.write(&s.w, "item", item.id)
	s.w.EndEvent()
}

func (s *streamEncoder) sendContent(name string, message *outputItem) {
	s.beginEvent(name)
	s.writePlace(message)
	writeContent(&s.w, "part", &message.content[len(message.content)-1])
	s.w.EndEvent()
}

func (s *streamEncoder) sendText(name, key string, text ir.Text) {
	item := s.lastItem()
	s.beginEvent(name)
	s.writePlace(item)
	s.w.Text(key, text)
	switch {
	case item.endsWith(ir.Words):
		s.w.Raw("logprobs", emptyArray)
	case key == "arguments":
		s.w.String("name", item.tool.name)
	}
	s.w.EndEvent()
}

// writePlace says which item an event is about, and which part of it.
func (s *streamEncoder) writePlace(item *outputItem) {
	s.w.String("item_id", item.id)
	s.w.Int("output_index", len(s.output)-1)
	if item.isMessage() {
		s.w.Int("content_index", len(item.content)-1)
	}
}
