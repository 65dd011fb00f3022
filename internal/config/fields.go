package config

import (
	"iter"
	"reflect"
	"strings"
)

// fields yields the fields of the struct v that have a key, with those of embedded structs in place.
func fields(v reflect.Value) iter.Seq2[reflect.StructField, reflect.Value] {
	return func(yield func(reflect.StructField, reflect.Value) bool) {
		for _, f := range reflect.VisibleFields(v.Type()) {
			if key := keyOf(f); key == "" || key == "-" {
				continue
			}
			if !yield(f, v.FieldByIndex(f.Index)) {
				return
			}
		}
	}
}

// keyOf returns the name in a field's yaml tag.
func keyOf(f reflect.StructField) string {
	key, _, _ := strings.Cut(f.Tag.Get("yaml"), ",")
	return key
}

// fieldFor returns the field of v that has the given key, or the zero Value.
func fieldFor(v reflect.Value, key string) reflect.Value {
	for f, field := range fields(v) {
		if keyOf(f) == key {
			return field
		}
	}
	return reflect.Value{}
}
