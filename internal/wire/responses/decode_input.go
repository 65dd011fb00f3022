package responses

import (
	"bytes"
	"cmp"
	"path"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
)

const (
	anyImage = "image/*"
	pdf      = "application/pdf"
	// office stands for the files of office programs, which no other format takes.
	office = "application/octet-stream"
)

func (d *requestDecoder) readInput(input ir.Raw) {
	if isString(input) {
		d.Add(ir.User, ir.Part{Text: textOf(input)})
		return
	}
	d.objects("input", input, d.readItem)
}

func (d *requestDecoder) readItem(item object) {
	itemType := typeOf(item)
	d.expect(itemType != "", "input.type", "a string that is not empty")
	if isReasoning(item) {
		itemType = reasoningItem
	}
	if !d.takeKind("input", itemType) {
		return
	}
	switch itemType {
	case messageItem:
		d.readMessage(item)
	case functionCallItem:
		d.addCall(item, d.calledName(item), d.text("input.arguments", item.get("arguments")).Plain())
	case customCallItem:
		d.addCall(item, d.calledName(item), wrapInput(d.text("input.input", item.get("input"))))
	case functionOutputItem, customOutputItem:
		d.addResult(item, d.readContent("input.output", item.get("output")))
	case searchCallItem:
		if d.clientRuns("input", item) {
			d.addCall(item, searchTool, argumentsOf(item.get("arguments")))
		}
	case searchOutputItem:
		found := d.readTools(item.get("tools"))
		if d.clientRuns("input", item) {
			d.addResult(item, []ir.Part{{Text: describeFound(found)}})
		}
	case moreToolsItem:
		d.readTools(item.get("tools"))
	}
}

func (d *requestDecoder) readMessage(item object) {
	var role ir.Role
	switch item.word("role") {
	case "system", "developer":
		role = ir.System
	case "user":
		role = ir.User
	case "assistant":
		role = ir.Assistant
	default:
		d.expect(false, "input.role", "system, developer, user or assistant")
	}
	d.note("input", item, "phase")
	parts := d.readContent("input.content", item.get("content"))
	for i := range parts {
		if parts[i].Kind == ir.Media && role != ir.User {
			d.Object("an image or a file that is not the user's")
		}
	}
	d.Add(role, parts...)
}

func (d *requestDecoder) addCall(item object, name string, arguments ir.Raw) {
	id := d.text("input.call_id", item.get("call_id")).String()
	d.Add(ir.Assistant, ir.Part{Kind: ir.Call, ID: id, Name: name, Arguments: arguments})
}

func (d *requestDecoder) addResult(item object, content []ir.Part) {
	id := d.text("input.call_id", item.get("call_id")).String()
	d.Add(ir.User, ir.Part{Kind: ir.Result, ID: id, Content: content})
}

// readContent reads what a message says, or what a tool has returned.
func (d *requestDecoder) readContent(field string, content ir.Raw) (parts []ir.Part) {
	if isString(content) {
		return []ir.Part{{Text: textOf(content)}}
	}
	d.expect(isArray(content), field, "a string or an array")
	d.objects(field, content, func(part object) {
		partType := d.name(field+".type", part.get("type"))
		if !d.takeKind("input.content", partType) {
			return
		}
		d.note("input.content", part, "file_id", "detail", "annotations", "prompt_cache_breakpoint")
		switch {
		case part.get("file_id") != nil:
		case partType == "input_image":
			parts = append(parts, ir.Part{Kind: ir.Media, Source: d.readImage(field, part)})
		case partType == "input_file":
			parts = append(parts, ir.Part{Kind: ir.Media, Source: d.readFile(field, part)})
		case partType == "refusal":
			parts = append(parts, ir.Part{Text: d.text(field+".refusal", part.get("refusal"))})
		default:
			parts = append(parts, ir.Part{Text: d.text(field+".text", part.get("text"))})
		}
	})
	return parts
}

func (d *requestDecoder) readImage(field string, part object) *ir.Source {
	url := d.text(field+".image_url", part.get("image_url"))
	if isDataURL(url) {
		return d.readDataURL(url)
	}
	return &ir.Source{MediaType: anyImage, URL: url}
}

func (d *requestDecoder) readFile(field string, part object) *ir.Source {
	source := &ir.Source{URL: d.optionalText(field+".file_url", part.get("file_url"))}
	if len(source.URL) == 0 {
		source.Data = d.text(field+".file_data", part.get("file_data"))
	}
	switch {
	case isDataURL(source.Data):
		source = d.readDataURL(source.Data)
	case isDataURL(source.URL):
		source = d.readDataURL(source.URL)
	}
	source.Filename = d.optionalText(field+".filename", part.get("filename"))
	if source.MediaType == "" {
		source.MediaType = guessFileType(source)
	}
	return source
}

// fileTypes has the types of the files that OpenAI takes, by the ends of their names. The system's own table
// would make a translation depend on the machine.
var fileTypes = map[string]string{
	".txt": "text/plain", ".md": "text/markdown", ".csv": "text/csv", ".html": "text/html", ".xml": "text/xml",
	".json": "application/json", ".rtf": office, ".odt": office, ".doc": office, ".docx": office,
	".xls": office, ".xlsx": office, ".ppt": office, ".pptx": office,
}

// guessFileType goes by a file's name. One that says nothing is most likely that of a PDF.
func guessFileType(source *ir.Source) string {
	address, _, _ := strings.Cut(source.URL.String(), "?")
	extension := path.Ext(cmp.Or(source.Filename.String(), address))
	return cmp.Or(fileTypes[strings.ToLower(extension)], pdf)
}

func isDataURL(url ir.Text) bool { return bytes.HasPrefix(url, []byte("data:")) }

func (d *requestDecoder) readDataURL(url ir.Text) *ir.Source {
	head, data, _ := bytes.Cut(url[len("data:"):], []byte(","))
	described, isBase64 := strings.CutSuffix(ir.Text(head).String(), ";base64")
	if !isBase64 {
		d.Object("a data URL that is not in base64")
	}
	mediaType, _, _ := strings.Cut(described, ";")
	return &ir.Source{MediaType: strings.ToLower(mediaType), Data: data}
}
