// Package frame finds the events in a stream: server-sent events, or AWS's binary messages. It does no
// reading and changes no bytes, so its caller can relay exactly what it received.
package frame

import "bytes"

// bom is the byte-order mark of UTF-8, with which a stream may begin.
const bom = "\xef\xbb\xbf"

// Event is one block of a stream. Its slices are valid until the buffer changes or the Scanner is
// used again. A block of comments, or a stray blank line, gives the zero Event.
type Event struct {
	// Name is the value of the event field.
	Name []byte
	// Data is the data lines joined by "\n", or nil if there are none.
	Data []byte
	// Other is the whole block if one of its lines is neither a comment nor a standard field, as when
	// a server drops a bare JSON error into the stream.
	Other []byte
}

// Scanner splits one stream into blocks, each of which ends in a blank line. The caller owns the
// buffer, and the Scanner remembers only how far it has searched. The zero value is ready to use.
type Scanner struct {
	searched int    // bytes of the current block known not to end it
	begun    bool   // a block has been returned, so no byte-order mark can follow
	joined   []byte // reused for data of several lines
}

// Next returns the first whole block in buf and its length, including the blank line that ends it.
// If no block is whole yet n is 0, and the next call must pass the same bytes with more appended;
// they are not searched twice.
//
// A block that ends in CR is returned without waiting to see whether LF follows. If one does, it is
// returned as an empty block of its own.
func (s *Scanner) Next(buf []byte) (ev Event, n int) {
	start := s.start(buf)
	for i := max(s.searched, start); ; i++ {
		i += lineLen(buf[i:])
		if i == len(buf) {
			s.searched = i
			return Event{}, 0
		}
		// The line is blank if its break comes first or follows another. CR and then LF are one break.
		blank := i == start || buf[i-1] == '\n' || buf[i-1] == '\r' && buf[i] == '\r'
		if blank {
			n = i + breakLen(buf[i:])
			return s.Rest(buf[:n]), n
		}
	}
}

// Rest parses buf as one block, whether or not a blank line ends it. It is for what is left when the
// stream ends.
func (s *Scanner) Rest(buf []byte) Event {
	block := buf[s.start(buf):]
	s.searched = 0
	s.begun = true

	var ev Event
	dataLines := 0
	for rest := block; len(rest) > 0; {
		n := lineLen(rest)
		field, value, _ := bytes.Cut(rest[:n], []byte(":"))
		value = bytes.TrimPrefix(value, []byte(" "))
		rest = rest[n+breakLen(rest[n:]):]

		switch string(field) {
		case "", "id", "retry":
		case "event":
			ev.Name = value
		case "data":
			dataLines++
			if dataLines == 1 {
				ev.Data = nonNil(value)
				continue
			}
			if dataLines == 2 {
				s.joined = append(s.joined[:0], ev.Data...)
			}
			s.joined = append(s.joined, '\n')
			s.joined = append(s.joined, value...)
			ev.Data = s.joined
		default:
			ev.Other = block
		}
	}
	return ev
}

// start returns the offset of buf's first line.
func (s *Scanner) start(buf []byte) int {
	if !s.begun && bytes.HasPrefix(buf, []byte(bom)) {
		return len(bom)
	}
	return 0
}

// lineLen returns the offset of the first CR or LF in b, or len(b). It looks through a window at a
// time: searching all of b for the byte that a stream never uses would take quadratic time.
func lineLen(b []byte) int {
	const window = 1024
	for at := 0; at < len(b); at += window {
		w := b[at:min(at+window, len(b))]
		lf := bytes.IndexByte(w, '\n')
		if lf >= 0 {
			w = w[:lf]
		}
		if cr := bytes.IndexByte(w, '\r'); cr >= 0 {
			return at + cr
		}
		if lf >= 0 {
			return at + lf
		}
	}
	return len(b)
}

// breakLen returns the length of the line break that begins b, which is 0 if b is empty.
func breakLen(b []byte) int {
	if bytes.HasPrefix(b, []byte("\r\n")) {
		return 2
	}
	return min(len(b), 1)
}

// nonNil keeps a data line that is empty apart from no data line at all.
func nonNil(b []byte) []byte {
	if b == nil {
		return []byte{}
	}
	return b
}
