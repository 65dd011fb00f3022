package messages

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// statusOverloaded is Anthropic's own status for a model that has no room.
const statusOverloaded = 529

// NewError puts the code both where Anthropic has its own, and where the common shape has it.
func (Format) NewError(status int, code, message string) json.RawMessage {
	return jsonscan.Encode(map[string]any{
		"type":    errorType(status),
		"message": message,
		"code":    code,
		"details": map[string]string{"error_code": code},
	})
}

// Fits implements format.ErrorWriter. OpenAI's types end alike, but only its errors have a "param".
func (Format) Fits(object gjson.Result) bool {
	return strings.HasSuffix(object.Get("type").Str, "_error") && !object.Get("param").Exists()
}

// WrapBody implements format.ErrorWriter.
func (Format) WrapBody(object json.RawMessage) []byte {
	return jsonscan.Encode(struct {
		Type  string          `json:"type"`
		Error json.RawMessage `json:"error"`
	}{Type: "error", Error: object})
}

// WrapEvent implements format.ErrorWriter.
func (f Format) WrapEvent(object json.RawMessage, _, _ string) []byte {
	return slices.Concat([]byte("event: error\ndata: "), f.WrapBody(object), []byte("\n\n"))
}

// errorType returns what Anthropic calls the errors of a status.
func errorType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusNotFound:
		return "not_found_error"
	case http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	case http.StatusServiceUnavailable, statusOverloaded:
		return "overloaded_error"
	case http.StatusGatewayTimeout:
		return "timeout_error"
	}
	if fault.IsClientError(status) {
		return "invalid_request_error"
	}
	return "api_error"
}
