package messages

import (
	"encoding/base64"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/wire/ir"
)

var (
	roleNames  = [...]string{ir.System: "system", ir.User: "user", ir.Assistant: "assistant"}
	imageTypes = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}
)

// These tags set the system's words apart in a message of the user's, as Anthropic's own agents do.
const (
	reminderStart = `<system-reminder>\n`
	reminderEnd   = `\n</system-reminder>`
)

func (e *requestEncoder) writeTurns() {
	turns := e.r.Turns
	if turns[len(turns)-1].Role == ir.Assistant {
		// The model would take it for a prefill, and go on with it.
		e.r.Object("a conversation that ends with the assistant's turn")
	}
	if turns[0].Role == ir.System {
		e.writeParts("system", turns[0].Parts)
		turns = turns[1:]
	}
	e.Array("messages")
	for _, turn := range e.placeSystemTurns(turns) {
		e.Object("")
		e.String("role", roleNames[turn.Role])
		e.writeParts("content", turn.Parts)
		e.EndObject()
	}
	e.EndArray()
}

// placeSystemTurns gives to the user each turn of the system's that the model would refuse. None is moved,
// since that would change what earlier thinking and the prompt cache are bound to.
func (e *requestEncoder) placeSystemTurns(turns []ir.Turn) []ir.Turn {
	var placed ir.Request
	for i, turn := range turns {
		followsUser := i > 0 && turns[i-1].Role == ir.User
		awaitsAnswer := i == len(turns)-1 || turns[i+1].Role == ir.Assistant
		if turn.Role != ir.System || e.model.systemTurns && followsUser && awaitsAnswer {
			placed.Add(turn.Role, turn.Parts...)
			continue
		}
		for _, part := range turn.Parts {
			part.Text = slices.Concat(ir.Text(reminderStart), part.Text, ir.Text(reminderEnd))
			placed.Add(ir.User, part)
		}
	}
	return placed.Turns
}

func (e *requestEncoder) writeParts(key string, parts []ir.Part) {
	e.Array(key)
	for _, part := range parts {
		e.Object("")
		switch part.Kind {
		case ir.Media:
			e.writeMedia(part.Source)
		case ir.Call:
			writeCall(&e.Writer, part.ID, part.Name, part.Arguments)
		case ir.Result:
			part.Cache = e.writeResult(&part)
		default:
			writeText(&e.Writer, part.Text)
		}
		e.Raw("cache_control", part.Cache)
		e.EndObject()
	}
	e.EndArray()
}

// writeText writes the members of a text block.
func writeText(w *ir.Writer, text ir.Text) {
	w.String("type", "text")
	w.Text("text", text)
}

// writeCall writes the members of a tool_use block.
func writeCall(w *ir.Writer, id, name string, arguments ir.Raw) {
	w.String("type", "tool_use")
	w.String("id", id)
	w.String("name", name)
	w.Raw("input", arguments)
}

// writeResult returns the block's cache mark. The API takes one on a result, and none inside it.
func (e *requestEncoder) writeResult(result *ir.Part) (mark ir.Raw) {
	mark = result.Cache
	content := slices.Clone(result.Content)
	for i := range content {
		if content[i].Cache != nil {
			mark = content[i].Cache
			content[i].Cache = nil
		}
	}
	if result.Failed && len(content) == 0 {
		content = []ir.Part{{Text: ir.Text("Error")}} // The API refuses an error that says nothing.
	}
	e.String("type", "tool_result")
	e.String("tool_use_id", result.ID)
	if len(content) > 0 {
		e.writeParts("content", content)
	}
	if result.Failed {
		e.Bool("is_error", true)
	}
	return mark
}

func (e *requestEncoder) writeMedia(source *ir.Source) {
	mediaType, _, _ := strings.Cut(strings.ToLower(source.MediaType), ";")
	atURL := len(source.URL) > 0
	isImage := slices.Contains(imageTypes, mediaType) || atURL && mediaType == "image/*"
	isText := !atURL && (strings.HasPrefix(mediaType, "text/") || mediaType == "application/json")
	if !isImage && !isText && mediaType != pdfType {
		e.r.Object("an attachment that is not text, a PDF, or an image in JPEG, PNG, GIF or WebP")
		return
	}

	if isImage {
		e.String("type", "image")
	} else {
		e.String("type", "document")
		if len(source.Filename) > 0 {
			e.Text("title", source.Filename)
		}
	}
	e.Object("source")
	switch {
	case atURL:
		e.String("type", "url")
		e.Text("url", source.URL)
	case isText:
		e.writeTextSource(source.Data)
	default:
		e.String("type", "base64")
		e.String("media_type", mediaType)
		e.Text("data", source.Data)
	}
	e.EndObject()
}

func (e *requestEncoder) writeTextSource(data ir.Text) {
	text, err := base64.StdEncoding.AppendDecode(nil, data.Plain())
	if err != nil || !utf8.Valid(text) {
		e.r.Object("a text file that is not UTF-8 in base64")
	}
	e.String("type", "text")
	e.String("media_type", "text/plain")
	e.Text("data", ir.Quote(text))
}
