// Package flat reads and edits the requests of the formats that keep their settings at the top of the
// body, under the same names: OpenAI's three and Anthropic's.
package flat

import (
	"bytes"
	"slices"
)

// The names under which a request can give its output cap.
const (
	MaxTokens           = "max_tokens"
	MaxOutputTokens     = "max_output_tokens"
	MaxCompletionTokens = "max_completion_tokens"
)

// field is a top-level member that Weir acts on, and the index of its value in a Layout's Marks.
//
// Parsers disagree about which of two equal keys counts, so a repeated field could show Weir one
// request and the provider another. A request that repeats one is refused.
type field int

const (
	modelField field = iota
	streamField
	streamOptionsField
	maxTokensField // The caps come last, in rising order of precedence.
	maxOutputTokensField
	maxCompletionTokensField
	numFields

	firstCapField = maxTokensField
)

var fieldNames = [numFields]string{
	modelField:               "model",
	streamField:              "stream",
	streamOptionsField:       "stream_options",
	maxTokensField:           MaxTokens,
	maxOutputTokensField:     MaxOutputTokens,
	maxCompletionTokensField: MaxCompletionTokens,
}

// fieldNamed returns the field that has exactly this name.
func fieldNamed(name string) (field, bool) {
	i := slices.Index(fieldNames[:], name)
	return field(i), i >= 0
}

// fieldLike ignores letter case, as servers written in Go do: to them "Model" repeats "model".
func fieldLike(key []byte) (field, bool) {
	for f, name := range &fieldNames {
		// A key that folds to the name may be longer than it, but never shorter.
		if len(key) >= len(name) && bytes.EqualFold(key, []byte(name)) {
			return field(f), true
		}
	}
	return 0, false
}
