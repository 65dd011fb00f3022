package chat

import (
	"bytes"
	"crypto/sha256"
	"encoding/base32"
	"regexp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
)

// These are the only words that Weir adds to a conversation, each where chat has no other way to say it.
const (
	paragraphBreak = `\n\n`
	failedPrefix   = "Error: "
	mediaFollows   = "The result is attached to the next message."
	acknowledgment = "OK."
	askForJSON     = "Answer in JSON."
)

func (w *requestWriter) messages() {
	w.Array("messages")
	for _, turn := range w.turns() {
		switch turn.Role {
		case ir.System:
			w.message("system", turn.Parts)
		case ir.User:
			w.userTurn(turn.Parts)
		case ir.Assistant:
			w.assistantTurn(turn.Parts)
		}
	}
	w.EndArray()
}

// turns returns the conversation as the server takes it. Where a later system turn would be refused, it
// stays in its place and joins the user's, since such templates also want the roles to alternate.
func (w *requestWriter) turns() []ir.Turn {
	var taken ir.Request
	// OpenAI refuses json_object unless a message asks for JSON.
	wantsAnyJSON := w.r.Output.JSON && len(w.r.Output.Schema) == 0
	if wantsAnyJSON && !mentionsJSON(w.r.Turns) {
		taken.Add(ir.System, ir.Part{Text: ir.Text(askForJSON)})
	}
	for i, turn := range w.r.Turns {
		if turn.Role == ir.System && i > 0 && !w.lateSystem {
			turn.Role = ir.User
		}
		taken.Add(turn.Role, turn.Parts...)
	}
	return taken.Turns
}

func mentionsJSON(turns []ir.Turn) bool {
	mentions := func(p ir.Part) bool { return bytes.Contains(bytes.ToLower(p.Text), []byte("json")) }
	return slices.ContainsFunc(turns, func(t ir.Turn) bool { return slices.ContainsFunc(t.Parts, mentions) })
}

// message writes its content as a plain string where it can, since small servers take nothing else.
func (w *requestWriter) message(role string, parts []ir.Part) {
	w.Object("")
	w.String("role", role)
	if slices.ContainsFunc(parts, isMedia) {
		w.contentParts(parts)
	} else {
		w.Text("content", paragraphs(parts)...)
	}
	w.EndObject()
}

// paragraphs returns the words among parts, with a break between each and the next.
func paragraphs(parts []ir.Part) (pieces []ir.Text) {
	for i := range parts {
		if parts[i].Kind != ir.Words {
			continue
		}
		if len(pieces) > 0 {
			pieces = append(pieces, ir.Text(paragraphBreak))
		}
		pieces = append(pieces, parts[i].Text)
	}
	return pieces
}

// userTurn writes a message for each result, and then one for the rest. A tool's message holds only text,
// so its media go in the user's.
func (w *requestWriter) userTurn(parts []ir.Part) {
	var rest []ir.Part
	for i := range parts {
		if parts[i].Kind != ir.Result {
			rest = append(rest, parts[i])
			continue
		}
		w.result(&parts[i])
		for _, inner := range parts[i].Content {
			if isMedia(inner) {
				rest = append(rest, inner)
			}
		}
	}
	if len(rest) == 0 {
		return
	}
	if w.noUserAfterResult && parts[0].Kind == ir.Result {
		w.message("assistant", []ir.Part{{Text: ir.Text(acknowledgment)}})
	}
	w.message("user", rest)
}

func (w *requestWriter) result(result *ir.Part) {
	text := paragraphs(result.Content)
	if onlyMedia := len(text) == 0 && len(result.Content) > 0; onlyMedia {
		text = append(text, ir.Text(mediaFollows))
	}
	if result.Failed {
		text = slices.Insert(text, 0, ir.Text(failedPrefix))
	}
	w.Object("")
	w.String("role", "tool")
	w.String("tool_call_id", w.callID(result.ID))
	w.Text("content", text...)
	w.EndObject()
}

func (w *requestWriter) assistantTurn(parts []ir.Part) {
	w.Object("")
	w.String("role", "assistant")
	if text := paragraphs(parts); len(text) > 0 {
		w.Text("content", text...)
	} else {
		w.Null("content")
	}
	if w.needsReasoning && (len(w.r.Tools) > 0 || slices.ContainsFunc(parts, isCall)) {
		w.String("reasoning_content", "")
	}
	writeCalls(&w.Writer, parts, w.habits)
	w.EndObject()
}

func isCall(p ir.Part) bool { return p.Kind == ir.Call }

// writeCalls writes the calls among parts, if there are any, for a reader with those habits.
func writeCalls(w *ir.Writer, parts []ir.Part, h habits) {
	first := slices.IndexFunc(parts, isCall)
	if first < 0 {
		return
	}
	w.Array("tool_calls")
	for i, call := range parts {
		if !isCall(call) {
			continue
		}
		w.Object("")
		w.String("id", h.callID(call.ID))
		w.String("type", functionType)
		w.Object("function")
		w.String("name", call.Name)
		w.Text("arguments", ir.Quote(call.Arguments))
		w.EndObject()
		if h.needsSignature && i == first {
			w.Raw("extra_content", ir.Raw(unsigned))
		}
		w.EndObject()
	}
	w.EndArray()
}

const shortIDLength = 9

var alphanumeric = regexp.MustCompile(`^[A-Za-z0-9]*$`)

// callID returns an id that the server takes. It is the same each time, so a call and its result still match.
func (h habits) callID(id string) string {
	if !h.shortIDs || len(id) == shortIDLength && alphanumeric.MatchString(id) {
		return id
	}
	sum := sha256.Sum256([]byte(id))
	return base32.StdEncoding.EncodeToString(sum[:])[:shortIDLength]
}

func (w *requestWriter) contentParts(parts []ir.Part) {
	w.Array("content")
	for i := range parts {
		w.Object("")
		if isMedia(parts[i]) {
			w.media(parts[i].Source)
		} else {
			w.String("type", "text")
			w.Text("text", parts[i].Text)
		}
		w.EndObject()
	}
	w.EndArray()
}

// audioEncodings gives chat's name for each type of sound that it takes.
var audioEncodings = map[string]string{"audio/wav": "wav", "audio/x-wav": "wav", mp3: "mp3", "audio/mp3": "mp3"}

func (w *requestWriter) media(source *ir.Source) {
	inline := len(source.Data) > 0
	address := []ir.Text{source.URL}
	if inline {
		address = []ir.Text{ir.Quote("data:" + source.MediaType + ";base64,"), source.Data}
	}
	switch {
	case strings.HasPrefix(source.MediaType, "image/"):
		w.openPart("image_url")
		w.Text("url", address...)
	case inline && source.MediaType == pdf:
		w.openPart("file")
		w.Text("file_data", address...)
		if len(source.Filename) > 0 {
			w.Text("filename", source.Filename)
		} else {
			w.String("filename", "document.pdf") // OpenAI requires a name.
		}
	case inline && audioEncodings[source.MediaType] != "":
		w.openPart("input_audio")
		w.Text("data", source.Data)
		w.String("format", audioEncodings[source.MediaType])
	default:
		w.r.Object("an attachment other than an image, or a PDF, WAV or MP3 file in base64")
		return
	}
	w.EndObject()
}

// openPart writes a part's type, and opens the object that is named after it.
func (w *requestWriter) openPart(kind string) {
	w.String("type", kind)
	w.Object(kind)
}
