package batch

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// spelling is one way of writing JSON with no spaces. All of them keep its meaning.
type spelling struct {
	order   func(a, b member) int                // of an object's members
	escapes func(r rune) bool                    // whether a character is escaped that need not be
	number  func(key []byte, text string) string // key is that of the number's member, if it has one
}

// member is part of an object. Its key is unescaped, and its value is JSON.
type member struct{ key, value []byte }

// canonical is the spelling that gives the same text for any two that mean the same.
var canonical = spelling{order: byKey, escapes: escapesNothing, number: scientific}

func byKey(a, b member) int { return bytes.Compare(a.key, b.key) }

func escapesNothing(rune) bool { return false }

// scientific writes a number as its significant digits and a power of ten, so 1.50 is 15e-1. It works on
// the digits, because a float64 cannot tell large integers apart.
func scientific(_ []byte, text string) string {
	mantissa, power, hasPower := strings.Cut(strings.ToLower(text), "e")
	exponent, err := strconv.ParseInt(power, 10, 32)
	if hasPower && err != nil {
		return text
	}
	unsigned := strings.TrimPrefix(mantissa, "-")
	sign := mantissa[:len(mantissa)-len(unsigned)]
	whole, fraction, _ := strings.Cut(unsigned, ".")
	digits := strings.TrimLeft(whole+fraction, "0")
	significant := strings.TrimRight(digits, "0")
	if significant == "" {
		return "0"
	}
	exponent += int64(len(digits) - len(significant) - len(fraction))
	return sign + significant + "e" + strconv.FormatInt(exponent, 10)
}

// appendValue respells a value that canRespell has passed. key is that of its member, or nil.
func (sp spelling) appendValue(b, key, value []byte) []byte {
	s := jsonscan.New(value, jsonscan.MaxDepth)
	switch first := s.Peek(); {
	case first == '{':
		return sp.appendObject(b, &s)
	case first == '[':
		b = append(b, '[')
		for i := range s.Elements() {
			if i > 0 {
				b = append(b, ',')
			}
			b = sp.appendValue(b, nil, s.Skip())
		}
		return append(b, ']')
	case first == '"':
		return sp.appendString(b, jsonscan.Unescape(s.Str()))
	case first == '-' || jsonscan.IsDigit(first):
		return append(b, sp.number(key, string(s.Skip()))...)
	}
	return append(b, s.Skip()...)
}

func (sp spelling) appendObject(b []byte, s *jsonscan.Scanner) []byte {
	var members []member
	for key := range s.Members() {
		members = append(members, member{key, s.Skip()})
	}
	slices.SortStableFunc(members, sp.order) // If a key is repeated, the order of its values matters.
	b = append(b, '{')
	for i, m := range members {
		if i > 0 {
			b = append(b, ',')
		}
		b = sp.appendString(b, m.key)
		b = append(b, ':')
		b = sp.appendValue(b, m.key, m.value)
	}
	return append(b, '}')
}

func (sp spelling) appendString(b, text []byte) []byte {
	const (
		shortEscaped = "\"\\/\b\f\n\r\t"
		shortEscapes = `"\/bfnrt`
	)
	b = append(b, '"')
	for _, r := range string(text) {
		mustEscape := r < ' ' || r == '"' || r == '\\'
		if !mustEscape && !sp.escapes(r) {
			b = utf8.AppendRune(b, r)
		} else if i := strings.IndexRune(shortEscaped, r); i >= 0 {
			b = append(b, '\\', shortEscapes[i])
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				b = fmt.Appendf(b, `\u%04x`, unit)
			}
		}
	}
	return append(b, '"')
}
