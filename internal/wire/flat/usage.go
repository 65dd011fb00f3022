package flat

import (
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

// The member of stream_options that asks for usage, and stream_options with only that.
const (
	includeUsage = `"include_usage":true`
	usageOptions = "{" + includeUsage + "}"
)

// readStreamOptions works out how Weir would ask for usage, unless the caller does. A value of
// the wrong type is left for the provider to interpret or refuse.
func (r *reader) readStreamOptions(s *jsonscan.Scanner) {
	ask := &r.request.Layout.AskUsage
	if s.Peek() != '{' {
		if value, at := readValue(s); string(value) == "null" {
			*ask = splice.Splice{At: at, Text: usageOptions}
		}
		return
	}
	newMember := includeUsage
	given := false
	for key := range s.Members() {
		newMember = "," + includeUsage
		if string(key) != "include_usage" {
			continue
		}
		given = true
		value, at := readValue(s)
		*ask = splice.Splice{}
		if string(value) == "false" || string(value) == "null" {
			*ask = splice.Splice{At: at, Text: "true"}
		}
	}
	if !given {
		closingBrace := s.Offset() - 1
		*ask = splice.Insert(closingBrace, newMember)
	}
}

// readValue moves past any value, and returns its text and its place.
func readValue(s *jsonscan.Scanner) ([]byte, splice.Span) {
	start := s.Offset()
	value := s.Skip()
	return value, splice.Span{Start: start, End: s.Offset()}
}
