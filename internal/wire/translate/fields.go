package translate

import (
	"github.com/tidwall/gjson"
)

// neutralValues has, for some fields, the value at which the field changes nothing. Such a field is
// skipped, so a client that spells out chat's defaults raises no objection.
var neutralValues = map[string]string{
	"frequency_penalty": "0",
	"logit_bias":        "{}",
	"logprobs":          "false",
	"modalities":        `["text"]`,
	"n":                 "1",
	"presence_penalty":  "0",
	"store":             "false",
	"temperature":       "1",
	"top_logprobs":      "0",
	"top_p":             "1",
	"verbosity":         "medium",
}

// maxTemperature is the highest that Anthropic accepts. Chat goes up to 2.
const maxTemperature = 1

func isNeutral(field string, value gjson.Result) bool {
	neutral, ok := neutralValues[field]
	// gjson's @ugly removes white space, and String writes the number 1.0 as 1.
	return ok && value.Get("@ugly").String() == neutral
}

// setField translates one top-level field of a chat request.
func (b *builder) setField(name string, value gjson.Result) {
	if isNeutral(name, value) {
		return
	}
	switch name {
	case "model", "max_tokens", "max_completion_tokens":
	// ToMessages sets these.
	case "stream_options":
	// This concerns only the reply, and NewStream is told what it asks for.
	case "messages":
		for _, item := range value.Array() {
			b.addMessage(item)
		}
	case "stream":
		b.out.Stream = value.Bool()
	case "temperature":
		b.out.Temperature = raw(value.Raw)
		if value.Float() > maxTemperature {
			b.object("a temperature above 1")
		}
	case "top_p":
		b.out.TopP = raw(value.Raw)
	case "top_k":
		b.out.TopK = raw(value.Raw)
	case "stop":
		// Array makes a list of one out of a lone string.
		for _, item := range value.Array() {
			b.out.Stop = append(b.out.Stop, raw(item.Raw))
		}
	case "user", "safety_identifier":
		b.setUser(name, value)
	case "reasoning_effort":
		// Even "none" is not carried over: some models think unless told not to, and some cannot be told.
		b.drop(name)
		if value.Str != "none" {
			b.objectToField(name)
		}
	case "tools":
		for _, item := range value.Array() {
			b.addTool(item)
		}
	case "tool_choice":
		b.setToolChoice(value)
	case "parallel_tool_calls":
		b.out.ToolChoice.DisableParallel = !value.Bool()
	case "response_format":
		b.setResponseFormat(value)
	case "store", "metadata", "service_tier", "prediction",
		"prompt_cache_key", "prompt_cache_retention", "prompt_cache_options":
		b.drop(name)
	default:
		b.objectToField(name)
	}
}

// setUser sets the end user's id from either of chat's two fields for it. If both are given it keeps
// safety_identifier, which is meant to be a hash, as Anthropic asks.
func (b *builder) setUser(field string, value gjson.Result) {
	alreadySet := b.out.Metadata.User != nil
	if alreadySet {
		b.drop("user")
	}
	if !alreadySet || field == "safety_identifier" {
		b.out.Metadata.User = raw(value.Raw)
	}
}

func (b *builder) setResponseFormat(format gjson.Result) {
	kind := format.Get("type").Str
	schema := format.Get("json_schema.schema")
	switch {
	case kind == "text":
	// This is the default in both formats.
	case kind == "json_schema" && schema.IsObject():
		b.out.Output = &outputConfig{Format: outputFormat{Type: kind, Schema: raw(schema.Raw)}}
		if format.Get("json_schema.description").Str != "" {
			b.object("a description beside a json_schema")
		}
	default:
		b.object("a response_format with no schema")
	}
}
