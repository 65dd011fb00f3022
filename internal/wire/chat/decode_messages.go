package chat

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"

	"github.com/weir/weir/internal/wire/ir"
)

const (
	anyImage = "image/*"
	pdf      = "application/pdf"
	mp3      = "audio/mpeg"
)

func (d *reader) message() {
	var role, name, callID string
	var content, calls []ir.Part
	var mark ir.Raw
	for key := range d.members("each of messages") {
		switch key {
		case "role":
			role = d.text("messages.role").String()
		case "name":
			name = d.text("messages.name").String()
		case "tool_call_id":
			callID = d.text("messages.tool_call_id").String()
		case "content", "refusal":
			for range d.OneOrMany() {
				content = d.appendPart(content)
			}
		case "tool_calls":
			for range d.elements("messages.tool_calls") {
				calls = append(calls, d.call())
			}
		case "cache_control":
			mark = d.cacheMark()
		default:
			d.leave("messages." + key)
		}
	}
	d.expect(role != "", "messages.role", "given")

	// The name on a tool's result only repeats that of its call.
	if name != "" && role != "tool" {
		d.take("messages.name", nil)
	}
	if role == "tool" {
		content = []ir.Part{result(callID, name, content)}
	}
	content = append(content, calls...)
	markLast(content, mark)
	d.addTurn(role, content)
}

func (d *reader) addTurn(role string, parts []ir.Part) {
	switch role {
	case "user", "tool":
		d.out.Add(ir.User, parts...)
		return
	case "system", "developer":
		d.out.Add(ir.System, parts...)
	case "assistant":
		d.out.Add(ir.Assistant, parts...)
	default:
		d.take("messages.role: "+role, nil)
	}
	if slices.ContainsFunc(parts, isMedia) {
		d.out.Object("an attachment that is not the user's or a tool's")
	}
}

func isMedia(p ir.Part) bool { return p.Kind == ir.Media }

// result returns a tool's result. A cache mark inside it moves on to it, which is where Anthropic takes one.
func result(callID, name string, content []ir.Part) ir.Part {
	whole := ir.Part{Kind: ir.Result, ID: callID, Name: name, Content: content}
	for i := range content {
		if content[i].Cache != nil {
			whole.Cache = content[i].Cache
			content[i].Cache = nil
		}
	}
	return whole
}

func markLast(parts []ir.Part, mark ir.Raw) {
	if mark != nil && len(parts) > 0 {
		parts[len(parts)-1].Cache = mark
	}
}

// attachment is what a part says of its media, in whichever of chat's ways.
type attachment struct {
	url, data, filename ir.Text
	encoding            string // of a sound
}

// appendPart reads a piece of a message's content, which is a string or an object with a type.
func (d *reader) appendPart(parts []ir.Part) []ir.Part {
	if d.Peek() == '"' {
		return append(parts, ir.Part{Text: d.Str()})
	}
	d.expect(d.Peek() == '{', "messages.content", "a string or an array of parts")
	var part ir.Part
	var kind string
	var media attachment
	for key := range d.members("messages.content") {
		switch key {
		case "type":
			kind = d.text("messages.content.type").String()
		case "text", "refusal":
			part.Text = d.text("messages.content." + key)
		case "image_url", "document_url", "input_audio", "file":
			d.attachment("messages.content."+key, &media)
		case "cache_control":
			part.Cache = d.cacheMark()
		case "prompt_cache_breakpoint":
			d.leave("messages.content." + key)
		}
	}
	d.expect(kind != "", "messages.content.type", "given")
	if !d.take("messages.content: "+kind, nil) {
		return parts
	}
	if kind != "text" && kind != "refusal" {
		part = ir.Part{Kind: ir.Media, Source: d.source(kind, &media), Cache: part.Cache}
	}
	return append(parts, part)
}

func (d *reader) attachment(path string, media *attachment) {
	if d.Peek() == '"' {
		media.url = d.Str()
		return
	}
	for key := range d.members(path) {
		switch key {
		case "url", "file_data":
			media.url = d.text(path + "." + key)
		case "data":
			media.data = d.text(path + ".data")
		case "filename":
			media.filename = d.text(path + ".filename")
		case "format":
			media.encoding = d.text(path + ".format").String()
		default:
			d.leave("messages.content." + key)
		}
	}
}

var (
	webAddress  = regexp.MustCompile(`^(?i)https?:`)
	dataURLHead = regexp.MustCompile(`^data:([\w.+-]+/[\w.+-]+)(?:;[^;]+)*;base64$`)
)

// source returns where the media of a part of that type is.
func (d *reader) source(kind string, media *attachment) *ir.Source {
	source := &ir.Source{Filename: media.filename}
	head, data, _ := bytes.Cut(media.url, []byte(","))
	switch {
	case kind == "input_audio" && len(media.data) > 0:
		source.MediaType = audioType(media.encoding)
		source.Data = media.data
		return source
	case kind != "input_audio" && webAddress.Match(head):
		source.MediaType = pdf
		if kind == "image_url" {
			source.MediaType = anyImage
		}
		source.URL = media.url
		return source
	}
	match := dataURLHead.FindSubmatch(ir.Text(head).Plain())
	if match == nil || len(data) == 0 {
		d.out.Object("an attachment that is neither a web address nor a data URL in base64")
		return source
	}
	source.MediaType = string(bytes.ToLower(match[1]))
	source.Data = data
	return source
}

func audioType(encoding string) string {
	if encoding == "mp3" {
		return mp3
	}
	return "audio/" + cmp.Or(encoding, "wav")
}
