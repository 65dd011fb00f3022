// Package prefix matches the name that a request asks for with the names in a configuration. One that ends
// in "*", such as "claude-*", is a prefix: it stands for every name that begins so.
package prefix

import "strings"

// Any is the shortest prefix, which every name has.
const Any = "*"

// Is reports whether a configured name is a prefix.
func Is(key string) bool { return strings.HasSuffix(key, Any) }

// Covers reports whether key is a prefix that stands for name.
func Covers(key, name string) bool {
	start, isPrefix := strings.CutSuffix(key, Any)
	return isPrefix && strings.HasPrefix(name, start)
}

// Match returns the key that stands for name: name itself, or else the longest prefix that covers it.
// It returns "" if there is none.
func Match[V any](configured map[string]V, name string) (key string) {
	if _, isListed := configured[name]; isListed {
		return name
	}
	for other := range configured {
		if len(other) > len(key) && Covers(other, name) {
			key = other
		}
	}
	return key
}
