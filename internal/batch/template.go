package batch

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// bracesHint ends the errors that a brace can cause if it was meant as text.
const bracesHint = `for a brace that is only text, write it twice, as in {{"label": "spam"}}`

// template is text in which {name} stands for a row's cell, and {{ and }} for a brace.
type template struct {
	names []string // of its placeholders, in order
	texts []string // before each of them, and after the last
}

func parseTemplate(source string) (template, error) {
	if !utf8.ValidString(source) {
		return template{}, errors.New("it is not UTF-8")
	}
	var t template
	var text strings.Builder
	for rest := source; rest != ""; {
		switch {
		case strings.HasPrefix(rest, "{{"), strings.HasPrefix(rest, "}}"):
			text.WriteByte(rest[0])
			rest = rest[2:]
		case rest[0] == '{' || rest[0] == '}':
			name, after, ok := cutPlaceholder(rest)
			if !ok {
				at := utf8.RuneCountInString(source[:len(source)-len(rest)]) + 1
				return template{}, fmt.Errorf("the brace at character %d, in %#.24q, is not part of a {column}; %s", at, rest, bracesHint)
			}
			t.names = append(t.names, name)
			t.texts = append(t.texts, text.String())
			text.Reset()
			rest = after
		default:
			text.WriteByte(rest[0])
			rest = rest[1:]
		}
	}
	t.texts = append(t.texts, text.String())
	return t, nil
}

// cutPlaceholder takes a placeholder from the start of text, if it has one there.
func cutPlaceholder(text string) (name, rest string, ok bool) {
	text, opened := strings.CutPrefix(text, "{")
	name, rest, closed := strings.Cut(text, "}")
	name = strings.TrimSpace(name)
	isJSON := strings.HasPrefix(name, `"`)
	isName := name != "" && !isJSON && !strings.Contains(name, "{")
	return name, rest, opened && closed && isName
}

// fill returns the text with each placeholder's cell in its place. Nothing in a cell has a meaning.
func (t template) fill(cell func(name string) string) string {
	var b strings.Builder
	for i, name := range t.names {
		b.WriteString(t.texts[i])
		b.WriteString(cell(name))
	}
	b.WriteString(t.texts[len(t.names)])
	return b.String()
}
