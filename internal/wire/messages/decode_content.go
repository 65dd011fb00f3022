package messages

import (
	"bytes"
	"slices"

	"github.com/weir/weir/internal/wire/ir"
)

// billingHeader begins a line that Claude Code puts first in its system prompt, for Anthropic's servers and
// not for the model. It varies, so it would also defeat another vendor's prompt cache.
const billingHeader = "x-anthropic-billing-header:"

const pdfType = "application/pdf"

// place is where a block is: in a message of some role, or in the result of a tool.
type place struct {
	role     ir.Role
	inResult bool
}

// holds reports whether the neutral form has room for a type of block at p.
func (p place) holds(kind string) bool {
	switch kind {
	case "image", "document":
		return p.role == ir.User
	case "tool_result":
		return p.role == ir.User && !p.inResult
	case "tool_use":
		return p.role == ir.Assistant
	}
	return true
}

func (d *requestDecoder) readSystem(system ir.Raw) {
	parts := d.content("system", system, place{role: ir.System})
	for i, part := range parts {
		if bytes.HasPrefix(part.Text, []byte(billingHeader)) {
			d.take("system: x-anthropic-billing-header")
			_, rest, _ := bytes.Cut(part.Text.Plain(), []byte("\n"))
			parts[i].Text = ir.Quote(rest)
		}
	}
	d.r.Add(ir.System, parts...)
}

func (d *requestDecoder) readMessages(messages ir.Raw) {
	prefilled := false
	for _, value := range d.array("messages", messages) {
		message := d.object("messages", value)
		d.takeRest(message, "role", "content")
		role := d.role(message)
		if role != ir.System {
			d.require(message, "content")
			prefilled = role == ir.Assistant
		}
		d.r.Add(role, d.content("messages.content", message.get("content"), place{role: role})...)
	}
	// Here the model goes on with a last turn of its own. In other formats it would begin a new one.
	if prefilled {
		d.take("messages: prefill")
	}
}

func (d *requestDecoder) role(message object) ir.Role {
	role := slices.Index(roleNames[:], d.word(message, "role"))
	if role < 0 {
		d.fail("messages.role", "must be user, assistant or system")
		return ir.User
	}
	return ir.Role(role)
}

// content reads a string, or an array of blocks.
func (d *requestDecoder) content(path string, value ir.Raw, at place) (parts []ir.Part) {
	if isString(value) {
		return []ir.Part{{Text: inside(value)}}
	}
	d.opens(value, '[', path, "a string or an array")
	for _, element := range d.array(path, value) {
		block := d.object("content", element)
		kind := d.kind(block)
		if !d.take("content: " + kind) {
			continue
		}
		if !at.holds(kind) {
			d.r.Object("a block of type " + kind + " in that place")
			continue
		}
		parts = append(parts, d.block(kind, block)...)
		parts[len(parts)-1].Cache = d.cacheMark(block)
	}
	return parts
}

// block returns the parts, at least one, for a block of a type that the policy carries.
func (d *requestDecoder) block(kind string, block object) []ir.Part {
	needs := func(names ...string) { d.require(block, names...) }
	has := func(names ...string) { d.takeRest(block, append(names, "type", "cache_control")...) }
	var part ir.Part
	switch kind {
	case "text":
		needs("text")
		has("text")
		part.Text = d.text(block, "text")
	case "image":
		has("source")
		part = d.source(block, "image/*")
	case "document":
		has("source", "title", "context", "citations")
		return d.document(block)
	case "tool_use":
		needs("id", "name")
		has("id", "name", "input")
		part = d.call(block)
	case "tool_result":
		needs("tool_use_id")
		has("tool_use_id", "content", "is_error")
		part = ir.Part{Kind: ir.Result, ID: d.word(block, "tool_use_id"), Failed: d.flag(block, "is_error")}
		part.Content = d.content("content.content", block.get("content"), place{role: ir.User, inResult: true})
	case "tool_reference":
		needs("tool_name")
		has("tool_name")
		part = toolNotice(d.text(block, "tool_name"))
	case "tool_addition":
		has("tool")
		tool := d.child(block, "tool")
		d.take("content.tool: " + d.kind(tool))
		part = toolNotice(d.text(tool, "name"))
	}
	return []ir.Part{part}
}

// call reads a tool_use block, of a request or a reply.
func (c *checker) call(block object) ir.Part {
	return ir.Part{Kind: ir.Call, ID: c.word(block, "id"), Name: c.word(block, "name"), Arguments: c.rawObject(block, "input")}
}

// toolNotice stands for a block that loads a deferred tool. The model has had its definition all along.
func toolNotice(name ir.Text) ir.Part {
	return ir.Part{Text: slices.Concat(ir.Text("The tool "), name, ir.Text(" is now available."))}
}

// document returns a document, after what the caller says about it. A file's title becomes its name.
func (d *requestDecoder) document(block object) (parts []ir.Part) {
	d.takeRest(d.child(block, "citations"))
	document := d.source(block, pdfType)
	title := d.text(block, "title")
	if document.Source != nil {
		document.Source.Filename = title
	} else if title != nil {
		parts = append(parts, ir.Part{Text: title})
	}
	if context := d.text(block, "context"); context != nil {
		parts = append(parts, ir.Part{Text: context})
	}
	return append(parts, document)
}

// source returns what an image or a document holds. atURL is its media type if it has only an address.
func (d *requestDecoder) source(block object, atURL string) ir.Part {
	d.require(block, "source")
	source := d.child(block, "source")
	kind := d.kind(source)
	if !d.take("content.source: " + kind) {
		return ir.Part{}
	}
	switch kind {
	case "url":
		d.require(source, "url")
		return ir.Part{Kind: ir.Media, Source: &ir.Source{MediaType: atURL, URL: d.text(source, "url")}}
	case "base64":
		d.require(source, "media_type", "data")
		return ir.Part{Kind: ir.Media, Source: &ir.Source{MediaType: d.word(source, "media_type"), Data: d.text(source, "data")}}
	}
	d.require(source, "data")
	return ir.Part{Text: d.text(source, "data")}
}

func (d *requestDecoder) cacheMark(o object) ir.Raw {
	mark := d.rawObject(o, "cache_control")
	if mark == nil || !d.r.Take(&policy, "cache_control", mark) {
		return nil
	}
	return mark
}

// markEnd puts the request's own cache mark where it applies, which is on the last part.
func (d *requestDecoder) markEnd(mark ir.Raw) {
	if mark == nil || len(d.r.Turns) == 0 {
		return
	}
	parts := d.r.Turns[len(d.r.Turns)-1].Parts
	parts[len(parts)-1].Cache = mark
}
