package chat

import (
	"iter"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// reader reads a caller's request in one pass. Its methods return no errors: a value of the wrong type stops
// the scanner, whose End then names the field. Each is given the path of the value that it stands on.
type reader struct {
	jsonscan.Scanner
	out *ir.Request
}

// members yields the keys of an object, except those whose value is null, which in chat means absent.
func (d *reader) members(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		d.expect(d.Peek() == '{', path, "an object")
		for key := range d.Members() {
			if d.Peek() != 'n' {
				yield(string(key))
			}
		}
	}
}

func (d *reader) elements(path string) iter.Seq[int] {
	d.expect(d.Peek() == '[', path, "an array")
	return d.Elements()
}

func (d *reader) text(path string) ir.Text {
	d.expect(d.Peek() == '"', path, "a string")
	return d.Str()
}

func (d *reader) object(path string) ir.Raw {
	d.expect(d.Peek() == '{', path, "an object")
	return d.Skip()
}

func (d *reader) number(path string) ir.Raw {
	d.expect(d.Peek() == '-' || jsonscan.IsDigit(d.Peek()), path, "a number")
	return d.Skip()
}

func (d *reader) boolean(path string) bool {
	d.expect(d.Peek() == 't' || d.Peek() == 'f', path, "true or false")
	return string(d.Skip()) == "true"
}

func (d *reader) expect(holds bool, path, what string) {
	if !holds {
		d.Fail(path + " must be " + what)
	}
}

// take applies a row of the policy, and reports whether what it stands for is carried.
func (d *reader) take(row string, value ir.Raw) bool { return d.out.Take(&policy, row, value) }

// leave applies the policy to a value that has no place in the neutral form.
func (d *reader) leave(path string) {
	if d.take(path, d.Skip()) {
		// The row is that of a field which belongs elsewhere in a request.
		d.out.Object(path)
	}
}

// cacheMark reads a cache_control, wherever it stands.
func (d *reader) cacheMark() ir.Raw {
	mark := d.object("cache_control")
	d.take("cache_control", mark)
	return mark
}
