package chat

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// feature is something that a chat request can ask for.
type feature struct {
	name string // as an error calls it
	// path is a gjson path that finds a value only in a request that uses the feature. A query applies
	// only to an array, so [x].#(condition) wraps the single value x in one to test it.
	path string
}

// ignored lists, by vendor, what an OpenAI-compatible endpoint accepts and then pays no heed to. What
// a vendor refuses needs no entry: its error says so.
var ignored = map[string][]feature{
	"anthropic": {
		{name: "response_format", path: `[response_format].#(type%"json*")`},
		{name: "a tool's strict", path: "tools.#(function.strict==true)"},
		{name: "seed", path: "seed"},
		{name: "reasoning_effort", path: "reasoning_effort"},
		{name: "a temperature above 1", path: "[temperature].#(>1)"},
		{name: "n above 1", path: "[n].#(>1)"},
	},
}

// Objection returns an error that names the first thing in a chat request that the vendor's
// OpenAI-compatible endpoint would silently ignore, or nil if there is none.
func Objection(vendor string, chat []byte) error {
	for _, field := range ignored[vendor] {
		if gjson.GetBytes(chat, field.path).Type != gjson.Null {
			return fmt.Errorf("the OpenAI-compatible endpoint of %s does not honour %s", vendor, field.name)
		}
	}
	return nil
}
