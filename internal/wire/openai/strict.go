package openai

import "github.com/weir/weir/internal/wire/jsonscan"

// AllowsStrict reports whether a valid JSON Schema has the shape without which OpenAI refuses strict mode: it
// is that of an object, and each object in it is closed and requires all of its properties. Other vendors
// enforce schemas that have optional properties.
func AllowsStrict(schema []byte) bool {
	s := jsonscan.New(schema, jsonscan.MaxDepth)
	isObject, allows := readSchema(&s)
	return isObject && allows && s.End() == nil
}

func readSchema(s *jsonscan.Scanner) (isObject, allows bool) {
	var properties, required int
	closed := false
	allows = true
	readNested := func() {
		_, nestedAllows := readSchema(s)
		allows = allows && nestedAllows
	}
	for key := range s.Members() {
		switch string(key) {
		case "type":
			for range s.OneOrMany() {
				isObject = string(s.Str()) == "object" || isObject
			}
		case "additionalProperties":
			closed = s.Peek() == 'f'
		case "required":
			for range s.Elements() {
				required++
			}
		case "properties":
			for range s.Members() {
				properties++
				readNested()
			}
		case "$defs", "definitions":
			for range s.Members() {
				readNested()
			}
		case "items", "anyOf":
			for range s.OneOrMany() {
				readNested()
			}
		case "allOf", "oneOf", "not", "if":
			allows = false
		}
	}
	return isObject, allows && (!isObject || closed && required == properties)
}
