package messages

import (
	"bytes"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/splice"
)

// typed returns a tool's schema with the type that the API requires it to state.
func typed(schema ir.Raw) ir.Raw {
	if gjson.GetBytes(schema, "type").Exists() || !schema.IsObject() {
		return schema
	}
	return edited(schema, splice.List{}.AddMember(schema, splice.Whole(schema), "type", `"object"`))
}

// describe returns a schema whose description begins with text, which the API has no other place for.
func describe(schema ir.Raw, text ir.Text) ir.Raw {
	if len(text) == 0 || !schema.IsObject() {
		return schema
	}
	own := gjson.GetBytes(schema, "description")
	if !own.Exists() {
		return edited(schema, splice.List{}.AddMember(schema, splice.Whole(schema), "description", `"`+string(text)+`"`))
	}
	if own.Str == text.String() {
		return schema
	}
	at := splice.Span{Start: own.Index, End: own.Index + len(own.Raw)}
	return edited(schema, splice.List{}.Replace(at, `"`+string(text)+`\n\n`+string(ir.Quote(own.Str))+`"`))
}

func edited(text []byte, edits splice.List) []byte { return slices.Concat(edits.Apply(text)...) }

// closeObjects returns a schema in which no object allows keys that it does not list, as the API requires of
// one that it enforces. Whatever fits that fits the original. It reports false if an object is there to hold
// such keys, since closing it would leave them no place.
func closeObjects(schema ir.Raw) (ir.Raw, bool) {
	c := closer{schema: schema}
	s := format.ScanPayload(schema)
	c.visit(&s)
	if s.End() != nil || c.hasFreeKeys {
		return schema, false
	}
	return edited(schema, c.edits), true
}

type closer struct {
	schema      ir.Raw
	edits       splice.List
	hasFreeKeys bool
}

// visit goes by keywords, so it takes neither a property's name nor an example for a part of the schema.
func (c *closer) visit(s *jsonscan.Scanner) {
	start := s.Offset()
	var isObject, listsKeys bool
	var additional []byte
	for keyword := range s.Members() {
		switch string(keyword) {
		case "type":
			isObject = bytes.Contains(s.Skip(), []byte(`"object"`))
		case "additionalProperties":
			additional = s.Skip()
		case "properties", "$defs", "definitions":
			listsKeys = listsKeys || string(keyword) == "properties"
			for range s.Members() {
				c.visit(s)
			}
		case "items", "prefixItems", "anyOf", "oneOf", "allOf":
			for range s.OneOrMany() {
				c.visit(s)
			}
		}
	}
	switch {
	case !isObject && !listsKeys, string(additional) == "false":
	case additional != nil, !listsKeys:
		c.hasFreeKeys = true
	case c.schema[s.Offset()-1] == '}':
		c.edits = c.edits.AddMember(c.schema, splice.Span{Start: start, End: s.Offset()}, "additionalProperties", "false")
	}
}
