package chat

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
)

// overflowMessage has the phrases of OpenAI's own, which agents look for.
const overflowMessage = "This model's maximum context length has been exceeded: your input exceeds the context window " +
	"of this model. Please reduce the length of the messages."

// Overflow implements ir.Dialect.
func (Format) Overflow(http.Header, bool) ir.ErrorReply {
	object := fault.CommonError(http.StatusBadRequest, "context_length_exceeded", overflowMessage)
	return ir.ErrorReply{Status: http.StatusBadRequest, ContentType: "application/json", Body: fault.CommonBody(object)}
}

// replier implements ir.Replier.
type replier struct {
	model     string // as the caller named it
	withUsage bool   // The caller wants a stream to end with its usage.
}

// Reply implements ir.Replier.
func (p *replier) Reply(r *ir.Reply, now time.Time) []byte {
	var w ir.Writer
	w.Object("")
	p.writeHead(&w, r.Head, "chat.completion", now)
	w.Array("choices")
	w.Object("")
	w.Int("index", 0)
	writeMessage(&w, r.Parts)
	w.Null("logprobs")
	w.String("finish_reason", finishReason(r.Finish))
	w.EndObject()
	w.EndArray()
	if r.Usage.Reported {
		writeUsage(&w, r.Usage)
	}
	w.EndObject()
	return w.B
}

func (p *replier) writeHead(w *ir.Writer, head ir.Head, object string, now time.Time) {
	if head.ID == "" {
		head.ID = "chatcmpl-" + rand.Text()
	}
	w.String("id", head.ID)
	w.String("object", object)
	w.Int("created", int(now.Unix()))
	w.String("model", cmp.Or(head.Model, p.model))
}

func writeMessage(w *ir.Writer, parts []ir.Part) {
	w.Object("message")
	w.String("role", "assistant")
	// Content is null only in a message that has calls and no text.
	words := textsOf(parts, ir.Words)
	if len(words) == 0 && slices.ContainsFunc(parts, isCall) {
		w.Null("content")
	} else {
		w.Text("content", words...)
	}
	for _, kind := range []ir.Kind{ir.Refusal, ir.Thinking} {
		if texts := textsOf(parts, kind); len(texts) > 0 {
			w.Text(memberFor(kind), texts...)
		}
	}
	writeCalls(w, parts, habits{})
	w.EndObject()
}

func textsOf(parts []ir.Part, kind ir.Kind) (texts []ir.Text) {
	for i := range parts {
		if parts[i].Kind == kind && len(parts[i].Text) > 0 {
			texts = append(texts, parts[i].Text)
		}
	}
	return texts
}

// memberFor returns the member of a message that holds text of that kind.
func memberFor(kind ir.Kind) string {
	switch kind {
	case ir.Thinking:
		return "reasoning_content"
	case ir.Refusal:
		return "refusal"
	default:
		return "content"
	}
}

func finishReason(finish ir.Finish) string {
	switch finish {
	case ir.Called:
		return "tool_calls"
	case ir.Capped:
		return "length"
	case ir.Blocked:
		return "content_filter"
	default:
		return "stop"
	}
}

// writeUsage counts the tokens that were read from the cache, and written to it, among the prompt's.
func writeUsage(w *ir.Writer, u format.Usage) {
	prompt := u.Input + u.CacheRead + u.CacheWrite
	w.Object("usage")
	w.Int("prompt_tokens", prompt)
	w.Int("completion_tokens", u.Output)
	w.Int("total_tokens", prompt+u.Output)
	w.Object("prompt_tokens_details")
	w.Int("cached_tokens", u.CacheRead)
	w.Int("cache_write_tokens", u.CacheWrite)
	w.EndObject()
	w.Object("completion_tokens_details")
	w.Int("reasoning_tokens", u.Reasoning)
	w.EndObject()
	w.EndObject()
}
