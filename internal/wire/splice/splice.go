// Package splice edits a JSON text without decoding it, so that every byte outside the edits stays as
// it was.
package splice

import (
	"bytes"
	"slices"
)

// whiteSpace is all that JSON allows between its tokens.
const whiteSpace = " \t\r\n"

// Span is the range of bytes from Start up to End in a text. The zero Span stands for an absent value.
type Span struct{ Start, End int }

// Present reports whether the span is that of something in the text.
func (s Span) Present() bool { return s != Span{} }

// HoldsValue reports whether the span is that of a value in text other than null.
func (s Span) HoldsValue(text []byte) bool { return s.Present() && text[s.Start] != 'n' }

// Whole returns the span of all of a text.
func Whole(text []byte) Span { return Span{End: len(text)} }

// Splice is text to put in place of a span. An empty span makes it an insertion.
type Splice struct {
	At   Span
	Text string
}

// Insert returns the splice that puts text before the byte at an offset.
func Insert(offset int, text string) Splice {
	return Splice{At: Span{Start: offset, End: offset}, Text: text}
}

// List is the splices for one text. They may come in any order, but must not overlap. Insertions at
// the same place keep their order. Its methods return the longer list, as append does.
type List []Splice

// Replace adds the splice that puts text in place of a span.
func (l List) Replace(at Span, text string) List {
	return append(l, Splice{At: at, Text: text})
}

// AddMember adds the splice that gives an object of text a last member. The object must be valid, and
// its span may take in white space around it. The name must need no escapes, and the value is JSON.
func (l List) AddMember(text []byte, object Span, name, value string) List {
	closing := len(bytes.TrimRight(text[:object.End], whiteSpace)) - 1
	wasEmpty := bytes.HasSuffix(bytes.TrimRight(text[:closing], whiteSpace), []byte("{"))
	addedTo := slices.ContainsFunc(l, func(s Splice) bool { return s.At.Start == closing })
	comma := ","
	if wasEmpty && !addedTo {
		comma = ""
	}
	return append(l, Insert(closing, comma+`"`+name+`":`+value))
}

// Apply returns the edited text, in pieces that share memory with text. It sorts the list.
func (l List) Apply(text []byte) [][]byte {
	slices.SortStableFunc(l, func(a, b Splice) int { return a.At.Start - b.At.Start })
	pieces := make([][]byte, 0, 2*len(l)+1)
	done := 0
	for _, s := range l {
		if s.At.Start > done {
			pieces = append(pieces, text[done:s.At.Start])
		}
		pieces = append(pieces, []byte(s.Text))
		done = s.At.End
	}
	return append(pieces, text[done:])
}
