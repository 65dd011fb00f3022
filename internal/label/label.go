// Package label bounds the names that callers can bring into metrics and displays.
package label

import "strings"

// Other stands for the names that a Set has no room for.
const Other = "(other)"

// Set admits the first so many names that it is shown. It is not safe for concurrent use.
type Set struct {
	Most  int
	names map[string]string
}

// Of returns name as valid UTF-8, or Other. The empty name is always admitted.
func (s *Set) Of(name string) string {
	clean, known := s.names[name]
	switch {
	case known || name == "":
		return clean
	case len(s.names) == s.Most:
		return Other
	case s.names == nil:
		s.names = map[string]string{}
	}
	s.names[name] = strings.ToValidUTF8(name, "\uFFFD")
	return s.names[name]
}
