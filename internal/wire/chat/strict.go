package chat

import (
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/wire/ir"
)

// strict asks the server to enforce a schema. Other formats enforce schemas with optional properties, but
// OpenAI refuses those, and to require them would change the answer.
func (w *requestWriter) strict(schema ir.Raw) {
	w.Bool("strict", true)
	if w.ignoresStrict {
		w.r.Object("a strict schema, which this vendor does not enforce")
	}
	var parsed any
	if w.strictRequiresAll && json.Unmarshal(schema, &parsed) == nil && hasOptional(parsed) {
		w.r.Object("a strict schema with optional properties")
	}
}

// hasOptional reports whether a schema, or any within it, has a property that is not required.
func hasOptional(schema any) bool {
	if list, isList := schema.([]any); isList {
		return slices.ContainsFunc(list, hasOptional)
	}
	node, isObject := schema.(map[string]any)
	if !isObject {
		return false
	}
	properties, _ := node["properties"].(map[string]any)
	required, _ := node["required"].([]any)
	if len(required) < len(properties) {
		return true
	}
	for _, keyword := range []string{"properties", "$defs", "definitions"} {
		named, _ := node[keyword].(map[string]any)
		for _, inner := range named {
			if hasOptional(inner) {
				return true
			}
		}
	}
	return hasOptional(node["items"]) || hasOptional(node["anyOf"])
}
