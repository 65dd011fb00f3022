package responses

import (
	"bytes"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// entry is a member of an object, or an element of an array. With its key, it lies from start up to end.
type entry struct {
	key        []byte
	value      ir.Raw
	start, end int
}

// object is the members of a JSON object. What most members of this format mean depends on a "type" that may
// come after them, so an object is split up first and read afterwards.
type object []entry

// split returns the entries of an object or an array, and none for any other value.
func split(container ir.Raw) []entry {
	var entries []entry
	s := jsonscan.New(container, jsonscan.MaxDepth)
	end := 0
	read := func(key []byte, start int) {
		valueStart := s.Offset()
		value := bytes.TrimSpace(s.Skip())
		end = valueStart + len(value)
		entries = append(entries, entry{key: key, value: value, start: start, end: end})
	}
	for key := range s.Members() {
		read(key, end+bytes.IndexByte(container[end:], '"'))
	}
	for range s.Elements() {
		read(nil, s.Offset())
	}
	if s.End() != nil {
		return nil
	}
	return entries
}

func isObject(value ir.Raw) bool { return len(value) > 0 && value[0] == '{' }
func isArray(value ir.Raw) bool  { return len(value) > 0 && value[0] == '[' }
func isString(value ir.Raw) bool { return len(value) > 1 && value[0] == '"' }
func isNull(value ir.Raw) bool   { return string(value) == "null" }
func isTrue(value ir.Raw) bool   { return string(value) == "true" }
func isFalse(value ir.Raw) bool  { return string(value) == "false" }

// objectOf returns the members of an object, and none for any other value.
func objectOf(value ir.Raw) object {
	if !isObject(bytes.TrimSpace(value)) {
		return nil
	}
	return split(value)
}

// elementsOf returns the elements of an array, and none for any other value.
func elementsOf(value ir.Raw) []entry {
	if !isArray(value) {
		return nil
	}
	return split(value)
}

// textOf returns the inside of a string, and nil for any other value.
func textOf(value ir.Raw) ir.Text {
	if !isString(value) {
		return nil
	}
	return ir.Text(value[1 : len(value)-1 : len(value)-1])
}

// get returns a member's value, or nil if it is absent or null. Of several with one key, the last counts.
func (o object) get(key string) (value ir.Raw) {
	for i := range o {
		if string(o[i].key) == key {
			value = o[i].value
		}
	}
	if isNull(value) {
		return nil
	}
	return value
}

// text returns a member that is a string, still escaped.
func (o object) text(key string) ir.Text { return textOf(o.get(key)) }

// word returns a copy of a member that is a string, without its escapes.
func (o object) word(key string) string { return o.text(key).String() }

// edit returns an object or an array with each value replaced by what change gives for it. An entry for which
// that is empty is taken out. Every other byte stays.
func edit(container ir.Raw, change func(e entry) ir.Raw) ir.Raw {
	entries := split(container)
	if len(entries) == 0 {
		return container
	}
	edited := append(make(ir.Raw, 0, len(container)), container[:entries[0].start]...)
	keptAny := false
	for i, e := range entries {
		value := change(e)
		if len(value) == 0 {
			continue
		}
		from := e.start
		if keptAny {
			from = entries[i-1].end // This takes in the comma.
		}
		edited = append(edited, container[from:e.end-len(e.value)]...)
		edited = append(edited, value...)
		keptAny = true
	}
	return append(edited, container[entries[len(entries)-1].end:]...)
}

// without returns an object that lacks the member of that key.
func without(container ir.Raw, key string) ir.Raw {
	return edit(container, func(e entry) ir.Raw {
		if string(e.key) == key {
			return nil
		}
		return e.value
	})
}
