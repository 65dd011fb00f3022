package jsonscan

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/bits"
	"unicode/utf8"
)

// Strings are searched a word of eight bytes at a time.
const (
	wordSize = 8
	lowBits  = 0x0101010101010101 // the lowest bit of each byte
	highBits = 0x8080808080808080 // the top bit of each byte
	restBits = 0x7f7f7f7f7f7f7f7f // all but the top bit of each byte
)

const (
	// denseQuotes is the distance between escaped quotes below which a search by words is the faster.
	denseQuotes = 32
	// denseStretch is how far such a search goes before the distance is measured again.
	denseStretch = 512
)

// Str moves past a string and returns its inside, still escaped. It leaves any other value unread
// and returns nil.
func (s *Scanner) Str() []byte {
	if s.Peek() != '"' {
		return nil
	}
	text := s.text
	start := s.pos + 1
	for i := start; ; {
		gap := bytes.IndexByte(text[i:], '"')
		if gap < 0 {
			s.Fail("a string is never closed; it begins")
			return nil
		}
		i += gap
		// The opening quote keeps this loop within the text.
		firstBackslash := i
		for text[firstBackslash-1] == '\\' {
			firstBackslash--
		}
		escaped := (i-firstBackslash)%2 != 0
		if !escaped {
			s.pos = i + 1
			return text[start:i]
		}
		i++
		if gap < denseQuotes {
			i = pastEscapedQuotes(text, i)
		}
	}
}

// pastEscapedQuotes advances through a stretch of a string, a word at a time, while each quote has
// exactly one backslash before it. Where a prompt holds JSON or code, that is several times faster
// than a call to IndexByte for each quote. It needs i >= 2.
func pastEscapedQuotes(text []byte, i int) int {
	for end := min(i+denseStretch, len(text)-wordSize); i <= end; i += wordSize {
		w := text[i-2 : i+wordSize]
		quotes := matches(w[2:], '"')
		afterOneBackslash := matches(w[1:], '\\') &^ matches(w, '\\')
		if quotes&^afterOneBackslash != 0 {
			break
		}
	}
	return i
}

// decodedKey moves past a key and its colon, and returns the key decoded. Keys are most of the work
// in a stream's events, so the usual plain one is found and checked in the same pass.
func (s *Scanner) decodedKey() []byte {
	if s.Peek() == '"' {
		rest := s.text[s.pos+1:]
		for n := 0; n+wordSize < len(rest); n += wordSize {
			w := rest[n : n+wordSize]
			notASCII := binary.LittleEndian.Uint64(w) & highBits
			stops := matches(w, '"') | matches(w, '\\') | notASCII
			if stops == 0 {
				continue
			}
			n += bits.TrailingZeros64(stops) / 8
			if rest[n] != '"' || rest[n+1] != ':' {
				break
			}
			s.pos += n + len(`"":`)
			s.space()
			return rest[:n]
		}
	}
	return Unescape(s.rawKey())
}

// rawKey moves past a key and its colon, and returns the key still escaped.
func (s *Scanner) rawKey() []byte {
	if s.Peek() != '"' {
		s.Unexpected("a key in double quotes is missing")
	}
	key := s.Str()
	s.space()
	if !s.take(':') {
		s.Unexpected("a colon is missing")
	}
	s.space()
	return key
}

// matches returns a word with the top bit set in each of b's first eight bytes that equals c.
func matches(b []byte, c byte) uint64 {
	x := binary.LittleEndian.Uint64(b) ^ lowBits*uint64(c)
	return ^((x&restBits + restBits) | x | restBits)
}

// Unescape decodes the inside of a string. It allocates only for one that is not plain ASCII.
func Unescape(inside []byte) []byte {
	for _, c := range inside {
		if c == '\\' || c >= utf8.RuneSelf {
			return decode(inside)
		}
	}
	return inside
}

func decode(inside []byte) []byte {
	var text string
	if json.Unmarshal([]byte(`"`+string(inside)+`"`), &text) != nil {
		return inside // A bad escape is the provider's to refuse.
	}
	return []byte(text)
}
