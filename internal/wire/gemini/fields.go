package gemini

import (
	"bytes"
	"encoding/json"
	"iter"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// fieldScanner reads a request as Gemini does: a key has two spellings, null means absent, and a list may be
// a single value. A value of the wrong type stops it, with a mistake that names the field.
type fieldScanner struct{ jsonscan.Scanner }

// fields yields the keys of an object in camel case, but for those whose value is null.
func (s *fieldScanner) fields(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		s.require(s.Peek() == '{', name, "an object")
		for key := range s.Members() {
			if s.Peek() != 'n' {
				yield(camelCase(string(key)))
			}
		}
	}
}

// require stops the scanner unless the named field is what it must be.
func (s *fieldScanner) require(holds bool, name, what string) {
	if !holds {
		s.Fail(`"` + name + `" must be ` + what)
	}
}

func (s *fieldScanner) text(name string) ir.Text {
	s.require(s.Peek() == '"', name, "a string")
	return s.Str()
}

func (s *fieldScanner) plain(name string) string { return s.text(name).String() }

func (s *fieldScanner) object(name string) ir.Raw {
	s.require(s.Peek() == '{', name, "an object")
	return s.Skip()
}

// number also takes one that is in quotes, as Gemini does.
func (s *fieldScanner) number(name string) ir.Raw {
	value := unquoteNumber(s.Skip())
	s.require(isNumber(value), name, "a number")
	return value
}

// unquoteNumber returns the number that is in a string, and any other value as it is.
func unquoteNumber(value []byte) []byte {
	if inside := bytes.Trim(value, `" `); isNumber(inside) {
		return inside
	}
	return value
}

func isNumber(value []byte) bool {
	return len(value) > 0 && (value[0] == '-' || jsonscan.IsDigit(value[0])) && json.Valid(value)
}

func camelCase(key string) string {
	if !strings.Contains(key, "_") {
		return key
	}
	words := strings.Split(key, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

// asText returns a valid JSON value as text, without the white space that would cost tokens.
func asText(value []byte) ir.Text {
	var compact bytes.Buffer
	_ = json.Compact(&compact, value) // An invalid value leaves it empty.
	return ir.Quote(compact.Bytes())
}
