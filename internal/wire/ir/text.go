package ir

import (
	"bytes"
	"encoding/json"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// Text is the inside of a JSON string, with its escapes as they are. Texts can be joined by appending.
type Text []byte

// Raw is a JSON value as it was written. An empty Raw is absent.
type Raw []byte

// ReadText reads a string. It leaves any other value unread, and returns nil for it.
func ReadText(s *jsonscan.Scanner) Text {
	if s.Peek() != '"' {
		return nil
	}
	text := s.Str()
	// The scanner does not look inside strings, and a line break there would end an event of the caller's.
	if bytes.IndexByte(text, '\n') >= 0 {
		s.Fail("a string holds a line break")
	}
	return text
}

// Quote returns plain text, such as the JSON of a tool's arguments, as Text.
func Quote[T ~string | ~[]byte](plain T) Text {
	var quoted bytes.Buffer
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(string(plain)) // A string always encodes.
	return quoted.Bytes()[len(`"`) : quoted.Len()-len("\"\n")]
}

// Plain returns t without its escapes. It may share t's memory.
func (t Text) Plain() []byte { return jsonscan.Unescape(t) }

// String returns t without its escapes.
func (t Text) String() string { return string(t.Plain()) }

// Blank reports whether t is nothing but white space.
func (t Text) Blank() bool {
	const plainlyNotSpace = '!'
	if len(t) > 0 && t[0] >= plainlyNotSpace && t[0] != '\\' {
		return false
	}
	return len(bytes.TrimSpace(t.Plain())) == 0
}

// IsObject reports whether r is a valid JSON object.
func (r Raw) IsObject() bool {
	return bytes.HasPrefix(bytes.TrimSpace(r), []byte("{")) && json.Valid(r)
}
