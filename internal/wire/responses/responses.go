// Package responses is OpenAI's Responses format.
package responses

import (
	"encoding/json"
	"slices"

	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
	"github.com/weir/weir/internal/wire/openai"
)

// Operation names a call that makes a response.
const Operation = "responses"

// Format implements format.Format. Its streams and statuses are its own, and its HTTP errors are
// those that all of OpenAI's formats share.
type Format struct{ openai.Shared }

// Endpoint returns the format's model call.
func Endpoint() format.Endpoint {
	return format.Endpoint{Format: Format{}, API: openai.API, Operation: Operation, Path: "/responses"}
}

// Traits implements format.Router.
func (Format) Traits() format.Traits {
	return format.Traits{API: openai.API, NoDeployments: true, Citable: true}
}

// Endpoints implements format.Router.
func (Format) Endpoints() []format.Endpoint { return []format.Endpoint{Endpoint()} }

// ReadRequest implements format.RequestEditor.
func (Format) ReadRequest(r *format.Request) error {
	return flat.Read(r, flat.Options{Background: true, ResultIsImage: true})
}

// Rewrite implements format.RequestEditor.
func (Format) Rewrite(r *format.Request, e format.Edit) [][]byte {
	return flat.RewriteWithCap(r, e, flat.MaxOutputTokens)
}

// errorEvent is the data of an event that ends a stream with an error. The documented event is flat,
// but the SDKs raise only one that has an "error" key, so it says everything twice.
type errorEvent struct {
	Type     string          `json:"type"`
	Code     string          `json:"code"`
	Message  string          `json:"message"`
	Param    *string         `json:"param"`
	Sequence int             `json:"sequence_number"`
	Error    json.RawMessage `json:"error"`
}

// WrapEvent implements format.ErrorWriter.
func (Format) WrapEvent(object json.RawMessage, code, message string) []byte {
	data := jsonscan.Encode(errorEvent{Type: "error", Code: code, Message: message, Error: object})
	return slices.Concat([]byte("event: error\ndata: "), data, []byte("\n\n"))
}
