package splice

import (
	"bytes"
	"strings"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// A Change returns the JSON that is to take the place of a value. Nil stands for an absent value, on
// either side.
type Change func(value []byte) []byte

// Editor changes the fields of a JSON object by their paths, which have dots between the keys. The keys of
// a path must need no escapes.
type Editor struct {
	// Text is the object, which must be valid. An edit replaces it, and never writes to its memory.
	Text []byte
	// EitherCase takes camelCase and snake_case for the same key, as the JSON form of protocol buffers does.
	EitherCase bool
}

// Edit applies change to a field, and reports whether that has changed the text. A key that occurs twice is
// changed in both places, since readers differ in which they heed. Objects that are missing or null on the
// way are made if need be. Any other value on the way is left as it is.
func (e *Editor) Edit(path string, change Change) (changed bool) {
	edited := e.editObject(e.Text, path, change)
	changed = !bytes.Equal(edited, e.Text)
	e.Text = edited
	return changed
}

// Get returns the value of a field, or nil.
func (e *Editor) Get(path string) (found []byte) {
	e.editObject(e.Text, path, func(value []byte) []byte {
		found = value
		return value
	})
	return found
}

func (e *Editor) editObject(object []byte, path string, change Change) []byte {
	name, rest, isNested := strings.Cut(path, ".")
	if isNested {
		change = e.within(rest, change)
	}

	var edits List
	found := false
	anyKept := false
	previousEnd := bytes.IndexByte(object, '{') + 1
	s := jsonscan.New(object, jsonscan.MaxDepth)
	for key := range s.Members() {
		isWanted := e.sameKey(key, name)
		start := s.Offset()
		value := bytes.TrimRight(s.Skip(), whiteSpace)
		at := Span{Start: start, End: start + len(value)}
		next := value
		if isWanted {
			found = true
			next = change(value)
		}

		if next == nil {
			edits = edits.Replace(Span{Start: previousEnd, End: at.End}, "") // The comma before it goes too.
		} else {
			if becomesFirst := !anyKept && len(edits) > 0; becomesFirst {
				comma := previousEnd + bytes.IndexByte(object[previousEnd:], ',')
				edits = edits.Replace(Span{Start: comma, End: comma + 1}, "")
			}
			if isWanted && !bytes.Equal(next, value) {
				edits = edits.Replace(at, string(next))
			}
			anyKept = true
		}
		previousEnd = at.End
	}
	if !found {
		if added := change(nil); added != nil {
			edits = edits.AddMember(object, Whole(object), name, string(added))
		}
	}
	if len(edits) == 0 {
		return object
	}
	return bytes.Join(edits.Apply(object), nil)
}

// within returns the Change of an object that applies change at a path inside it.
func (e *Editor) within(path string, change Change) Change {
	return func(value []byte) []byte {
		const empty = "{}"
		switch {
		case value == nil, string(value) == "null":
			if made := e.editObject([]byte(empty), path, change); string(made) != empty {
				return made
			}
		case value[0] == '{':
			return e.editObject(value, path, change)
		}
		return value
	}
}

func (e *Editor) sameKey(key []byte, name string) bool {
	if !e.EitherCase {
		return string(key) == name
	}
	return strings.EqualFold(strings.ReplaceAll(string(key), "_", ""), strings.ReplaceAll(name, "_", ""))
}
