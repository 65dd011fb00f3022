package gemini

import (
	"cmp"
	"net/http"
	"time"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

// Overflow implements ir.Dialect.
func (f Format) Overflow(http.Header, bool) ir.ErrorReply {
	const message = "The input token count exceeds the maximum number of tokens allowed."
	body := f.WrapBody(f.NewError(http.StatusBadRequest, "context_length_exceeded", message))
	return ir.ErrorReply{Status: http.StatusBadRequest, ContentType: jsonType, Body: body}
}

// replier implements ir.Replier.
type replier struct {
	model         string // as the caller named it
	inArray       bool   // The caller expects an array of chunks, even for an answer that is whole.
	showsThoughts bool
}

func (r replier) Reply(reply *ir.Reply, _ time.Time) []byte {
	var w ir.Writer
	if r.inArray {
		w.Array("")
	}
	w.Object("")
	beginCandidate(&w)
	isEmpty := true
	signature := callersPlaceholder
	for _, p := range reply.Parts {
		switch {
		case p.Kind == ir.Call:
			writeCall(&w, p.ID, p.Name, p.Arguments, signature)
			signature = ""
			isEmpty = false
		case r.shows(p.Kind, p.Text):
			writeText(&w, p.Kind, p.Text)
			isEmpty = false
		}
	}
	if isEmpty {
		writeText(&w, ir.Words, nil)
	}
	endCandidate(&w, finishReason(reply.Finish))
	writeUsage(&w, reply.Usage)
	r.writeHead(&w, reply.Head)
	w.EndObject()
	if r.inArray {
		w.EndArray()
	}
	return w.B
}

func (r replier) shows(kind ir.Kind, text ir.Text) bool {
	return len(text) > 0 && (kind != ir.Thinking || r.showsThoughts)
}

func (r replier) writeHead(w *ir.Writer, head ir.Head) {
	w.String("modelVersion", cmp.Or(head.Model, r.model))
	if head.ID != "" {
		w.String("responseId", head.ID)
	}
}

// beginCandidate opens a reply's only candidate, as far as the array of its parts.
func beginCandidate(w *ir.Writer) {
	w.Array("candidates")
	w.Object("")
	w.Object("content")
	w.String("role", "model")
	w.Array("parts")
}

// endCandidate closes it, with a finish reason unless that is empty.
func endCandidate(w *ir.Writer, reason string) {
	w.EndArray()
	w.EndObject()
	if reason != "" {
		w.String("finishReason", reason)
	}
	w.Int("index", 0)
	w.EndObject()
	w.EndArray()
}

func finishReason(finish ir.Finish) string {
	switch finish {
	case ir.Capped:
		return "MAX_TOKENS"
	case ir.Blocked:
		return "SAFETY"
	}
	return "STOP"
}

// writeUsage counts the cache within the prompt, and thoughts apart from the answer.
func writeUsage(w *ir.Writer, u format.Usage) {
	prompt := u.Input + u.CacheRead + u.CacheWrite
	w.Object("usageMetadata")
	w.Int("promptTokenCount", prompt)
	w.Int("candidatesTokenCount", u.Output-u.Reasoning)
	w.Int("totalTokenCount", prompt+u.Output)
	if u.CacheRead > 0 {
		w.Int("cachedContentTokenCount", u.CacheRead)
	}
	if u.Reasoning > 0 {
		w.Int("thoughtsTokenCount", u.Reasoning)
	}
	w.EndObject()
}
