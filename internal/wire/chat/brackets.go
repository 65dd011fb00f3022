package chat

import "github.com/weir/weir/internal/wire/ir"

// brackets finds the end of a JSON object that arrives in pieces, and reads each byte only once.
type brackets struct {
	read              int // bytes of the text
	depth             int
	inString, escaped bool
	closed            bool
}

// closedIn reports whether text holds the end of its object. Between calls, text may only grow.
func (b *brackets) closedIn(text ir.Text) bool {
	for _, c := range text[b.read:].Plain() {
		switch {
		case b.escaped:
			b.escaped = false
		case c == '"':
			b.inString = !b.inString
		case b.inString:
			b.escaped = c == '\\'
		case c == '{':
			b.depth++
		case c == '}':
			b.depth--
			b.closed = b.closed || b.depth == 0
		}
	}
	b.read = len(text)
	return b.closed
}
