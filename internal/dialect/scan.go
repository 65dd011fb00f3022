package dialect

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"unicode/utf8"
)

// MaxDepth is how deeply the objects and arrays of a request may nest.
const MaxDepth = 256

// A scanner walks a JSON text once, without allocating. It checks the structure and the literals,
// but jumps over the insides of strings, which are nearly all of a prompt.
//
// Between calls it stands on the first byte of a value. After a mistake it stands at the end, so
// every loop stops, and the caller need only ask end.
type scanner struct {
	b    []byte
	i    int
	room int // levels of nesting still allowed

	mistake string // the first one
	at      int    // and its offset
}

func scan(b []byte, depth int) scanner {
	s := scanner{b: b, room: depth}
	s.space()
	return s
}

// end reports the first mistake, counting anything left after the value as one.
func (s *scanner) end() error {
	if s.space(); s.i < len(s.b) {
		s.fail("there is more after the end of the JSON value")
	}
	if s.mistake == "" {
		return nil
	}
	return fmt.Errorf("%s at byte %d", s.mistake, s.at)
}

func (s *scanner) fail(mistake string) {
	if s.mistake == "" {
		s.mistake, s.at = mistake, s.i
	}
	s.i = len(s.b)
}

// unexpected fails on a syntax error, which at the end of the text means that it was cut short.
func (s *scanner) unexpected(mistake string) {
	if s.i == len(s.b) {
		mistake = "the JSON ends too early"
	}
	s.fail(mistake)
}

// peek returns the current byte, or 0 at the end.
func (s *scanner) peek() byte {
	if s.i < len(s.b) {
		return s.b[s.i]
	}
	return 0
}

func (s *scanner) take(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.i++
	return true
}

func (s *scanner) space() {
	for ; s.i < len(s.b); s.i++ {
		if c := s.b[s.i]; c > ' ' || c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			return
		}
	}
}

// members yields each key of an object, standing on its value, and skips the values that the loop
// does not read. It leaves anything but an object unread. The loop must not break.
func (s *scanner) members() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for more := s.open('{', '}'); more; more = s.next('}') {
			key := s.name()
			at := s.i
			if yield(key); s.i == at {
				s.skip()
			}
		}
	}
}

// elements is members for an array. It yields indices.
func (s *scanner) elements() iter.Seq[int] {
	return func(yield func(int) bool) {
		for n, more := 0, s.open('[', ']'); more; n, more = n+1, s.next(']') {
			at := s.i
			if yield(n); s.i == at {
				s.skip()
			}
		}
	}
}

// open enters an object or array, if one is here, and reports whether it holds anything.
func (s *scanner) open(left, right byte) bool {
	if s.peek() != left {
		return false
	}
	if s.room == 0 {
		s.fail("objects and arrays are nested more than " + strconv.Itoa(MaxDepth) + " deep")
		return false
	}
	s.i++
	if s.space(); s.take(right) {
		return false
	}
	s.room--
	return true
}

// next moves past a comma and reports true, or leaves the object or array.
func (s *scanner) next(right byte) bool {
	if s.space(); s.take(',') {
		s.space()
		return true
	}
	if !s.take(right) {
		s.unexpected("a comma or a closing bracket is missing")
	}
	s.room++
	return false
}

// name moves past a key and its colon, and returns the key decoded. Keys are most of the work in a
// stream's events, so the usual plain one is found and checked in the same pass.
func (s *scanner) name() []byte {
	if s.peek() == '"' {
		b := s.b[s.i+1:]
		for n := 0; n+8 < len(b); n += 8 {
			w := b[n : n+8]
			stops := matches(w, '"') | matches(w, '\\') | binary.LittleEndian.Uint64(w)&^low7
			if stops == 0 {
				continue
			}
			if n += bits.TrailingZeros64(stops) / 8; b[n] != '"' || b[n+1] != ':' {
				break
			}
			s.i += n + len(`"":`)
			s.space()
			return b[:n]
		}
	}
	return unescape(s.key())
}

