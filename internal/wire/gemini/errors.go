package gemini

import (
	"encoding/json"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// statusOverloaded is Anthropic's status for a model that has no room, which may have to be reworded.
const statusOverloaded = 529

// NewError returns a google.rpc.Status, whose own "code" is the HTTP status. The code that it is given
// goes in the details.
func (Format) NewError(status int, code, message string) json.RawMessage {
	detail := map[string]string{
		"@type":  "type.googleapis.com/google.rpc.ErrorInfo",
		"reason": code,
		"domain": "weir",
	}
	return jsonscan.Encode(map[string]any{
		"code":    status,
		"message": message,
		"status":  statusName(status),
		"details": []any{detail},
	})
}

// Fits implements format.ErrorWriter.
func (Format) Fits(object gjson.Result) bool {
	return object.Get("code").Type == gjson.Number && object.Get("status").Type == gjson.String
}

// WrapBody implements format.ErrorWriter. Gemini's envelope is the common one.
func (Format) WrapBody(object json.RawMessage) []byte { return fault.CommonBody(object) }

// WrapEvent sends the error as bare JSON, because the older SDKs raise only one that is not an event.
func (f Format) WrapEvent(object json.RawMessage, _, _ string) []byte {
	// Gemini's events end in CRLF. A pair of LFs after them would make the Go SDK take all that came
	// before for one event.
	return append(f.WrapBody(object), "\r\n\r\n"...)
}

// statusName returns what Google calls the errors of an HTTP status.
func statusName(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "UNAUTHENTICATED"
	case http.StatusForbidden:
		return "PERMISSION_DENIED"
	case http.StatusNotFound:
		return "NOT_FOUND"
	case http.StatusTooManyRequests:
		return "RESOURCE_EXHAUSTED"
	case http.StatusBadGateway, http.StatusServiceUnavailable, statusOverloaded:
		return "UNAVAILABLE"
	case http.StatusGatewayTimeout:
		return "DEADLINE_EXCEEDED"
	}
	if fault.IsClientError(status) {
		return "INVALID_ARGUMENT"
	}
	return "INTERNAL"
}
