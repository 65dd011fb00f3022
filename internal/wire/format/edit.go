package format

import "github.com/weir/weir/internal/wire/splice"

// Edit is all that Weir may change in a request. The zero Edit changes nothing.
type Edit struct {
	// Model replaces the request's, or is added if there is none.
	Model string
	// Cap is added as the output cap if the request has none and the operation takes one.
	Cap int
	// CapField is the name under which Cap is added, in a format that has several. It defaults to the
	// oldest of them.
	CapField string
	// RenameCap moves the request's own cap to CapField, in such a format.
	RenameCap bool
	// AskUsage asks for usage at the end of the stream, if CanAskUsage.
	AskUsage bool
}

// maxMarks is the most places that any format notes in a Layout.
const maxMarks = 6

// Layout is what a format notes of a body while it reads it, so that it can edit the body for each
// attempt without reading it again. It holds offsets, and never slices of the body.
type Layout struct {
	// Conversation is the offset of the list of messages, or 0 if there is none.
	Conversation int
	// Model is the model that the body names, where the body is what names it.
	Model string
	// AskUsage asks for usage in a stream that would otherwise lack it. It is zero if there is no need
	// or no way to ask.
	AskUsage splice.Splice
	// Marks is places that occur once. Each format numbers them with constants of its own.
	Marks [maxMarks]splice.Span
	// Miscased has, by the same numbers, the members that would be marks but for the letter case of their
	// keys. It is nearly always nil.
	Miscased map[int]splice.Span
	// Mentions is the values that repeat the name of the model in the path.
	Mentions []splice.Span
}

// CanAskUsage reports whether the reply will lack usage unless Weir asks for it.
func (r *Request) CanAskUsage() bool { return r.Layout.AskUsage.Text != "" }

// Rewrite returns the edited body, in pieces that share memory with Body. Every byte outside the
// edits stays as it was, and new members go last.
func (r *Request) Rewrite(e Edit) [][]byte {
	if !r.IsModelCall() {
		return [][]byte{r.Body}
	}
	return r.Format.Rewrite(r, e)
}
