package fault

import (
	"encoding/json"
	"net/http"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// NoReason is what is said of a failure for which the provider gave no message.
const NoReason = "The provider reported a failure and gave no reason."

// CommonError returns an error object in the common shape, which is OpenAI's and is what most servers
// use. A Fault's Body has that shape whatever the format of the call, and is reworded for the caller.
func CommonError(status int, code, message string) json.RawMessage {
	return jsonscan.Encode(struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	}{Message: message, Type: commonType(status), Code: code})
}

// CommonBody wraps an error object as the body of an HTTP reply in the common shape.
func CommonBody(object json.RawMessage) []byte {
	return jsonscan.Encode(struct {
		Error json.RawMessage `json:"error"`
	}{Error: object})
}

// IsClientError reports whether a status is 4xx.
func IsClientError(status int) bool {
	return http.StatusBadRequest <= status && status < http.StatusInternalServerError
}

func commonType(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "authentication_error"
	case http.StatusForbidden:
		return "permission_error"
	case http.StatusTooManyRequests:
		return "rate_limit_error"
	}
	if IsClientError(status) {
		return "invalid_request_error"
	}
	return "server_error"
}
