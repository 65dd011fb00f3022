package gemini

import (
	"bytes"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/jsonscan"
)

func (d *requestDecoder) readTurn() {
	name, parts := d.readContent("contents")
	role := ir.User
	switch strings.ToLower(name) {
	case "model", "assistant":
		role = ir.Assistant
		d.refuseMedia(parts)
	case "", "user", "function", "tool":
	default:
		d.require(false, "contents.role", `"user" or "model"`)
	}
	d.request.Add(role, parts...)
}

// refuseMedia notes any media among parts that are not the user's.
func (d *requestDecoder) refuseMedia(parts []ir.Part) {
	if slices.ContainsFunc(parts, func(p ir.Part) bool { return p.Kind == ir.Media }) {
		d.take(mediaNotUsers, nil)
	}
}

func (d *requestDecoder) readContent(name string) (role string, parts []ir.Part) {
	for key := range d.fields(name) {
		switch key {
		case "role":
			role = d.plain("role")
		case "parts":
			parts = d.readParts()
		default:
			d.takeValue(name + "." + key)
		}
	}
	return role, parts
}

func (d *requestDecoder) readParts() (parts []ir.Part) {
	for range d.OneOrMany() {
		part, isThought := d.readPart()
		isEmpty := part.Kind == ir.Words && (isThought || len(part.Text) == 0)
		if !isEmpty {
			parts = append(parts, part)
		}
	}
	return parts
}

func (d *requestDecoder) readPart() (part ir.Part, isThought bool) {
	var text ir.Text
	for key := range d.fields("parts") {
		switch key {
		case "text":
			text = d.text("parts.text")
		case "inlineData":
			part = d.readInlineData()
		case "fileData":
			part = d.readFileData()
		case "functionCall":
			part = d.readCall()
		case "functionResponse":
			part = d.readResult()
		case signatureKey:
			if signature := d.Skip(); !isPlaceholder(signature) {
				d.take("parts.thoughtSignature", signature)
			}
		case "thought":
			isThought = d.Peek() == 't'
			d.takeValue("parts.thought")
		default:
			d.takeValue("parts." + key)
		}
	}
	if len(text) > 0 {
		d.require(part.Kind == ir.Words, "parts.text", "in a part of its own")
		part.Text = text
	}
	return part, isThought
}

func (d *requestDecoder) readCall() ir.Part {
	call := ir.Part{Kind: ir.Call}
	for key := range d.fields("functionCall") {
		switch key {
		case "id":
			call.ID = d.plain("functionCall.id")
		case "name":
			call.Name = d.plain("functionCall.name")
		case "args":
			call.Arguments = d.object("functionCall.args")
		default:
			d.takeValue("functionCall." + key)
		}
	}
	d.require(call.Name != "", "functionCall.name", "given")
	return call
}

func (d *requestDecoder) readResult() ir.Part {
	result := ir.Part{Kind: ir.Result}
	var text ir.Text
	var attached []ir.Part
	for key := range d.fields("functionResponse") {
		switch key {
		case "id":
			result.ID = d.plain("functionResponse.id")
		case "name":
			result.Name = d.plain("functionResponse.name")
		case "response":
			text, result.Failed = responseText(d.object("functionResponse.response"))
		case "parts":
			attached = d.readParts()
		default:
			d.takeValue("functionResponse." + key)
		}
	}
	d.require(result.Name != "" || result.ID != "", "functionResponse.name", "given")
	for _, p := range attached {
		d.require(p.Kind == ir.Media || p.Kind == ir.Words, "functionResponse.parts", "media")
	}
	result.Content = append([]ir.Part{{Kind: ir.Words, Text: text}}, attached...)
	return result
}

// responseText returns what a tool has said. Gemini takes only an object, so clients wrap anything else in one
// that has a single member, and other formats have no need of that.
func responseText(response ir.Raw) (text ir.Text, failed bool) {
	var name string
	var value []byte
	members := 0
	s := jsonscan.New(response, jsonscan.MaxDepth)
	for key := range s.Members() {
		members++
		name = string(key)
		value = s.Skip()
	}
	failed = name == "error" && string(value) != "null"
	isWrapper := members == 1 && (failed || name == "output" || name == "result")
	switch {
	case !isWrapper:
		return asText(response), false
	case bytes.HasPrefix(value, []byte(`"`)):
		return value[1 : len(value)-1], failed
	}
	return asText(value), failed
}
