package responses

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/openai"
)

// These are the limits beyond which OpenAI refuses a request.
const (
	leastCap       = 16
	maxTemperature = 2
	maxEndUser     = 64 // characters
)

// roles names each ir.Role.
var roles = []string{ir.System: "system", ir.User: "user", ir.Assistant: "assistant"}

// requestEncoder writes one request.
type requestEncoder struct {
	ir.Writer
	r *ir.Request
}

// EncodeRequest implements ir.Dialect.
func (Format) EncodeRequest(r *ir.Request, to *ir.Target) (format.Endpoint, []byte) {
	const roomToGrow = 512
	e := requestEncoder{r: r}
	e.B = make([]byte, 0, r.Size+r.Size/8+roomToGrow)
	e.Object("")
	e.String("model", to.Model)
	e.writeTurns()
	e.writeTools()
	e.writeOutput()
	e.writeSettings()
	if limit := cmp.Or(r.Cap, to.MaxTokens); limit > 0 {
		e.Int("max_output_tokens", max(limit, leastCap))
	}
	// A caller of another format neither expects its prompt to be stored, nor could cite it.
	e.Bool("store", false)
	if r.Stream {
		e.Bool("stream", true)
	}
	e.EndObject()
	return Endpoint(), e.B
}

func (e *requestEncoder) writeTurns() {
	turns := e.r.Turns
	if len(turns) > 0 && turns[0].Role == ir.System {
		e.Text("instructions", joinWords(turns[0].Parts, `\n\n`)...)
		turns = turns[1:]
	}
	e.Array("input")
	if e.r.Output.JSON && e.r.Output.Schema == nil {
		// OpenAI refuses this mode unless the input has the word in it. The instructions do not count.
		e.writeMessage(ir.System, []ir.Part{{Text: ir.Text("Answer in JSON.")}})
	}
	for _, turn := range turns {
		e.writeTurn(turn)
	}
	e.EndArray()
}

// writeTurn makes an item of each call and result, and a message of each run of other parts.
func (e *requestEncoder) writeTurn(turn ir.Turn) {
	start := 0
	for i := range turn.Parts {
		p := &turn.Parts[i]
		if p.Kind != ir.Call && p.Kind != ir.Result {
			continue
		}
		e.writeMessage(turn.Role, turn.Parts[start:i])
		start = i + 1
		if p.Kind == ir.Call {
			e.writeCall(p)
		} else {
			e.writeResult(p)
		}
	}
	e.writeMessage(turn.Role, turn.Parts[start:])
}

func (e *requestEncoder) writeMessage(role ir.Role, parts []ir.Part) {
	if len(parts) == 0 {
		return
	}
	e.Object("")
	e.String("type", messageItem)
	e.String("role", roles[role])
	if role == ir.Assistant {
		// Some servers take the assistant's parts only in an item that has an id, but all take a string.
		e.Text("content", joinWords(parts, `\n\n`)...)
	} else {
		e.writeParts("content", parts)
	}
	e.EndObject()
}

func (e *requestEncoder) writeCall(call *ir.Part) {
	e.Object("")
	e.String("type", functionCallItem)
	e.String("call_id", call.ID)
	e.String("name", call.Name)
	e.Text("arguments", ir.Quote(call.Arguments))
	e.EndObject()
}

func (e *requestEncoder) writeResult(result *ir.Part) {
	content := result.Content
	var prefix ir.Text
	if result.Failed {
		prefix = ir.Text("Error: ") // The format has no flag for this, so the model is told in words.
	}
	e.Object("")
	e.String("type", functionOutputItem)
	e.String("call_id", result.ID)
	switch {
	case onlyWords(content):
		e.Text("output", append([]ir.Text{prefix}, joinWords(content, `\n`)...)...)
	case result.Failed:
		e.writeParts("output", append([]ir.Part{{Text: prefix}}, content...))
	default:
		e.writeParts("output", content)
	}
	e.EndObject()
}

func (e *requestEncoder) writeParts(key string, parts []ir.Part) {
	e.Array(key)
	for i := range parts {
		e.Object("")
		if parts[i].Kind == ir.Media {
			e.writeMedia(parts[i].Source)
		} else {
			e.String("type", "input_text")
			e.Text("text", parts[i].Text)
		}
		e.EndObject()
	}
	e.EndArray()
}

