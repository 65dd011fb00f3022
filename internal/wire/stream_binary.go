package wire

import (
	"bytes"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/frame"
	"github.com/weir/weir/internal/wire/headers"
	"github.com/weir/weir/internal/wire/messages"
)

// This file is the part of a Stream that reads Bedrock's binary messages, each of which holds one of
// Anthropic's events.

// framing is how a stream's events are set apart.
type framing uint8

const (
	textEvents   framing = iota // server-sent events
	binaryToText                // binary messages, which the caller gets as server-sent events
	binaryAsItIs                // binary messages, for a caller that has itself asked Bedrock for them
)

// framingOf returns that of the reply to r whose header is h.
func framingOf(r *format.Request, h http.Header) framing {
	switch {
	case !strings.HasPrefix(headers.First(h, "Content-Type"), frame.BinaryType):
		return textEvents
	case r.Enveloped:
		return binaryAsItIs
	}
	return binaryToText
}

// Describe makes a copy of the provider's header say what the caller gets.
func (s *Stream) Describe(h http.Header) {
	if s.framing == binaryToText {
		h.Set("Content-Type", "text/event-stream")
	}
}

// receiveMessages judges the messages that are whole. It returns the failure that one of them shows, or nil.
func (s *Stream) receiveMessages(now time.Time) *Failure {
	for {
		message, length, err := frame.NextMessage(s.buf[s.judged:])
		if length > s.Pending() {
			s.expected = length
			return nil
		}
		s.expected = 0
		var event frame.Event
		if err == nil {
			event, err = messages.EventIn(&message)
		}
		switch {
		case err != nil && s.ended:
			s.EndWith(nil) // The answer is whole, whatever follows it.
			return nil
		case err != nil:
			s.noteMalformed(err)
			return s.malformed
		}

		// A translation puts its own events in the message's place.
		if s.framing == binaryToText && s.relay == nil {
			length = s.replace(length, asText(event))
		}
		if !s.accept(event, length, now) {
			return s.failure()
		}
	}
}

// asText returns a server-sent event, or nothing for one that has no data.
func asText(event frame.Event) []byte {
	if len(event.Data) == 0 {
		return nil
	}
	// In JSON a line can break only where white space means nothing.
	text := []byte("event: " + oneLine.Replace(string(event.Name)) + "\ndata: ")
	text = append(text, oneLine.Replace(string(bytes.TrimSpace(event.Data)))...)
	return append(text, "\n\n"...)
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")
