package messages

import (
	"errors"
	"slices"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// object is the members of a JSON object, in order, but for those that are null.
type object struct {
	path    string // as errors and the policy name it
	members []member
}

type member struct {
	name  string
	value ir.Raw
}

// get returns the value of a member, or nil.
func (o object) get(name string) ir.Raw {
	for _, m := range slices.Backward(o.members) {
		if m.name == name {
			return m.value
		}
	}
	return nil
}

func (o object) pathOf(name string) string {
	if o.path == "" {
		return name
	}
	return o.path + "." + name
}

// checker reads values of valid JSON, and notes the first that is missing or has the wrong type. For such a
// value, and for one that is absent, its methods return zero.
type checker struct{ err error }

func (c *checker) fail(path, problem string) {
	if c.err == nil {
		c.err = errors.New(path + " " + problem)
	}
}

// opens reports whether a value is there and begins with first. what is its type, for the error.
func (c *checker) opens(value ir.Raw, first byte, path, what string) bool {
	if len(value) > 0 && value[0] != first {
		c.fail(path, "must be "+what)
		return false
	}
	return len(value) > 0
}

func (c *checker) require(o object, names ...string) {
	for _, name := range names {
		if o.get(name) == nil {
			c.fail(o.pathOf(name), "is missing")
		}
	}
}

func (c *checker) object(path string, value ir.Raw) object {
	o := object{path: path}
	if !c.opens(value, '{', path, "an object") {
		return o
	}
	s := format.ScanPayload(value)
	for name := range s.Members() {
		if s.Peek() != 'n' {
			o.members = append(o.members, member{name: string(name), value: s.Skip()})
		}
	}
	if s.End() != nil {
		c.fail("the JSON", "is nested too deeply")
		o.members = nil
	}
	return o
}

func (c *checker) child(o object, name string) object { return c.object(o.pathOf(name), o.get(name)) }

func (c *checker) array(path string, value ir.Raw) (elements []ir.Raw) {
	if !c.opens(value, '[', path, "an array") {
		return nil
	}
	s := format.ScanPayload(value)
	for range s.Elements() {
		elements = append(elements, s.Skip())
	}
	return elements
}

func (c *checker) text(o object, name string) ir.Text {
	value := o.get(name)
	if !isString(value) {
		c.opens(value, '"', o.pathOf(name), "a string")
		return nil
	}
	return inside(value)
}

func (c *checker) word(o object, name string) string { return c.text(o, name).String() }

// kind returns an object's type, which it must have.
func (c *checker) kind(o object) string {
	c.require(o, "type")
	return c.word(o, "type")
}

// rawObject returns a member that must be an object, as it was written.
func (c *checker) rawObject(o object, name string) ir.Raw {
	value := o.get(name)
	if value == nil || !c.opens(value, '{', o.pathOf(name), "an object") {
		return nil
	}
	return value
}

func (c *checker) flag(o object, name string) bool {
	value := o.get(name)
	if value != nil && string(value) != "true" && string(value) != "false" {
		c.fail(o.pathOf(name), "must be true or false")
	}
	return string(value) == "true"
}

// count checks that a member is a number that is not negative, and returns its whole part.
func (c *checker) count(o object, name string) int {
	value := o.get(name)
	if value == nil {
		return 0
	}
	s := format.ScanPayload(value)
	n := s.Count(format.MaxCap)
	if n == jsonscan.Absent {
		c.fail(o.pathOf(name), "must be a number, and not negative")
		return 0
	}
	return n
}

func isString(value ir.Raw) bool { return len(value) > 0 && value[0] == '"' }

// inside returns the text of a JSON string.
func inside(value ir.Raw) ir.Text { return ir.Text(value[1 : len(value)-1]) }
