package translate

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// ignored lists, by vendor, what an OpenAI-compatible endpoint accepts and then pays no heed to. What
// a vendor refuses needs no entry: its error says so.
var ignored = map[string][]struct{ name, path string }{
	"anthropic": {
		{"response_format", `[response_format].#(type%"json*")`},
		{"a tool's strict", "tools.#(function.strict==true)"},
		{"seed", "seed"},
		{"reasoning_effort", "reasoning_effort"},
		{"a temperature above 1", "[temperature].#(>1)"},
		{"n above 1", "[n].#(>1)"},
	},
}

// Objection says what in a chat request a vendor's OpenAI-compatible endpoint would silently ignore.
func Objection(vendor string, chat []byte) error {
	for _, field := range ignored[vendor] {
		if gjson.GetBytes(chat, field.path).Type != gjson.Null {
			return fmt.Errorf("the OpenAI-compatible endpoint of %s does not honour %s", vendor, field.name)
		}
	}
	return nil
}