// key moves past a key and its colon, and returns the key still escaped.
func (s *scanner) key() []byte {
	if s.peek() != '"' {
		s.unexpected("a key in double quotes is missing")
	}
	key := s.str()
	if s.space(); !s.take(':') {
		s.unexpected("a colon is missing")
	}
	s.space()
	return key
}

// skip moves past any value and returns its text.
func (s *scanner) skip() []byte {
	start := s.i
	switch s.peek() {
	case '"':
		s.str()
	case '{':
		for more := s.open('{', '}'); more; more = s.next('}') {
			s.key()
			s.skip()
		}
	case '[':
		for more := s.open('[', ']'); more; more = s.next(']') {
			s.skip()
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
	return s.b[start:s.i]
}

const badValue = "a JSON value is missing or malformed"

func (s *scanner) literal(word string) {
	if end := s.i + len(word); end <= len(s.b) && string(s.b[s.i:end]) == word {
		s.i = end
		return
	}
	s.fail(badValue)
}

func (s *scanner) number() {
	if s.take('-'); !s.take('0') {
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

func (s *scanner) digits() {
	i := s.i
	for i < len(s.b) && isDigit(s.b[i]) {
		i++
	}
	if i == s.i {
		s.unexpected(badValue)
		return
	}
	s.i = i
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

// count reads any value as a whole number from 0 to most. It gives -1 for all that is not a number,
// or is negative.
func (s *scanner) count(most int) int {
	text := s.skip()
	if len(text) == 0 || !isDigit(text[0]) {
		return -1
	}
	if len(text) == 1 {
		return min(int(text[0]-'0'), most)
	}
	f, _ := strconv.ParseFloat(string(text), 64) // out of range gives +Inf
	return int(min(f, float64(most)))
}

// str moves past a string and returns its inside, still escaped. It leaves any other value unread
// and returns nil.
func (s *scanner) str() []byte {
	if s.peek() != '"' {
		return nil
	}
	b, start := s.b, s.i+1
	for i := start; ; {
		gap := bytes.IndexByte(b[i:], '"')
		if gap < 0 {
			s.fail("a string is never closed; it begins")
			return nil
		}
		i += gap
		run := i // the opening quote stops this
		for b[run-1] == '\\' {
			run--
		}
		if (i-run)%2 == 0 {
			s.i = i + 1
			return b[start:i]
		}
		if i++; gap < 32 {
			i = pastEscapedQuotes(b, i)
		}
	}
}

// pastEscapedQuotes advances through a stretch of a string, eight bytes at a time, while each quote
// has exactly one backslash before it. Where a prompt holds JSON or code, that is several times
// faster than a call to IndexByte for each quote. It needs i >= 2.
func pastEscapedQuotes(b []byte, i int) int {
	for end := min(i+512, len(b)-8); i <= end; i += 8 {
		w := b[i-2 : i+8]
		if matches(w[2:], '"')&(^matches(w[1:], '\\')|matches(w, '\\')) != 0 {
			break
		}
	}
	return i
}

// The lowest bit, and all but the top bit, of each byte in a word.
const ones, low7 = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f

// matches returns a word with the top bit set in each of b's first eight bytes that equals c.
func matches(b []byte, c byte) uint64 {
	x := binary.LittleEndian.Uint64(b) ^ ones*uint64(c)
	return ^((x&low7 + low7) | x | low7)
}

// unescape decodes the inside of a string. It allocates only for one that is not plain ASCII.
func unescape(b []byte) []byte {
	for _, c := range b {
		if c == '\\' || c >= utf8.RuneSelf {
			return decode(b)
		}
	}
	return b
}

func decode(b []byte) []byte {
	var text string
	if json.Unmarshal([]byte(`"`+string(b)+`"`), &text) != nil {
		return b // a bad escape is the provider's to refuse
	}
	return []byte(text)
}
