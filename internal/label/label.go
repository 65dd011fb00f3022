// Package label bounds the names that callers can bring into metrics and displays.
package label

import "strings"

// Other stands for the names that a Set has no room for.
const Other = "(other)"

// Set admits the first Most names that it is shown, and never forgets one. A name therefore has the same
// label for as long as the Set lasts, and a caller who makes names up cannot add labels without end.
// It is ready for use once Most is set, and is not safe for concurrent use.
type Set struct {
	// Most is how many names are admitted, not counting the empty one.
	Most int

	labels map[string]string // of the admitted names
}

// Of returns the label for name, or Other if there is no room for it. The label is the name made valid
// UTF-8, which Prometheus requires. The empty name is always admitted.
func (s *Set) Of(name string) string {
	if name == "" {
		return ""
	}
	if label, admitted := s.labels[name]; admitted {
		return label
	}
	if len(s.labels) == s.Most {
		return Other
	}
	if s.labels == nil {
		s.labels = map[string]string{}
	}
	label := strings.ToValidUTF8(name, "\uFFFD")
	s.labels[name] = label
	return label
}
