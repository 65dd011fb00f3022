package responses

import (
	"cmp"

	"github.com/weir/weir/internal/wire/ir"
)

// Unseal implements ir.Unsealer. The ids of other items go too, since OpenAI refuses an item that it knows by
// its id unless the reasoning that came before it is there.
func (Format) Unseal(body []byte, _ *ir.Target) (unsealed []byte, field string) {
	var reasoning, ids string
	unsealItem := func(e entry) ir.Raw {
		item := objectOf(e.value)
		switch {
		case isReasoning(item):
			reasoning = "input: reasoning"
			return nil
		case item.get("id") != nil && !needsID(typeOf(item)):
			ids = "input.id"
			return without(e.value, "id")
		}
		return e.value
	}
	unsealed = edit(body, func(e entry) ir.Raw {
		if string(e.key) == "input" && isArray(e.value) {
			return edit(e.value, unsealItem)
		}
		return e.value
	})
	return unsealed, cmp.Or(reasoning, ids)
}

// needsID reports whether an item of that type is malformed without its id.
func needsID(itemType string) bool {
	switch itemType {
	case referenceItem, "file_search_call", "code_interpreter_call", "image_generation_call",
		"mcp_list_tools", "mcp_call", "mcp_approval_request":
		return true
	}
	return false
}
