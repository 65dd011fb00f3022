package responses

import (
	"bytes"
	"iter"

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

// maxMembers bounds an object. The largest that the format defines has a few dozen members.
const maxMembers = 1024

// eachEntry visits the entries of a valid object or array, and nothing of any other value.
func eachEntry(container ir.Raw, visit func(entry)) {
	s := jsonscan.New(container, jsonscan.MaxDepth)
	end := 0
	read := func(key []byte, start int) {
		valueStart := s.Offset()
		value := bytes.TrimSpace(s.Skip())
		end = valueStart + len(value)
		visit(entry{key: key, value: value, start: start, end: end})
	}
	for key := range s.Members() {
		read(key, end+bytes.IndexByte(container[end:], '"'))
	}
	for range s.Elements() {
		read(nil, s.Offset())
	}
}

func isObject(value ir.Raw) bool { return len(value) > 0 && value[0] == '{' }
func isArray(value ir.Raw) bool  { return len(value) > 0 && value[0] == '[' }
func isString(value ir.Raw) bool { return len(value) > 1 && value[0] == '"' }
func isNull(value ir.Raw) bool   { return string(value) == "null" }
func isTrue(value ir.Raw) bool   { return string(value) == "true" }
func isFalse(value ir.Raw) bool  { return string(value) == "false" }

// objectOf returns the members of an object. It is nil for one that has too many, and for any other value.
func objectOf(value ir.Raw) object {
	if !isObject(bytes.TrimSpace(value)) {
		return nil
	}
	const usualMembers = 6
	members := make(object, 0, usualMembers)
	eachEntry(value, func(e entry) {
		if len(members) <= maxMembers {
			members = append(members, e)
		}
	})
	if len(members) > maxMembers {
		return nil
	}
	return members
}

// elementsOf yields the elements of an array, and nothing for any other value.
func elementsOf(value ir.Raw) iter.Seq[ir.Raw] {
	return func(yield func(ir.Raw) bool) {
		more := isArray(value)
		eachEntry(value, func(e entry) { more = more && yield(e.value) })
	}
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
	edited := make(ir.Raw, 0, len(container))
	passed := 0 // All before this has been copied or left out.
	keptAny := false
	eachEntry(container, func(e entry) {
		if passed == 0 {
			edited = append(edited, container[:e.start]...)
		}
		if !keptAny {
			passed = e.start // No comma comes before the first entry that stays.
		}
		if value := change(e); len(value) > 0 {
			edited = append(edited, container[passed:e.end-len(e.value)]...)
			edited = append(edited, value...)
			keptAny = true
		}
		passed = e.end
	})
	return append(edited, container[passed:]...)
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
