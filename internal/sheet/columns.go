package sheet

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// maxListed bounds the names in a message.
const maxListed = 100

// ErrNoColumn is wrapped by the error for a name that no column has.
var ErrNoColumn = errors.New("no column")

// Has reports whether a column has that name, in any letter case and spacing.
func (l *Layout) Has(name string) bool { return len(l.matches(name)) > 0 }

// Column returns the index of the column of that name. If several have it, exactly one must be spelled so.
func (l *Layout) Column(name string) (int, error) {
	matches := l.matches(name)
	exact := slices.DeleteFunc(slices.Clone(matches), func(i int) bool { return l.Columns[i] != name })
	switch {
	case len(matches) == 0:
		return 0, fmt.Errorf("%w is named %.80q; %s", ErrNoColumn, name, l.Describe())
	case len(matches) == 1:
		return matches[0], nil
	case len(exact) == 1:
		return exact[0], nil
	}
	return 0, &Error{l.Line, fmt.Sprintf("columns %d and %d are both named %.80q; rename one", matches[0]+1, matches[1]+1, name)}
}

// Describe lists the columns, for a message.
func (l *Layout) Describe() string {
	return fmt.Sprintf("the columns on line %d are %s", l.Line, list(l.Columns))
}

func (l *Layout) matches(name string) []int {
	var matches []int
	name = tidy(name)
	for i, column := range l.Columns {
		if strings.EqualFold(tidy(column), name) {
			matches = append(matches, i)
		}
	}
	return matches
}

// tidy takes out of a name the differences that cannot be seen: in its spaces, its invisible characters,
// and the way that its accents are encoded.
func tidy(name string) string {
	words := strings.FieldsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) })
	return norm.NFC.String(strings.Join(words, " "))
}

func list(names []string) string {
	var quoted []string
	for _, name := range names[:min(len(names), maxListed)] {
		quoted = append(quoted, fmt.Sprintf("%.80q", name))
	}
	if len(names) > maxListed {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-maxListed))
	}
	return strings.Join(quoted, ", ")
}
