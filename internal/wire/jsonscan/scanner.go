// Package jsonscan reads the few facts that Weir needs from a JSON text, in one pass and without
// allocating.
package jsonscan

import (
	"fmt"
	"iter"
	"strconv"
)

// MaxDepth is how deeply the objects and arrays of a request may nest.
const MaxDepth = 256

// A Scanner walks a JSON text once. It checks the structure and the literals, but jumps over the
// insides of strings, which are nearly all of a prompt. The slices that it returns are of that text.
//
// Between calls it stands on the first byte of a value. After a mistake it stands at the end, so
// every loop stops, and the caller need only ask End.
//
// A Scanner stays on the stack as long as its address goes only to functions that are called
// directly. Handing that address to an interface's method or a func value costs an allocation.
type Scanner struct {
	text []byte
	pos  int
	room int // levels of nesting still allowed

	mistake   string // the first one
	mistakeAt int
}

// New returns a Scanner that stands on the value in text, which may nest depth levels deep.
func New(text []byte, depth int) Scanner {
	s := Scanner{text: text, room: depth}
	s.space()
	return s
}

// End reports the first mistake, counting anything left after the value as one.
func (s *Scanner) End() error {
	s.space()
	if !s.AtEnd() {
		s.Fail("there is more after the end of the JSON value")
	}
	if s.mistake == "" {
		return nil
	}
	return fmt.Errorf("%s at byte %d", s.mistake, s.mistakeAt)
}

// Fail records a mistake at the current byte, unless there is one already, and stops the Scanner.
func (s *Scanner) Fail(mistake string) {
	if s.mistake == "" {
		s.mistake = mistake
		s.mistakeAt = s.pos
	}
	s.Stop()
}

// Unexpected is Fail for a syntax error, which at the end of the text means that it was cut short.
func (s *Scanner) Unexpected(mistake string) {
	if s.AtEnd() {
		mistake = "the JSON ends too early"
	}
	s.Fail(mistake)
}

// Stop moves to the end of the text, so that every loop over the Scanner ends.
func (s *Scanner) Stop() { s.pos = len(s.text) }

// AtEnd reports whether nothing is left to read.
func (s *Scanner) AtEnd() bool { return s.pos == len(s.text) }

// Offset returns the index of the current byte.
func (s *Scanner) Offset() int { return s.pos }

// Since returns the text from an earlier Offset up to the current byte.
func (s *Scanner) Since(offset int) []byte { return s.text[offset:s.pos] }

// Peek returns the current byte, or 0 at the end.
func (s *Scanner) Peek() byte {
	if s.pos < len(s.text) {
		return s.text[s.pos]
	}
	return 0
}

// Members yields each key of an object, standing on its value, and skips the values that the loop
// does not read. It leaves anything but an object unread. The loop must not break.
func (s *Scanner) Members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.open('{', '}'); more; more = s.next('}') {
			key := s.decodedKey()
			start := s.pos
			yield(key)
			if s.pos == start {
				s.Skip()
			}
		}
	}
}

// Elements is Members for an array. It yields indices.
func (s *Scanner) Elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		index := 0
		for more := s.open('[', ']'); more; more = s.next(']') {
			start := s.pos
			yield(index)
			if s.pos == start {
				s.Skip()
			}
			index++
		}
	}
}

// OneOrMany is Elements, except that it takes any other value for an array that holds only that value.
func (s *Scanner) OneOrMany() iter.Seq[int] {
	return func(yield func(int) bool) {
		many := s.Peek() == '['
		index := 0
		for more := !many || s.open('[', ']'); more; more = many && s.next(']') {
			start := s.pos
			yield(index)
			if s.pos == start {
				s.Skip()
			}
			index++
		}
	}
}

// open enters an object or array, if one is here, and reports whether it holds anything.
func (s *Scanner) open(left, right byte) bool {
	if s.Peek() != left {
		return false
	}
	if s.room == 0 {
		s.Fail("objects and arrays are nested more than " + strconv.Itoa(MaxDepth) + " deep")
		return false
	}
	s.pos++
	s.space()
	if s.take(right) {
		return false
	}
	s.room--
	return true
}

// next moves past a comma and reports true, or leaves the object or array.
func (s *Scanner) next(right byte) bool {
	s.space()
	if s.take(',') {
		s.space()
		return true
	}
	if !s.take(right) {
		s.Unexpected("a comma or a closing bracket is missing")
	}
	s.room++
	return false
}

// take moves past c if that is the current byte.
func (s *Scanner) take(c byte) bool {
	if s.Peek() != c {
		return false
	}
	s.pos++
	return true
}

// space moves past white space.
func (s *Scanner) space() {
	for ; s.pos < len(s.text); s.pos++ {
		// The first comparison settles nearly every byte.
		if c := s.text[s.pos]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return
		}
	}
}
