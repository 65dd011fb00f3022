package gemini

import (
	"bytes"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

const (
	signatureKey = "thoughtSignature"
	// placeholder is the signature that Google documents for a call that Gemini did not make.
	placeholder       = "skip_thought_signature_validator"
	quotedPlaceholder = `"` + placeholder + `"`
	// callersPlaceholder is the same in base64, which Gemini also takes. An SDK that decodes the field as
	// standard base64, such as Go's, would fail on the underscores of the other.
	callersPlaceholder = "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I="
)

// isPlaceholder reports whether a signature, given as JSON, is one that any account takes.
func isPlaceholder(signature []byte) bool {
	return string(signature) == quotedPlaceholder || string(signature) == `"`+callersPlaceholder+`"`
}

var _ ir.Unsealer = Format{}

// unsealer gathers the edits to one request.
type unsealer struct {
	jsonscan.Scanner
	body   []byte
	edits  splice.List
	called bool // The turn that is being read has had a call.
}

// member is where a member of a part is. Its span begins at the end of the one before, or after the brace.
type member struct {
	span, value splice.Span
	isSignature bool
}

// Unseal implements ir.Unsealer. A call's signature gives way to the placeholder, which a turn's first call
// also gets if it has none. Other parts need no signature, and lose theirs.
func (Format) Unseal(body []byte, _ *ir.Target) ([]byte, string) {
	u := unsealer{Scanner: jsonscan.New(body, jsonscan.MaxDepth), body: body}
	for key := range u.Members() {
		if string(key) != "contents" {
			continue
		}
		for range u.OneOrMany() {
			u.readTurn()
		}
	}
	if u.End() != nil || len(u.edits) == 0 {
		return body, ""
	}
	return bytes.Join(u.edits.Apply(body), nil), signatureKey
}

func (u *unsealer) readTurn() {
	u.called = false
	for key := range u.Members() {
		if string(key) != "parts" {
			continue
		}
		for range u.OneOrMany() {
			u.readPart()
		}
	}
}

func (u *unsealer) readPart() {
	var members []member
	var isCall bool
	end := u.Offset() + len("{")
	for key := range u.Members() {
		name := camelCase(string(key))
		isCall = isCall || name == "functionCall" && u.Peek() == '{'
		start := u.Offset()
		u.Skip()
		members = append(members, member{
			span:        splice.Span{Start: end, End: u.Offset()},
			value:       splice.Span{Start: start, End: u.Offset()},
			isSignature: name == signatureKey,
		})
		end = u.Offset()
	}
	if isCall {
		u.signCall(members)
	} else {
		u.removeSignatures(members)
	}
}

func (u *unsealer) signCall(members []member) {
	needsSignature := !u.called
	u.called = true
	for _, m := range members {
		if !m.isSignature {
			continue
		}
		needsSignature = false
		if !isPlaceholder(u.body[m.value.Start:m.value.End]) {
			u.edits = u.edits.Replace(m.value, quotedPlaceholder)
		}
	}
	if needsSignature {
		end := members[len(members)-1].span.End
		u.edits = append(u.edits, splice.Insert(end, `,"`+signatureKey+`":`+quotedPlaceholder))
	}
}

func (u *unsealer) removeSignatures(members []member) {
	kept := 0
	for i, m := range members {
		if m.isSignature {
			u.edits = u.edits.Replace(m.span, "")
			continue
		}
		if becomesFirst := kept == 0 && i > 0; becomesFirst {
			comma := m.span.Start + bytes.IndexByte(u.body[m.span.Start:], ',')
			u.edits = u.edits.Replace(splice.Span{Start: comma, End: comma + 1}, "")
		}
		kept++
	}
	if kept == 0 && len(members) > 0 {
		// Gemini refuses a part that holds nothing.
		u.edits = append(u.edits, splice.Insert(members[len(members)-1].span.End, `"text":""`))
	}
}
