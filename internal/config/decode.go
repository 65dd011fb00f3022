package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/weir/weir/internal/suggest"
)

const (
	maxExpansion = 16 << 20 // of a file, once its aliases and variables are spelt out
	nodeCost     = 32       // what a key or a value counts toward that, besides its text
	maxKeyLength = 256
)

// decoder fills Go values from YAML nodes. Unlike the YAML library's own, it carries on after any
// problem, speaks of keys and not of Go types, and remembers where each setting came from.
type decoder struct {
	env      func(string) (string, bool)
	budget   int // what is left of maxExpansion
	problems problems
}

func (d *decoder) spend(bytes int) bool {
	d.budget -= nodeCost + bytes
	return d.budget >= 0
}

// decode sets v from n, which is the value at p. A null leaves v as it is.
func (d *decoder) decode(p *place, n *yaml.Node, v reflect.Value) {
	if n = dealias(n); !d.spend(len(n.Value)) || isNull(n) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(p, n, v.Elem())
	case reflect.Struct:
		d.decodeStruct(p, n, v)
	case reflect.Map:
		v.Set(reflect.MakeMap(v.Type()))
		for _, e := range d.entries(p, n) {
			if strings.Contains(e.key.Value, "${") {
				d.problems.add(e.key, p.path, "${NAME} works in values, not in names")
			}
			item := reflect.New(v.Type().Elem()).Elem()
			d.decode(p.child(e.key.Value, e.key), e.value, item)
			v.SetMapIndex(reflect.ValueOf(e.key.Value).Convert(v.Type().Key()), item)
		}
	case reflect.Slice:
		if d.expect(p, n, yaml.SequenceNode, "a list, as in [a, b]") {
			v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
			for i, item := range n.Content {
				d.decode(p.child(strconv.Itoa(i), item), item, v.Index(i))
			}
		}
	default:
		if d.expect(p, n, yaml.ScalarNode, "a single value") {
			d.decodeScalar(p, n.Value, v)
		}
	}
}

func (d *decoder) expect(p *place, n *yaml.Node, kind yaml.Kind, what string) bool {
	if n.Kind != kind {
		d.unreadable(p, "must be "+what)
	}
	return n.Kind == kind
}

func (d *decoder) unreadable(p *place, text string) {
	p.unread = true
	d.problems.add(p.node, p.path, text)
}

func (d *decoder) decodeStruct(p *place, n *yaml.Node, v reflect.Value) {
	entries := d.entries(p, n)
	for _, e := range entries {
		key := e.key.Value
		if field := fieldFor(v, key); field.IsValid() {
			d.decode(p.child(key, e.key), e.value, field)
			continue
		}
		if len(p.path) == 0 && strings.HasPrefix(key, "x-") { // a home for anchors
			continue
		}
		meant, text := unknownKey(v, key)
		d.problems.add(e.key, p.path, text)
		if meant != "" && !slices.ContainsFunc(entries, func(e entry) bool { return e.key.Value == meant }) {
			// Read it as what was meant, so that nothing else misses it. That is a guess, so
			// whatever seems wrong inside is left unsaid.
			guess, before := p.child(meant, e.key), len(d.problems)
			d.decode(guess, e.value, fieldFor(v, meant))
			guess.unread, d.problems = true, d.problems[:before]
		}
	}
}

// unknownKey says what is wrong with a key that the struct v lacks, and which may have been meant.
func unknownKey(v reflect.Value, key string) (meant, text string) {
	var known []string
	for f := range fields(v) {
		known = append(known, keyOf(f))
	}
	if i := strings.IndexAny(key, ":= "); i >= 0 && slices.Contains(known, key[:i]) {
		// The rest is its value, which may be a secret.
		return key[:i], fmt.Sprintf("%q needs a colon and a space after it", key[:i])
	}
	key, _, _ = strings.Cut(key, ":")
	text = fmt.Sprintf("unknown key %q", key)
	for f, section := range fields(v) {
		if section.Kind() == reflect.Struct && fieldFor(section, key).IsValid() {
			return "", text + "; it belongs under " + keyOf(f)
		}
	}
	if meant = suggest.Closest(key, known); meant != "" {
		return meant, text + suggest.Hint(key, known)
	}
	return "", text + "; the keys here are " + strings.Join(known, ", ")
}

type entry struct{ key, value *yaml.Node }

// entries returns the keys and values of the mapping n, and then those that it merges in with "<<".
// The first of each key wins.
func (d *decoder) entries(p *place, n *yaml.Node) (entries []entry) {
	taken, visited := map[string]bool{}, map[*yaml.Node]bool{}
	for pending := []*yaml.Node{n}; len(pending) > 0 && d.spend(0); {
		n, pending = dealias(pending[len(pending)-1]), pending[:len(pending)-1]
		if visited[n] || !d.expect(p, n, yaml.MappingNode, `a set of "key: value" pairs`) {
			continue
		}
		visited[n] = true
		lines := map[string]int{}
		for pair := range slices.Chunk(n.Content, 2) {
			key, value := dealias(pair[0]), dealias(pair[1])
			switch first, repeated := lines[key.Value]; {
			case !d.spend(len(key.Value)):
				return nil
			case key.Kind != yaml.ScalarNode || len(key.Value) > maxKeyLength:
				d.problems.add(key, p.path, fmt.Sprintf("a key must be a name of at most %d bytes", maxKeyLength))
				continue
			case repeated:
				d.problems.add(pair[0], p.path, fmt.Sprintf("%q is already set on line %d", key.Value, first))
				continue
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				for _, source := range slices.Backward(value.Content) {
					pending = append(pending, source)
				}
			case key.Tag == "!!merge":
				pending = append(pending, value)
			case !taken[key.Value]:
				taken[key.Value] = true
				entries = append(entries, entry{key, value})
			}
			lines[key.Value] = key.Line
		}
	}
	return entries
}
