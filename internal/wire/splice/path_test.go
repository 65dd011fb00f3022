package splice

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/weir/weir/internal/wire/jsonscan"
)

func decodeObject(text []byte) (object map[string]any) {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	if !json.Valid(text) || d.Decode(&object) != nil {
		return nil
	}
	return object
}

// FuzzEdit holds an edit of the text to the same edit of the decoded object.
func FuzzEdit(f *testing.F) {
	for _, text := range []string{
		`{}`, ` { "a" : 1 } `, `{"a":1, "x":2}`, `{"x":"," , "a":[1] }`, `{"a":1,"a":2,"x":3,"\u0061":4}`, `{"a":null}`,
		`{"a":{"b":1},"b":2}`, "{\"a\":{ \"x\":0,\n\"b\":{}\n}}",
	} {
		for _, remove := range []bool{false, true} {
			f.Add([]byte(text), remove, false)
			f.Add([]byte(text), remove, true)
		}
	}
	f.Fuzz(func(t *testing.T, text []byte, remove, nested bool) {
		want := decodeObject(text)
		s := jsonscan.New(text, jsonscan.MaxDepth)
		s.Skip()
		if want == nil || s.End() != nil || !utf8.Valid(text) {
			t.Skip()
		}
		path := "a"
		parent := want
		if nested {
			path = "a.b"
			if want["a"] == nil && !remove {
				want["a"] = map[string]any{}
			}
			parent, _ = want["a"].(map[string]any)
		}
		key := path[strings.LastIndexByte(path, '.')+1:]
		var value []byte
		if remove {
			delete(parent, key)
		} else {
			value = []byte("true")
			if parent != nil {
				parent[key] = true
			}
		}

		e := Editor{Text: text}
		e.Edit(path, func([]byte) []byte { return value })
		if !reflect.DeepEqual(decodeObject(e.Text), want) {
			t.Errorf("%s in %s gave %s, want %v", path, text, e.Text, want)
		}
	})
}
