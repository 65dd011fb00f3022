package jsonscan

import (
	"bytes"
	"encoding/json"
	"strconv"

	"github.com/tidwall/gjson"
)

// Absent is what Count gives for a value that is not a count.
const Absent = -1

const badValue = "a JSON value is missing or malformed"

// Skip moves past any value and returns its text.
func (s *Scanner) Skip() []byte {
	start := s.pos
	switch s.Peek() {
	case '"':
		s.Str()
	case '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.rawKey()
			s.Skip()
		}
	case '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.Skip()
		}
	case 't':
		s.literal("true")
	case 'f':
		s.literal("false")
	case 'n':
		s.literal("null")
	default:
		s.number()
	}
	return s.text[start:s.pos]
}

// SkipVector jumps over an array that holds no string and no other array, without checking what it
// does hold. It leaves any other value unread.
func (s *Scanner) SkipVector() {
	if s.Peek() != '[' {
		return
	}
	inside, _, closed := bytes.Cut(s.text[s.pos+1:], []byte("]"))
	if closed && bytes.IndexByte(inside, '[') < 0 && bytes.IndexByte(inside, '"') < 0 {
		s.pos += len("[") + len(inside) + len("]")
	}
}

// Count reads any value as a whole number from 0 to most. It gives Absent for all that is not a
// number, or is negative.
func (s *Scanner) Count(most int) int {
	text := s.Skip()
	if len(text) == 0 || !IsDigit(text[0]) {
		return Absent
	}
	if n, err := strconv.Atoi(string(text)); err == nil {
		return min(n, most)
	}
	// A number that is out of range comes back as +Inf, which is clamped like any other.
	f, _ := strconv.ParseFloat(string(text), 64)
	return int(min(f, float64(most)))
}

func (s *Scanner) literal(word string) {
	end := s.pos + len(word)
	if end <= len(s.text) && string(s.text[s.pos:end]) == word {
		s.pos = end
		return
	}
	s.Fail(badValue)
}

func (s *Scanner) number() {
	s.take('-')
	if !s.take('0') {
		s.digits()
	}
	if s.take('.') {
		s.digits()
	}
	if s.take('e') || s.take('E') {
		if !s.take('+') {
			s.take('-')
		}
		s.digits()
	}
}

// digits moves past one digit or more.
func (s *Scanner) digits() {
	end := s.pos
	for end < len(s.text) && IsDigit(s.text[end]) {
		end++
	}
	if end == s.pos {
		s.Unexpected(badValue)
		return
	}
	s.pos = end
}

// IsDigit reports whether c begins a number that is not negative.
func IsDigit(c byte) bool { return '0' <= c && c <= '9' }

// Encode marshals, on one line, a value that holds only strings, numbers, booleans and valid JSON.
// Such a value cannot fail to marshal.
func Encode(v any) []byte {
	text, _ := json.Marshal(v)
	return text
}

// Quote is Encode for a string, which needs no reflection.
func Quote(text string) string {
	const usualLength = 64
	return string(gjson.AppendJSONString(make([]byte, 0, usualLength), text))
}
