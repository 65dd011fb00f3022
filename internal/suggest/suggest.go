// Package suggest finds the name that a misspelt one was meant to be.
package suggest

import (
	"fmt"
	"strings"
)

// Hint returns an ending for a message about an unknown word, such as `; did you mean "rpm"?`.
// It is empty if nothing in known is close.
func Hint(word string, known []string) string {
	if name := Closest(word, known); name != "" {
		return fmt.Sprintf("; did you mean %q?", name)
	}
	return ""
}

// Closest returns the first of the names most like word, or "" if none is close. It ignores case.
func Closest(word string, known []string) string {
	word = strings.ToLower(word)
	best, allowed := "", max(1, len(word)/3)
	for _, name := range known {
		// Lengths alone rule out most names, and every name for a huge word.
		if max(len(word)-len(name), len(name)-len(word)) > allowed {
			continue
		}
		if d := distance(word, strings.ToLower(name)); d <= allowed && d < len(name) {
			best, allowed = name, d-1
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			if a[i] == b[j] {
				row[j+1] = old[j]
				continue
			}
			row[j+1] = 1 + min(old[j], old[j+1], row[j])
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], 1+older[j-1])
			}
		}
	}
	return row[len(b)]
}
