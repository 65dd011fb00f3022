package redact

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
)

// secret is one credential, and the means to find it. A server that echoes a key may escape its
// punctuation: PHP writes a slash as \/, .NET writes a plus as \u002B, and a URL has %2B.
type secret struct {
	text string
	// stem is the longest part of text that no encoder escapes. Every spelling holds it, so one quick
	// search clears nearly all text.
	stem []byte
	// spellings matches text however it is escaped. It is nil if text is all stem.
	spellings *regexp.Regexp
}

func newSecret(text string) secret {
	s := secret{text: text}
	for part := range strings.FieldsFuncSeq(text, mayBeEscaped) {
		if len(part) > len(s.stem) {
			s.stem = []byte(part)
		}
	}
	if len(s.stem) < len(text) {
		s.spellings = spellingsOf(text)
	}
	return s
}

// mayBeEscaped reports whether r is other than a letter, a digit or a mark that URLs leave unreserved.
func mayBeEscaped(r rune) bool {
	isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	isDigit := '0' <= r && r <= '9'
	return !isLetter && !isDigit && !strings.ContainsRune("-_.~", r)
}

// spellingsOf allows for several backslashes, as in an error that quotes another's JSON.
func spellingsOf(text string) *regexp.Regexp {
	var pattern strings.Builder
	for _, r := range text {
		if mayBeEscaped(r) {
			fmt.Fprintf(&pattern, `(?:\\+u(?i:%04[1]x)|%%(?i:%02[1]x)|\\*\x{%[1]x})`, r)
		} else {
			pattern.WriteString(regexp.QuoteMeta(string(r)))
		}
	}
	return regexp.MustCompile(pattern.String())
}

// isIn reports whether text holds the secret.
func (s secret) isIn(text []byte) bool {
	return bytes.Contains(text, s.stem) && (s.spellings == nil || s.spellings.Match(text))
}

// isInString is isIn for a string, which it does not copy.
func (s secret) isInString(text string) bool {
	if s.spellings == nil {
		return strings.Contains(text, s.text)
	}
	return s.spellings.MatchString(text)
}

// removeFrom returns a copy of text with the placeholder for the secret.
func (s secret) removeFrom(text []byte) []byte {
	if s.spellings == nil {
		return bytes.ReplaceAll(text, s.stem, []byte(Placeholder))
	}
	return s.spellings.ReplaceAllLiteral(text, []byte(Placeholder))
}
