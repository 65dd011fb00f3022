package gemini

import (
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

// streamEncoder implements ir.Encoder. Each chunk is a reply with one part. There is no chunk for a beginning
// or for silence, because the SDKs hand every one to the application.
type streamEncoder struct {
	replier
	head ir.Head

	id, name  string // of the call that is open
	signature string // for the next call
}

func (r replier) NewEncoder(time.Time) ir.Encoder {
	return &streamEncoder{replier: r, signature: callersPlaceholder}
}

func (s *streamEncoder) Encode(b []byte, e *ir.Event) []byte {
	w := ir.Writer{B: b}
	switch {
	case e.Type == ir.Start:
		s.head = e.Head
	case e.Type == ir.Begin:
		s.id = e.ID
		s.name = e.Name
	case e.Type == ir.Delta && e.Kind != ir.Call && s.shows(e.Kind, e.Text):
		beginChunk(&w)
		writeText(&w, e.Kind, e.Text)
		endCandidate(&w, "")
		s.endChunk(&w)
	case e.Type == ir.End && e.Kind == ir.Call && e.Arguments != nil:
		beginChunk(&w)
		writeCall(&w, s.id, s.name, e.Arguments, s.signature)
		endCandidate(&w, "")
		s.endChunk(&w)
		s.signature = ""
	}
	return w.B
}

func (s *streamEncoder) Close(b []byte, finish ir.Finish, usage format.Usage) []byte {
	w := ir.Writer{B: b}
	beginChunk(&w)
	writeText(&w, ir.Words, nil)
	endCandidate(&w, finishReason(finish))
	writeUsage(&w, usage)
	s.endChunk(&w)
	return w.B
}

func beginChunk(w *ir.Writer) {
	w.Event("")
	beginCandidate(w)
}

// endChunk ends the event in CRLF, as Gemini does and as WrapEvent expects.
func (s *streamEncoder) endChunk(w *ir.Writer) {
	s.writeHead(w, s.head)
	w.EndObject()
	w.B = append(w.B, "\r\n\r\n"...)
}
