// Package embeddings is OpenAI's format for embeddings.
package embeddings

import (
	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/openai"
)

// Operation names a call for embeddings. Other formats' calls for them have the same name.
const Operation = format.EmbedOperation

// Format implements format.Format. Its replies and errors are those that all of OpenAI's formats share.
type Format struct{ openai.Shared }

// Endpoint returns the format's model call.
func Endpoint() format.Endpoint {
	return format.Endpoint{Format: Format{}, API: openai.API, Operation: Operation, Path: "/embeddings"}
}

// Traits implements format.Router.
func (Format) Traits() format.Traits { return format.Traits{API: openai.API} }

// Endpoints implements format.Router.
func (Format) Endpoints() []format.Endpoint { return []format.Endpoint{Endpoint()} }

// ReadRequest implements format.RequestEditor.
func (Format) ReadRequest(r *format.Request) error {
	return flat.Read(r, flat.Options{})
}

// Rewrite changes only the model, since the call has no output to cap.
func (Format) Rewrite(r *format.Request, e format.Edit) [][]byte {
	return flat.Rewrite(r, format.Edit{Model: e.Model})
}

// JudgeEvent implements format.ReplyReader. The format has no streams, but a server may answer with
// one all the same.
func (Format) JudgeEvent(p *format.Payload, progress *format.Progress, answer *format.Answer) format.EventKind {
	return progress.JudgeChunk(p, answer)
}
