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

// A small file can expand to a huge one through aliases and variables, so the decoder's work is bounded.
const (
	maxExpansion = 16 << 20 // bytes of a file, once its aliases and variables are spelt out
	nodeCost     = 32       // what a key or a value counts toward that, besides its text
)

// extensionPrefix begins the top-level keys that Weir ignores. They give YAML anchors a home.
const extensionPrefix = "x-"

// decoder fills Go values from YAML nodes. Unlike the YAML library's own, it carries on after any
// problem, speaks of keys and not of Go types, and remembers where each setting came from. Its methods
// therefore return no errors: they add to problems, and leave the value unset. It serves one file.
type decoder struct {
	fromVariables []string // the values of free form that hold a variable

	env      func(string) (string, bool)
	budget   int // what is left of maxExpansion
	problems problems
}

// spend counts a node of the given size toward maxExpansion, and reports whether decoding may go on.
func (d *decoder) spend(bytes int) bool {
	d.budget -= nodeCost + bytes
	return !d.overBudget()
}

func (d *decoder) overBudget() bool { return d.budget < 0 }

// checkExpansion returns the error for the file of that name, if decoding has stopped at maxExpansion.
func (d *decoder) checkExpansion(name string) error {
	if d.overBudget() {
		return fmt.Errorf("%s: aliases and variables expand to more than %s", name, formatBytes(maxExpansion))
	}
	return nil
}

// decode sets v from n, which is the value at p. A null leaves v as it is.
func (d *decoder) decode(p *place, n *yaml.Node, v reflect.Value) {
	n = dealias(n)
	if !d.spend(len(n.Value)) || isNull(n) {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.decode(p, n, v.Elem())
	case reflect.Struct:
		d.decodeStruct(p, n, v)
	case reflect.Map:
		d.decodeMap(p, n, v)
	case reflect.Slice:
		d.decodeSlice(p, n, v)
	case reflect.Interface:
		if value := d.decodeAny(p, n, 0); value != nil {
			v.Set(reflect.ValueOf(value))
		}
	default:
		d.decodeScalar(p, n, v)
	}
}

func (d *decoder) decodeMap(p *place, n *yaml.Node, v reflect.Value) {
	v.Set(reflect.MakeMap(v.Type()))
	for _, e := range d.entries(p, n) {
		name := e.key.Value
		if strings.Contains(name, "${") {
			d.problems.add(e.key, p.path, "${NAME} works in values, not in names")
		}
		item := reflect.New(v.Type().Elem()).Elem()
		d.decode(p.addChild(name, e.key), e.value, item)
		v.SetMapIndex(reflect.ValueOf(name).Convert(v.Type().Key()), item)
	}
}

func (d *decoder) decodeSlice(p *place, n *yaml.Node, v reflect.Value) {
	if !d.expect(p, n, yaml.SequenceNode, "a list, as in [a, b]") {
		return
	}
	v.Set(reflect.MakeSlice(v.Type(), len(n.Content), len(n.Content)))
	for i, item := range n.Content {
		d.decode(p.addChild(strconv.Itoa(i), item), item, v.Index(i))
	}
}

func (d *decoder) decodeStruct(p *place, n *yaml.Node, v reflect.Value) {
	entries := d.entries(p, n)
	for _, e := range entries {
		key := e.key.Value
		if field := fieldFor(v, key); field.IsValid() {
			d.decode(p.addChild(key, e.key), e.value, field)
			continue
		}
		atTopLevel := len(p.path) == 0
		if atTopLevel && strings.HasPrefix(key, extensionPrefix) {
			continue
		}
		message, meant := unknownKey(v, key)
		d.problems.add(e.key, p.path, message)
		if meant != "" && !hasKey(entries, meant) {
			d.decodeGuess(p.addChild(meant, e.key), e.value, fieldFor(v, meant))
		}
	}
}

// decodeGuess reads the value of a misspelt key as that of the key which was probably meant, so that
// validation does not also report the setting as missing. As this is only a guess, whatever seems wrong
// inside the value is left unsaid.
func (d *decoder) decodeGuess(p *place, n *yaml.Node, v reflect.Value) {
	before := len(d.problems)
	d.decode(p, n, v)
	d.problems = d.problems[:before]
	p.unreadable = true
}

// unknownKey says what is wrong with a key that the struct v lacks. It also returns the key of v that
// was probably meant, or "" if there is none.
//
// YAML reads "api_key:sk-1", which lacks a space, as one key. What follows a colon may therefore be a
// secret, and is never quoted.
func unknownKey(v reflect.Value, key string) (message, meant string) {
	var known []string
	for f := range fields(v) {
		known = append(known, keyOf(f))
	}
	if i := strings.IndexAny(key, ":= "); i >= 0 && slices.Contains(known, key[:i]) {
		meant = key[:i]
		return fmt.Sprintf("%q needs a colon and a space after it", meant), meant
	}

	key, _, _ = strings.Cut(key, ":")
	message = fmt.Sprintf("unknown key %q", key)
	for f, section := range fields(v) {
		if section.Kind() == reflect.Struct && fieldFor(section, key).IsValid() {
			return message + "; it belongs under " + keyOf(f), ""
		}
	}
	meant = suggest.Closest(key, known)
	if meant == "" {
		return message + "; the keys here are " + strings.Join(known, ", "), ""
	}
	return message + suggest.Hint(key, known), meant
}

// expect reports whether n is of the given kind. If it is not, the value at p is rejected.
func (d *decoder) expect(p *place, n *yaml.Node, kind yaml.Kind, description string) bool {
	if n.Kind != kind {
		d.reject(p, "must be "+description)
		return false
	}
	return true
}

// reject records that the value at p cannot be read, and why.
func (d *decoder) reject(p *place, message string) {
	p.unreadable = true
	d.problems.add(p.node, p.path, message)
}
