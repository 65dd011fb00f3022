package wire

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/frame"
	"github.com/weir/weir/internal/wire/ir"
)

const (
	// bufferSize is the first size of a stream's buffer, which holds a few usual events. It grows to hold any
	// one event, and up to busySize for a provider that sends faster than that.
	bufferSize = 1 << 10
	busySize   = 8 << 10
	// A buffer that has grown past shrinkAbove is replaced once the large event has gone.
	shrinkAbove = 64 << 10
	// leastRoom is the free space below which a read is not worth making.
	leastRoom = bufferSize / 4
)

// Stream brings back one streamed reply. Its owner reads the provider's bytes into Space, says so with
// Received, and takes from Ready what the caller should get. Only whole events become ready, each once
// it has been judged, so an error event can follow any of them.
//
// All of that happens in one buffer:
//
//	buf[:sent]        has been taken, and will be overwritten
//	buf[sent:judged]  is ready
//	buf[judged:]      is the start of an event that is not whole yet
//
// A Stream is not safe for concurrent use, except that Answer and Complete may run beside any method
// other than Received, Finish and Conclude.
type Stream struct {
	target *Target
	header http.Header // of the reply

	buf     []byte
	sent    int
	judged  int
	filled  bool // the last read took all the space, so more was probably waiting
	scanner frame.Scanner
	judge   format.Judge

	framing  framing
	expected int // the length that the binary message which is not whole yet has announced, or zero

	hidesUsage bool // Weir asked for the usage, and the caller did not

	relay      *ir.Relay // nil if events are handed on as they are
	translated []byte    // the relay's output, before it goes into buf
	malformed  *Failure  // why the relay has failed, or a binary message is unsound

	progress int
	ended    bool
}

func newStream(r *format.Request, t *Target, h http.Header) *Stream {
	return &Stream{
		target:  t,
		header:  h,
		buf:     make([]byte, 0, bufferSize),
		judge:   r.NewJudge(h, t.Rules),
		framing: framingOf(r, h),
	}
}

// Answer returns what is known of the answer so far.
func (s *Stream) Answer() format.Answer { return s.judge.Answer }

// Complete reports whether the answer would be whole if the stream ended here.
func (s *Stream) Complete() bool { return s.judge.Complete() && s.malformed == nil }

// Ended reports whether the format's last event has come, so that nothing of note can follow.
func (s *Stream) Ended() bool { return s.ended }

// Progress counts the events that have advanced the answer. Keep-alives and preambles do not.
func (s *Stream) Progress() int { return s.progress }

// Pending returns the length of the event that is not whole yet.
func (s *Stream) Pending() int { return len(s.buf) - s.judged }

// Awaited returns the least length that the next event will have once it is whole.
func (s *Stream) Awaited() int { return max(s.Pending(), s.expected) }

// Size returns the memory that the stream holds.
func (s *Stream) Size() int { return cap(s.buf) }

// NextSize returns what Size will be after Space, if nothing has been taken.
func (s *Stream) NextSize() int {
	if s.shouldGrow() {
		return 2 * cap(s.buf)
	}
	return cap(s.buf)
}

func (s *Stream) shouldGrow() bool {
	isFull := cap(s.buf)-len(s.buf) < leastRoom
	isBusy := s.filled && cap(s.buf) < busySize
	return isFull || isBusy
}

// Ready returns what the caller should get next. It is valid until Space is called.
func (s *Stream) Ready() []byte { return s.buf[s.sent:s.judged] }

// Take says that the first n bytes of Ready have been handed on.
func (s *Stream) Take(n int) { s.sent += n }

// Space returns where the provider's next bytes should be read to.
func (s *Stream) Space() []byte {
	if s.sent > 0 {
		s.dropSent()
	}
	if s.shouldGrow() {
		s.buf = append(make([]byte, 0, s.NextSize()), s.buf...)
		s.filled = false
	}
	return s.buf[len(s.buf):cap(s.buf)]
}

func (s *Stream) dropSent() {
	rest := s.buf[s.sent:]
	if cap(s.buf) > shrinkAbove && len(rest) < busySize {
		s.buf = make([]byte, 0, busySize)
		s.translated = nil
	}
	s.buf = append(s.buf[:0], rest...)
	s.judged -= s.sent
	s.sent = 0
}

// Received says that n bytes have been read into Space, and judges the events that they complete. It
// returns the failure that one of them shows, or nil.
func (s *Stream) Received(n int, now time.Time) *Failure {
	s.buf = s.buf[:len(s.buf)+n]
	s.filled = len(s.buf) == cap(s.buf)
	if s.framing != textEvents {
		return s.receiveMessages(now)
	}
	for {
		event, length := s.scanner.Next(s.buf[s.judged:])
		if length == 0 {
			return nil
		}
		if !s.accept(event, length, now) {
			return s.failure()
		}
	}
}

