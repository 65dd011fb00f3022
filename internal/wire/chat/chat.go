// Package chat is OpenAI's Chat Completions format, which most other servers speak too.
package chat

import (
	"cmp"

	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/openai"
)

// Operation names a chat call.
const Operation = "chat"

// Format implements format.Format. Its replies and errors are those that all of OpenAI's formats share.
type Format struct{ openai.Shared }

// Endpoint returns the format's model call.
func Endpoint() format.Endpoint {
	return format.Endpoint{Format: Format{}, API: openai.API, Operation: Operation, Path: "/chat/completions"}
}

// CapFields returns the names that a request's output cap can have, the oldest first.
func CapFields() []string { return []string{flat.MaxTokens, flat.MaxCompletionTokens} }

// Traits implements format.Router.
func (Format) Traits() format.Traits {
	return format.Traits{
		API:           openai.API,
		DoneCompletes: true, // Some servers never give a finish reason.
	}
}

// Endpoints implements format.Router.
func (Format) Endpoints() []format.Endpoint { return []format.Endpoint{Endpoint()} }

// ReadRequest implements format.RequestEditor.
func (Format) ReadRequest(r *format.Request) error {
	return flat.Read(r, flat.Options{OptionalUsage: true})
}

// Rewrite implements format.RequestEditor.
func (Format) Rewrite(r *format.Request, e format.Edit) [][]byte {
	e.CapField = cmp.Or(e.CapField, flat.MaxTokens)
	return flat.Rewrite(r, e)
}

// ReadReply implements format.ReplyReader. A reply without a choice is no answer, whatever else it holds.
func (f Format) ReadReply(body []byte) (p format.Payload, err error) {
	p, err = f.Shared.ReadReply(body)
	p.Shaped = p.Shaped && p.Choices > 0
	return p, err
}

// JudgeEvent implements format.ReplyReader.
func (Format) JudgeEvent(p *format.Payload, progress *format.Progress, answer *format.Answer) format.EventKind {
	kind := progress.JudgeChunk(p, answer)
	if kind == format.Filler && p.Choices == 0 && p.Usage.Reported {
		return format.UsageOnly
	}
	return kind
}
