package ir

import (
	"bytes"
	"encoding/json"
	"strconv"
)

// Writer appends JSON to B, and puts in the commas. Each method writes a member of the object that is open
// or, if key is empty, an element of the array that is open or the outermost value. Keys need no escaping.
//
// It is here in place of encoding/json because that would check and copy every Text and Raw again.
type Writer struct{ B []byte }

func (w *Writer) key(key string) {
	if n := len(w.B); n > 0 && followsValue(w.B[n-1]) {
		w.B = append(w.B, ',')
	}
	if key != "" {
		w.B = append(w.B, '"')
		w.B = append(w.B, key...)
		w.B = append(w.B, '"', ':')
	}
}

// followsValue reports whether last can be the last byte of a value. White space is not, so the outermost
// value can follow "data: ".
func followsValue(last byte) bool { return last != '{' && last != '[' && last > ' ' }

// Object opens an object, which EndObject closes.
func (w *Writer) Object(key string) {
	w.key(key)
	w.B = append(w.B, '{')
}

// EndObject closes an object.
func (w *Writer) EndObject() { w.B = append(w.B, '}') }

// Array opens an array, which EndArray closes.
func (w *Writer) Array(key string) {
	w.key(key)
	w.B = append(w.B, '[')
}

// EndArray closes an array.
func (w *Writer) EndArray() { w.B = append(w.B, ']') }

// Text writes pieces of text as one string.
func (w *Writer) Text(key string, pieces ...Text) {
	w.key(key)
	w.B = append(w.B, '"')
	for _, piece := range pieces {
		w.B = append(w.B, piece...)
	}
	w.B = append(w.B, '"')
}

// String writes s, escaped.
func (w *Writer) String(key, s string) {
	for i := range len(s) {
		if needsEscape := s[i] < ' ' || s[i] > '~' || s[i] == '"' || s[i] == '\\'; needsEscape {
			w.Text(key, Quote(s))
			return
		}
	}
	w.key(key)
	w.B = append(w.B, '"')
	w.B = append(w.B, s...)
	w.B = append(w.B, '"')
}

// Raw writes a valid value on one line, or nothing if it is absent.
func (w *Writer) Raw(key string, value Raw) {
	value = bytes.TrimSpace(value)
	if len(value) == 0 {
		return
	}
	w.key(key)
	if bytes.IndexByte(value, '\n') < 0 && bytes.IndexByte(value, '\r') < 0 {
		w.B = append(w.B, value...)
		return
	}
	compact := bytes.NewBuffer(w.B)
	_ = json.Compact(compact, value) // It is valid.
	w.B = compact.Bytes()
}

// Int writes a number.
func (w *Writer) Int(key string, n int) {
	w.key(key)
	w.B = strconv.AppendInt(w.B, int64(n), 10)
}

// Bool writes true or false.
func (w *Writer) Bool(key string, b bool) {
	w.key(key)
	w.B = strconv.AppendBool(w.B, b)
}

// Null writes null.
func (w *Writer) Null(key string) {
	w.key(key)
	w.B = append(w.B, "null"...)
}

// Event begins a server-sent event, with a name unless that is empty, and opens the object that is its data.
func (w *Writer) Event(name string) {
	if name != "" {
		w.B = append(w.B, "event: "...)
		w.B = append(w.B, name...)
		w.B = append(w.B, '\n')
	}
	w.B = append(w.B, "data: {"...)
}

// EndEvent closes that object, and ends the event.
func (w *Writer) EndEvent() { w.B = append(w.B, "}\n\n"...) }
