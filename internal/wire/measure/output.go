package measure

import "github.com/weir/weir/internal/wire/jsonscan"

// Output adds up what a model has made, in a reply or in one event. The zero Output is nothing.
type Output struct {
	// Any says that there is content of some kind, even if none of it is text.
	Any bool
	// Bytes is the length of the text.
	Bytes int
}

// Read adds a value whose strings are the model's text, but for ids, signatures and the like.
func (o *Output) Read(s *jsonscan.Scanner) { o.read(s, true) }

// ReadOpaque adds a value that is content, but whose length says nothing of the tokens that were made.
func (o *Output) ReadOpaque(s *jsonscan.Scanner) { o.read(s, false) }

func (o *Output) read(s *jsonscan.Scanner, isText bool) {
	switch s.Peek() {
	case '"':
		inside := s.Str()
		if len(inside) == 0 {
			return
		}
		o.Any = true
		if isText {
			o.Bytes += Text(inside)
		}
	case '[':
		for range s.Elements() {
			o.read(s, isText)
		}
	case '{':
		for key := range s.Members() {
			switch string(key) {
			case "type", "role", "status", "format":
				// These describe content, and come before there is any.
			case "id", "call_id", "data", "result", "extra_content", "logprobs",
				"encrypted_content", "signature", "thoughtSignature":
				o.read(s, false)
			default:
				o.read(s, isText)
			}
		}
	}
}
