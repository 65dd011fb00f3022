package openai

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/fault"
)

// NewError implements format.ErrorWriter. OpenAI's shape is the common one.
func (Shared) NewError(status int, code, message string) json.RawMessage {
	return fault.CommonError(status, code, message)
}

// Fits is true of any object, since the SDKs ask only for a message.
func (Shared) Fits(gjson.Result) bool { return true }

// WrapBody implements format.ErrorWriter.
func (Shared) WrapBody(object json.RawMessage) []byte { return fault.CommonBody(object) }

// WrapEvent sends an error's body as the data of an event with no name.
func (Shared) WrapEvent(object json.RawMessage, _, _ string) []byte {
	return slices.Concat([]byte("data: "), fault.CommonBody(object), []byte("\n\n"))
}