// extensions has the types of document that OpenAI reads. It wants a name for each, and goes by its end.
var extensions = map[string]string{
	pdf: ".pdf", "text/plain": ".txt", "text/markdown": ".md", "text/csv": ".csv", "text/html": ".html",
	"application/json": ".json",
}

func (e *requestEncoder) writeMedia(source *ir.Source) {
	switch source.MediaType {
	case anyImage, "image/png", "image/jpeg", "image/jpg", "image/webp", "image/gif":
		e.String("type", "input_image")
		e.Text("image_url", urlOf(source)...)
		e.String("detail", "auto")
		return
	}
	extension, isDocument := extensions[source.MediaType]
	e.String("type", "input_file")
	switch {
	case !isDocument:
		e.r.Object("sound, video, or an image or a document of that type")
	case len(source.URL) > 0:
		e.Text("file_url", source.URL)
	default:
		name := cmp.Or(source.Filename.String(), "document")
		e.String("filename", strings.TrimSuffix(name, extension)+extension)
		e.Text("file_data", urlOf(source)...)
	}
}

// urlOf returns the pieces of a source's URL, which is a data URL if it has no other.
func urlOf(source *ir.Source) []ir.Text {
	if len(source.URL) > 0 {
		return []ir.Text{source.URL}
	}
	return []ir.Text{ir.Quote("data:" + source.MediaType + ";base64,"), source.Data}
}

func (e *requestEncoder) writeTools() {
	if len(e.r.Tools) == 0 {
		return
	}
	e.Array("tools")
	for _, tool := range e.r.Tools {
		e.Object("")
		e.String("type", "function")
		e.String("name", tool.Name)
		if len(tool.Description) > 0 {
			e.Text("description", tool.Description)
		}
		e.Raw("parameters", tool.Schema)
		if tool.Strict && !openai.AllowsStrict(tool.Schema) {
			// Agents check a call's arguments anyway, and tell the model what is wrong with them.
			e.r.Drop("tools.strict")
			tool.Strict = false
		}
		// If this is absent, OpenAI tries strict mode, in which optional arguments become mandatory.
		e.Bool("strict", tool.Strict)
		e.EndObject()
	}
	e.EndArray()

	choice := e.r.Choice
	switch {
	case choice.Name != "":
		e.Object("tool_choice")
		e.String("type", "function")
		e.String("name", choice.Name)
		e.EndObject()
	case choice.Mode != ir.Auto:
		e.String("tool_choice", modes[choice.Mode])
	}
	if choice.Single {
		e.Bool("parallel_tool_calls", false)
	}
}

func (e *requestEncoder) writeOutput() {
	output := &e.r.Output
	if !output.JSON {
		return
	}
	if output.Schema != nil && output.Strict && !openai.AllowsStrict(output.Schema) {
		e.r.Object("a schema for the answer that is not of closed objects whose properties are all required")
	}
	e.Object("text")
	e.Object("format")
	if output.Schema == nil {
		e.String("type", "json_object")
	} else {
		e.String("type", "json_schema")
		e.String("name", cmp.Or(output.Name.String(), "answer"))
		if len(output.Description) > 0 {
			e.Text("description", output.Description)
		}
		e.Raw("schema", output.Schema)
		e.Bool("strict", output.Strict)
	}
	e.EndObject()
	e.EndObject()
}

func (e *requestEncoder) writeSettings() {
	r := e.r
	temperature, _ := strconv.ParseFloat(string(r.Values[ir.Temperature]), 64) // It is a number, or absent.
	if temperature > maxTemperature {
		r.DropSetting(ir.Temperature)
	}
	if len(textOf(r.Values[ir.EndUser]).Plain()) > maxEndUser {
		r.DropSetting(ir.EndUser)
	}
	e.Raw("temperature", r.Values[ir.Temperature])
	e.Raw("top_p", r.Values[ir.TopP])
	e.Raw("user", r.Values[ir.EndUser])
	if effort := r.NearestEffort(); effort != "" {
		e.Object("reasoning")
		e.String("effort", string(effort))
		e.EndObject()
	}
}

func onlyWords(parts []ir.Part) bool {
	for i := range parts {
		if parts[i].Kind != ir.Words {
			return false
		}
	}
	return true
}

// joinWords returns the texts of parts, with a separator between them.
func joinWords(parts []ir.Part, separator string) (pieces []ir.Text) {
	for i := range parts {
		if i > 0 {
			pieces = append(pieces, ir.Text(separator))
		}
		pieces = append(pieces, parts[i].Text)
	}
	return pieces
}
