package openai

import "testing"

func TestAllowsStrict(t *testing.T) {
	const closed = `{"type":"object","additionalProperties":false,`
	for schema, want := range map[string]bool{
		closed + `"properties":{"type":{"type":["string","null"]}},"required":["type"]}`: true,
		closed + `"properties":{"a":{"type":"string"}}}`:                                 false,
		closed + `"properties":{"a":{"items":{"type":"object"}}},"required":["a"]}`:      false,
		closed + `"$defs":{"a":{"anyOf":[{"type":["object","null"]}]}}}`:                 false,
		`{"type":"object"}`: false,
		`{"type":"array"}`:  false,
	} {
		if got := AllowsStrict([]byte(schema)); got != want {
			t.Errorf("%s: got %v", schema, got)
		}
	}
}
