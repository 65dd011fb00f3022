package gemini

import (
	"mime"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
)

var (
	// readableTypes begin the media types that Gemini reads.
	readableTypes = []string{"image/", "audio/", "video/", "text/", "application/pdf", jsonType}
	// resultTypes are those that it takes within a tool's result.
	resultTypes = []string{"image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain"}
)

func (e *requestEncoder) writeConversation() {
	turns := e.request.Turns
	if turns[0].Role == ir.System {
		e.Object("systemInstruction")
		e.Array("parts")
		e.writeParts(turns[0].Parts)
		e.EndArray()
		e.EndObject()
		turns = turns[1:]
	}
	if turns[len(turns)-1].Role == ir.Assistant {
		e.request.Object("a conversation that ends with the assistant's turn")
	}
	if slices.ContainsFunc(turns[0].Parts, func(p ir.Part) bool { return p.Kind == ir.Call }) {
		e.request.Object("a conversation that begins with a tool call")
	}

	// Gemini has no later system turns, so each joins the user's turns around it.
	e.Array("contents")
	for len(turns) > 0 {
		role := roleOf(turns[0])
		e.Object("")
		e.String("role", role)
		e.Array("parts")
		for len(turns) > 0 && roleOf(turns[0]) == role {
			e.writeParts(turns[0].Parts)
			turns = turns[1:]
		}
		e.EndArray()
		e.EndObject()
	}
	e.EndArray()
}

func roleOf(turn ir.Turn) string {
	if turn.Role == ir.Assistant {
		return "model"
	}
	return "user"
}

func (e *requestEncoder) writeParts(parts []ir.Part) {
	// Results come first, and nothing may come between them.
	var leftOver []*ir.Source
	for len(parts) > 0 && parts[0].Kind == ir.Result {
		leftOver = append(leftOver, e.writeResult(&parts[0])...)
		parts = parts[1:]
	}
	for _, source := range leftOver {
		e.writeMedia(source)
	}

	signature := placeholder
	for _, p := range parts {
		switch p.Kind {
		case ir.Media:
			e.writeMedia(p.Source)
		case ir.Call:
			writeCall(&e.Writer, e.idOf(&p), p.Name, p.Arguments, signature)
			signature = ""
		default:
			writeText(&e.Writer, p.Kind, p.Text)
		}
	}
}

// idOf returns the id of a call or a result, or "" where they are paired by their order. Models before
// Gemini 3 pair them so, and Vertex refuses an id for any model, with `Unknown name "id"`.
func (e *requestEncoder) idOf(p *ir.Part) string {
	if e.model.beforeThree || e.onVertex {
		return ""
	}
	return p.ID
}

// writeResult returns the media that the model does not take within the result.
func (e *requestEncoder) writeResult(result *ir.Part) (leftOver []*ir.Source) {
	var lines []ir.Text
	var within []*ir.Source
	for _, p := range result.Content {
		switch {
		case p.Kind != ir.Media && len(lines) == 0:
			lines = append(lines, p.Text)
		case p.Kind != ir.Media:
			lines = append(lines, ir.Text(`\n`), p.Text)
		case !e.model.beforeThree && len(p.Source.Data) > 0 && slices.Contains(resultTypes, p.Source.MediaType):
			within = append(within, p.Source)
		default:
			leftOver = append(leftOver, p.Source)
		}
	}

	e.Object("")
	e.Object("functionResponse")
	if id := e.idOf(result); id != "" {
		e.String("id", id)
	}
	e.String("name", result.Name)
	e.Object("response")
	if result.Failed {
		e.Text("error", lines...)
	} else {
		e.Text("output", lines...)
	}
	e.EndObject()
	if len(within) > 0 {
		e.Array("parts")
		for _, source := range within {
			e.writeMedia(source)
		}
		e.EndArray()
	}
	e.EndObject()
	e.EndObject()
	return leftOver
}

func (e *requestEncoder) writeMedia(source *ir.Source) {
	mediaType := exactType(source)
	if !slices.ContainsFunc(readableTypes, func(start string) bool { return strings.HasPrefix(mediaType, start) }) {
		e.request.Object("a file of a type that Gemini does not read")
	}
	e.Object("")
	if len(source.URL) > 0 {
		e.Object("fileData")
		e.Text("fileUri", source.URL)
	} else {
		e.Object("inlineData")
		e.Text("data", source.Data)
	}
	e.String("mimeType", mediaType)
	e.EndObject()
	e.EndObject()
}

// exactType returns a source's media type, which Gemini wants even for a URL. Where only the family is known
// it goes by the file's extension. Failing that, any type of image will do, since Gemini looks at the bytes.
func exactType(source *ir.Source) string {
	family, vague := strings.CutSuffix(source.MediaType, "*")
	if !vague {
		return source.MediaType
	}
	if u, err := url.Parse(source.URL.String()); err == nil {
		if guess := mime.TypeByExtension(path.Ext(u.Path)); strings.HasPrefix(guess, family) {
			return guess
		}
	}
	if family == "image/" {
		return "image/jpeg"
	}
	return ""
}

// writeText writes a part of a request or a reply.
func writeText(w *ir.Writer, kind ir.Kind, text ir.Text) {
	w.Object("")
	w.Text("text", text)
	if kind == ir.Thinking {
		w.Bool("thought", true)
	}
	w.EndObject()
}

// writeCall writes a part of a request or a reply. Only the first call of a turn needs a signature.
func writeCall(w *ir.Writer, id, name string, arguments ir.Raw, signature string) {
	w.Object("")
	w.Object("functionCall")
	if id != "" {
		w.String("id", id)
	}
	w.String("name", name)
	w.Raw("args", arguments)
	w.EndObject()
	if signature != "" {
		w.String(signatureKey, signature)
	}
	w.EndObject()
}
