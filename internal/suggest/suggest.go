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

// bytesPerEdit sets how close a name must be: a word may have one mistake for each so many bytes.
const bytesPerEdit = 3

// Closest returns the first of the names most like word, or "" if none is close. It ignores case.
func Closest(word string, known []string) string {
	word = strings.ToLower(word)
	best := ""
	maxEdits := max(1, len(word)/bytesPerEdit)
	for _, name := range known {
		// Lengths alone rule out most names, and every name for a huge word.
		lengthGap := max(len(word)-len(name), len(name)-len(word))
		if lengthGap > maxEdits {
			continue
		}
		edits := distance(word, strings.ToLower(name))
		// Without this, every word of one letter would be close to a name such as "*".
		keepsSomething := edits < len(name)
		if edits <= maxEdits && keepsSomething {
			best = name
			maxEdits = edits - 1 // A later name must be closer still.
		}
	}
	return best
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b, byte by
// byte. This is the optimal string alignment distance.
//
// It fills the usual table, in which cell j of row i is the distance from a[:i] to b[:j]. A row depends
// on only the two before it, so three are kept and used in turn.
func distance(a, b string) int {
	twoBack := make([]int, len(b)+1)
	previous := make([]int, len(b)+1)
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		twoBack, previous, row = previous, row, twoBack
		row[0] = i
		for j := 1; j <= len(b); j++ {
			if a[i-1] == b[j-1] {
				row[j] = previous[j-1]
				continue
			}
			change := previous[j-1]
			deletion := previous[j]
			insertion := row[j-1]
			row[j] = 1 + min(change, deletion, insertion)

			swapped := i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]
			if swapped {
				row[j] = min(row[j], 1+twoBack[j-2])
			}
		}
	}
	return row[len(b)]
}
