package config

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/wire/vendors"
)

var update = flag.Bool("update", false, "write weir.schema.json")

type object = map[string]any

// eitherRequired has the structs that must have one key or another.
var eitherRequired = map[string][2]string{
	"Client":   {"key", "keys"},
	"Provider": {"base_url", "region"},
}

// choices has the words that a key of a struct takes, and required the keys that a struct must have.
var (
	choices = map[string][]string{
		"Provider.cloud":      {"bedrock", "vertex", "azure"},
		"Provider.api":        {"openai", "anthropic", "gemini"},
		"Provider.vendor":     vendors.Names(),
		"Provider.cap_field":  {"max_tokens", "max_completion_tokens"},
		"Route.order":         {"listed", "cheapest", "balanced"},
		"Route.stream":        {"live", "whole"},
		"Client.top_priority": {"high", "normal", "low"},
		"Budget.per":          {"day", "month"},
		"Target.kind":         {"slack", "pagerduty", "webhook"},
		"Rule.verdict": {
			"transient", "server_fault", "stalled", "throttled", "exhausted", "too_large", "caller_fault",
		},
	}
	required = map[string][]string{
		"File":   {"models"},
		"Model":  {"provider"},
		"Route":  {"models"},
		"Budget": {"usd", "per"},
		"Target": {"kind"},
		"Rule":   {"verdict"},
	}
)

// schemaOf adds the structs that it meets to defs. Any single value can also be a ${NAME}.
func schemaOf(t reflect.Type, defs object) object {
	orVariable := func(forms ...any) object {
		return object{"anyOf": append(forms, object{"$ref": "#/definitions/variable"})}
	}
	switch {
	case t == reflect.TypeFor[time.Duration]():
		return orVariable(object{"type": "string", "pattern": `^([0-9.]+(ns|us|µs|ms|s|m|h))+$`}, object{"const": 0})
	case t == reflect.TypeFor[weir.Bytes]():
		return orVariable(
			object{"type": "string", "pattern": `^[0-9._]+ ?([kKMG]i?)?B?$`},
			object{"type": "integer", "minimum": 0},
		)
	}
	digits := object{"type": "string", "pattern": "^[0-9_]+$"} // YAML reads 30_000 as a string.
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), defs)
	case reflect.Interface:
		return object{}
	case reflect.Bool:
		return orVariable(object{"type": "boolean"})
	case reflect.Int:
		return orVariable(object{"type": "integer", "minimum": 0}, digits)
	case reflect.Float64:
		return orVariable(object{"type": "number", "minimum": 0}, digits)
	case reflect.Slice:
		return object{"type": "array", "items": schemaOf(t.Elem(), defs)}
	case reflect.Map:
		return object{"type": "object", "additionalProperties": schemaOf(t.Elem(), defs)}
	case reflect.Struct:
		properties := object{}
		for f := range fields(reflect.Zero(t)) {
			key := keyOf(f)
			properties[key] = schemaOf(f.Type, defs)
			if words := choices[t.Name()+"."+key]; words != nil {
				properties[key] = orVariable(object{"enum": words})
			}
		}
		def := object{"type": "object", "properties": properties, "additionalProperties": false}
		if keys := required[t.Name()]; keys != nil {
			def["required"] = keys
		}
		if keys, ok := eitherRequired[t.Name()]; ok {
			def["anyOf"] = []any{object{"required": keys[:1]}, object{"required": keys[1:]}}
		}
		defs[t.Name()] = def
		return object{"$ref": "#/definitions/" + t.Name()}
	}
	return object{"anyOf": []any{object{"type": "string"}, object{"type": "number"}}}
}

func TestSchema(t *testing.T) {
	defs := object{"variable": object{"type": "string", "pattern": `\$\{`}}
	schemaOf(reflect.TypeFor[File](), defs)
	schema := defs["File"].(object)
	delete(defs, "File")
	schema["$schema"] = "http://json-schema.org/draft-07/schema#"
	schema["title"] = "weir.yaml"
	schema["definitions"] = defs
	schema["patternProperties"] = object{"^x-": object{}}
	want, _ := json.MarshalIndent(schema, "", " ")
	const path = "../../weir.schema.json"
	if *update {
		if err := os.WriteFile(path, append(want, '\n'), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, _ := os.ReadFile(path); string(got) != string(want)+"\n" {
		t.Error("weir.schema.json is out of date; run make generate")
	}
}
