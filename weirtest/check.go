package weirtest

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"
)

// A checker finds what is wrong with a request that could be parsed. It has a method for each format,
// which returns the first fault in the vendor's own words, or nil.
//
// By default it refuses only what belongs to another format, a conversation that does not hold
// together, and what its issuer did not issue. Many servers copy a vendor's format and take more than
// the vendor does, so the vendor's own further rules apply only if strict is set.
type checker struct {
	issuer issuer
	strict bool
}

// fieldRules says which fields an object may have. A field in neither list may be the extension of
// some compatible server.
type fieldRules struct {
	own     []string
	foreign []string
}

// These fields of a request mean something in one format only, and no compatible server has borrowed them.
var (
	onlyChat      = []string{"max_completion_tokens", "response_format", "reasoning_effort"}
	onlyResponses = []string{"input", "instructions", "max_output_tokens", "previous_response_id", "include", "text"}
	onlyAnthropic = []string{"system", "stop_sequences", "output_config"}
	onlyGemini    = []string{
		"contents", "systemInstruction", "generationConfig", "toolConfig", "safetySettings", "cachedContent",
	}
)

// refusedField returns the first field of the object that breaks the rules, or "".
func (c checker) refusedField(object gjson.Result, rules fieldRules) string {
	for name := range object.ForEach {
		if c.refuses(name.Str, rules) {
			return name.Str
		}
	}
	return ""
}

// refuses reports whether a name, of a field or of a type, breaks the rules.
func (c checker) refuses(name string, rules fieldRules) bool {
	if slices.Contains(rules.own, name) {
		return false
	}
	return c.strict || slices.Contains(rules.foreign, name)
}

// openCalls holds the ids of the tool calls that have had no result yet.
type openCalls map[string]bool

// sorted returns the ids in an order that is the same every time.
func (o openCalls) sorted() []string { return slices.Sorted(maps.Keys(o)) }

// elements returns the elements of an array, and nothing for any other value, such as a content
// that is a plain string.
func elements(v gjson.Result) []gjson.Result {
	if !v.IsArray() {
		return nil
	}
	return v.Array()
}