// Finish says that the provider has ended its body. It returns nil if the answer is whole. caller is
// the endpoint whose SDKs will read the stream.
func (s *Stream) Finish(caller *format.Endpoint, now time.Time) *Failure {
	if f := s.judgeRest(caller, now); f != nil {
		return f
	}
	return s.Conclude()
}

// Conclude says that nothing more will come of an answer that is whole, however its body has ended. Some
// formats have no last event, so only now can a translation be given its own. It returns why not, or nil.
func (s *Stream) Conclude() *Failure {
	if s.relay == nil {
		return nil
	}
	s.noteMalformed(s.relay.Sound())
	if s.malformed == nil {
		s.EndWith(s.relay.Close(nil, s.judge.Usage))
	}
	return s.malformed
}

func (s *Stream) judgeRest(caller *format.Endpoint, now time.Time) *Failure {
	// Nothing can be made of a part of a binary message.
	if s.Pending() == 0 || s.framing != textEvents {
		return s.cutUnlessComplete()
	}

	// The last event lacks its blank line, and may lack more than that.
	wasComplete := s.Complete()
	start := s.judged
	event := s.scanner.Rest(s.buf[start:])
	if !s.accept(event, s.Pending(), now) {
		if json.Valid(event.Data) || json.Valid(event.Other) {
			return s.failure()
		}
		// It was cut short, so it is dropped and proves nothing either way.
		if wasComplete {
			return nil
		}
		return s.target.inBand(s.judge.Cut(), s.header)
	}

	switch {
	case !s.Complete():
		s.judged = start
	case !wasComplete && caller.NeedsEventEnd() && s.relay == nil:
		s.buf = append(bytes.TrimRight(s.buf[:s.judged], "\r\n"), "\n\n"...)
		s.judged = len(s.buf)
	}
	return s.cutUnlessComplete()
}

func (s *Stream) cutUnlessComplete() *Failure {
	if !s.Complete() {
		return s.target.inBand(s.judge.Cut(), s.header)
	}
	return nil
}

// failure returns what accept has found.
func (s *Stream) failure() *Failure {
	if s.malformed != nil {
		return s.malformed
	}
	return s.target.inBand(s.judge.Fault, s.header)
}

func (s *Stream) noteMalformed(why error) {
	if why != nil {
		s.malformed = malformed(why)
	}
}

// translate puts in s.translated what the caller gets for an event of that kind.
func (s *Stream) translate(data []byte, kind format.EventKind) (err error) {
	s.translated = s.translated[:0]
	data = bytes.TrimSpace(data)
	switch {
	case s.ended && kind != format.End:
		return nil
	case kind == format.Filler && !bytes.HasPrefix(data, []byte("{")):
		s.translated = s.relay.KeepAlive(s.translated)
		return nil
	}
	s.translated, err = s.relay.Append(s.translated, data)
	if err != nil || kind != format.End {
		return err
	}
	if err := s.relay.Sound(); err != nil {
		return err
	}
	s.translated = s.relay.Close(s.translated, s.judge.Usage)
	return nil
}

// accept judges the event of that length at buf[judged:], and makes it ready in the form that the
// caller should get. It reports false, and leaves the event where it is, if that shows a failure.
func (s *Stream) accept(event frame.Event, length int, now time.Time) bool {
	kind := format.Filler
	if !s.ended {
		kind = s.judge.Next(event, now)
	}
	switch kind {
	case format.Failure:
		return false
	case format.UsageOnly:
		if s.hidesUsage {
			s.replace(length, nil)
			return true
		}
	case format.Content, format.Finish, format.End:
		s.progress++
		s.ended = kind == format.End
	}

	if s.relay != nil {
		s.noteMalformed(s.translate(event.Data, kind))
		if s.malformed != nil {
			return false
		}
		length = s.replace(length, s.translated)
	}
	if clean, changed := s.target.Secrets.FromAnswer(s.buf[s.judged : s.judged+length]); changed {
		length = s.replace(length, clean)
	}
	s.judged += length
	return true
}

// replace puts other bytes in place of the event of that length at buf[judged:], and returns their length.
func (s *Stream) replace(length int, other []byte) int {
	s.buf = slices.Replace(s.buf, s.judged, s.judged+length, other...)
	return len(other)
}

// Unframed returns all that was received if it is a JSON object rather than events, as from a server
// that does not stream. It is of use only while nothing has been taken.
func (s *Stream) Unframed() (body []byte, ok bool) {
	isObject := bytes.HasPrefix(bytes.TrimSpace(s.buf), []byte("{"))
	return s.buf, isObject && s.judge.Fault.Verdict == ""
}

// EndWith drops any part of an event, and makes lastEvent, which may be empty, the last thing to be ready.
func (s *Stream) EndWith(lastEvent []byte) {
	s.buf = append(s.buf[:s.judged], lastEvent...)
	s.judged = len(s.buf)
}
