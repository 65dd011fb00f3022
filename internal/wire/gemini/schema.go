package gemini

import (
	"strings"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// node is a JSON value that is being converted from Gemini's own kind of schema, a subset of OpenAPI's, to JSON
// Schema. It keeps the order of keys, because a model writes properties in the order that it reads them.
type node struct {
	key      string // if it is a member of an object
	raw      []byte // the whole value, unless it has brackets
	brackets string // around its children
	children []node
}

const (
	objectBrackets = "{}"
	arrayBrackets  = "[]"
)

func stringNode(s string) node { return node{raw: jsonscan.Encode(s)} }

func arrayNode(elements ...node) node { return node{brackets: arrayBrackets, children: elements} }

func (n *node) add(key string, child node) {
	child.key = key
	n.children = append(n.children, child)
}

func (n node) appendTo(b []byte) []byte {
	if n.brackets == "" {
		return append(b, n.raw...)
	}
	b = append(b, n.brackets[0])
	for i, child := range n.children {
		if i > 0 {
			b = append(b, ',')
		}
		if n.brackets == objectBrackets {
			b = append(b, jsonscan.Encode(child.key)...)
			b = append(b, ':')
		}
		b = child.appendTo(b)
	}
	return append(b, n.brackets[1])
}

// readSchema reads one of Gemini's schemas, which is or is within the named field, as JSON Schema.
func (s *fieldScanner) readSchema(field string) node {
	schema := node{brackets: objectBrackets}
	var nullable, numeric bool
	for key := range s.fields(field) {
		switch key {
		case "type":
			name := strings.ToLower(s.plain(field + ".type"))
			numeric = name == "integer" || name == "number"
			if name != "type_unspecified" {
				schema.add(key, stringNode(name))
			}
		case "nullable":
			nullable = s.Peek() == 't'
		default:
			s.readKeyword(&schema, field, key)
		}
	}
	for i := range schema.children {
		keyword := &schema.children[i]
		if numeric && keyword.key == "enum" {
			// Gemini's enumerations hold only strings, whatever the type.
			for j, value := range keyword.children {
				keyword.children[j].raw = unquoteNumber(value.raw)
			}
		}
		if nullable {
			keyword.admitNull()
		}
	}
	return schema
}

func (s *fieldScanner) readKeyword(schema *node, field, key string) {
	switch key {
	case "properties", "$defs":
		schema.add(key, s.readNamedSchemas(field))
	case "defs":
		schema.add("$defs", s.readNamedSchemas(field))
	case "ref":
		schema.add("$ref", stringNode(strings.Replace(s.plain(field+".ref"), "#/defs/", "#/$defs/", 1)))
	case "items", "additionalProperties":
		if s.Peek() == '{' {
			schema.add(key, s.readSchema(field))
		} else {
			schema.add(key, node{raw: s.Skip()})
		}
	case "anyOf", "oneOf", "allOf":
		list := arrayNode()
		for range s.OneOrMany() {
			list.add("", s.readSchema(field))
		}
		schema.add(key, list)
	case "enum", "required":
		list := arrayNode()
		for range s.OneOrMany() {
			list.add("", node{raw: s.Skip()})
		}
		schema.add(key, list)
	case "minItems", "maxItems", "minLength", "maxLength", "minProperties", "maxProperties", "minimum", "maximum":
		schema.add(key, node{raw: s.number(field + "." + key)})
	case "example":
		schema.add("examples", arrayNode(node{raw: s.Skip()}))
	case "format":
		if name := s.plain(field + ".format"); name != "enum" {
			schema.add(key, stringNode(name))
		}
	case "propertyOrdering":
		// JSON Schema has no such keyword, and strict servers refuse one that they do not know.
	default:
		schema.add(key, node{raw: s.Skip()})
	}
}

// readNamedSchemas reads an object whose keys are the caller's own names, which have only one spelling.
func (s *fieldScanner) readNamedSchemas(field string) node {
	s.require(s.Peek() == '{', field+".properties", "an object")
	schemas := node{brackets: objectBrackets}
	for name := range s.Members() {
		schemas.add(string(name), s.readSchema(field))
	}
	return schemas
}

// admitNull widens a keyword that would rule out null.
func (n *node) admitNull() {
	const null = `"null"`
	switch {
	case n.key == "type" && string(n.raw) != null:
		n.brackets = arrayBrackets
		n.children = []node{{raw: n.raw}, {raw: []byte(null)}}
	case n.key == "enum":
		n.add("", node{raw: []byte("null")})
	case n.key == "anyOf":
		n.add("", node{raw: []byte(`{"type":"null"}`)})
	}
}

// unenforcedKeyword returns a keyword of a JSON Schema that Gemini does not hold an answer to, or "".
func unenforcedKeyword(schema ir.Raw) string {
	s := jsonscan.New(schema, jsonscan.MaxDepth)
	var found string
	var search func()
	search = func() {
		for key := range s.Members() {
			switch string(key) {
			case "pattern", "const", "allOf":
				found = string(key)
			case "properties", "$defs", "definitions":
				for range s.Members() {
					search()
				}
			case "items", "prefixItems", "anyOf", "oneOf", "additionalProperties":
				for range s.OneOrMany() {
					search()
				}
			}
		}
	}
	search()
	return found
}
