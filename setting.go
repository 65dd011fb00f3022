package weir

import (
	"fmt"
	"maps"
	"math"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/weir/weir/internal/suggest"
)

// This file has the checks that any setting may need. Which setting gets which is in validate.go.

// setting is a place in a Config, at which problems can be recorded.
type setting struct {
	path  []string
	found *[]*ConfigError
}

func (s setting) at(keys ...string) setting {
	return setting{path: slices.Concat(s.path, keys), found: s.found}
}

func (s setting) fail(format string, args ...any) {
	*s.found = append(*s.found, &ConfigError{Path: s.path, Problem: fmt.Sprintf(format, args...)})
}

// check records a problem unless ok, which it returns.
func (s setting) check(ok bool, format string, args ...any) bool {
	if !ok {
		s.fail(format, args...)
	}
	return ok
}

// url parses raw, or records why it cannot and returns nil. The parser's own message would quote raw.
func (s setting) url(raw string, schemes ...string) *url.URL {
	u, err := url.Parse(raw)
	scheme, _, _ := strings.Cut(raw, "://")
	switch {
	case !slices.Contains(schemes, strings.ToLower(scheme)):
		s.fail("must begin with %s://", strings.Join(schemes, ":// or "))
	case err != nil, strings.Contains(raw, " "):
		s.fail("is not a valid URL")
	case u.Hostname() == "":
		s.fail("has no host")
	default:
		return u
	}
	return nil
}

// wellFormed checks what holds throughout v: numbers are finite and not negative, and names not empty.
func (s setting) wellFormed(v reflect.Value) {
	v = reflect.Indirect(v)
	switch v.Kind() {
	case reflect.Int, reflect.Int64:
		s.check(v.Int() >= 0, "must not be negative")
	case reflect.Float64:
		s.check(!math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0), "must be a finite number")
		s.check(v.Float() >= 0, "must not be negative")
	case reflect.Map:
		for name, item := range v.Seq2() {
			s.check(name.String() != "", "a name must not be empty")
			s.at(name.String()).wellFormed(item)
		}
	case reflect.Struct:
		for f, field := range v.Fields() {
			if f.Anonymous {
				s.wellFormed(field)
			} else {
				s.at(f.Tag.Get("yaml")).wellFormed(field)
			}
		}
	}
}

// oneOf checks that word is empty or known.
func oneOf[T ~string](s setting, kind string, word T, known ...T) {
	if word == "" || slices.Contains(known, word) {
		return
	}
	names := make([]string, len(known))
	for i, k := range known {
		names[i] = string(k)
	}
	hint := suggest.Hint(string(word), names)
	if hint == "" && len(names) > 0 && len(names) <= maxChoices {
		hint = "; choose from " + strings.Join(names, ", ")
	}
	s.fail("unknown %s %q%s", kind, word, hint)
}

// refersTo checks that name is empty or a key of known.
func refersTo[V any](s setting, kind, name string, known map[string]V) {
	if _, ok := known[name]; !ok && name != "" {
		oneOf(s, kind, name, slices.Sorted(maps.Keys(known))...)
	}
}
