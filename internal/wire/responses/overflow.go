package responses

import (
	"net/http"
	"strings"

	"github.com/weir/weir/internal/wire/ir"
)

const (
	overflowCode    = "context_length_exceeded"
	overflowMessage = "Your input exceeds the context window of this model. Please adjust your input and try again."
)

// Overflow implements ir.Dialect. Codex compacts its conversation only if the refusal comes inside a stream.
func (f Format) Overflow(h http.Header, stream bool) ir.ErrorReply {
	problem := f.NewError(http.StatusBadRequest, overflowCode, overflowMessage)
	if !stream || !isCodex(h) {
		return ir.ErrorReply{Status: http.StatusBadRequest, ContentType: "application/json", Body: f.WrapBody(problem)}
	}

	var w ir.Writer
	w.Event("response.failed")
	w.String("type", "response.failed")
	w.Int("sequence_number", 0)
	w.Object("response")
	w.String("id", newID("resp"))
	w.String("object", "response")
	w.String("status", "failed")
	w.Raw("output", emptyArray)
	w.Raw("error", ir.Raw(problem))
	w.EndObject()
	// The official SDKs raise only an event that has this key at its top.
	w.Raw("error", ir.Raw(problem))
	w.EndEvent()
	return ir.ErrorReply{Status: http.StatusOK, ContentType: "text/event-stream", Body: w.B}
}

// isCodex knows Codex by the names of its programs, such as codex_cli_rs, codex_exec and Codex Desktop.
func isCodex(h http.Header) bool {
	namesCodex := func(header string) bool { return strings.HasPrefix(strings.ToLower(h.Get(header)), "codex") }
	return namesCodex("Originator") || namesCodex("User-Agent")
}
