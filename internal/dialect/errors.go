package dialect

import (
	"cmp"
	"encoding/json"
	"net/http"
	"slices"
)

// upstreamFailed is the code of a failure that the provider gave no name to.
const upstreamFailed = "upstream_failed"

type errorBody struct {
	Error json.RawMessage `json:"error"`
}

// ErrorBody words an error of Weir's own as the body of an HTTP reply.
func (e Endpoint) ErrorBody(status int, code, message string) []byte {
	return encode(errorBody{newError(status, code, message)})
}

// ErrorEvent words an error of Weir's own as an event that every official SDK raises.
func (e Endpoint) ErrorEvent(status int, code, message string) []byte {
	return e.event(newError(status, code, message), code, message)
}

// FaultEvent is ErrorEvent for a provider's failure. It keeps the error object in f.Body.
func (e Endpoint) FaultEvent(f Fault) []byte {
	if len(f.Body) == 0 {
		return e.ErrorEvent(f.Status, upstreamFailed, "The provider's stream ended before the answer was complete.")
	}
	p := readProblem(f.Body)
	return e.event(p.errorObject(f.Status), cmp.Or(p.code(), upstreamFailed), cmp.Or(p.message, noReason))
}

func (e Endpoint) event(object json.RawMessage, code, message string) []byte {
	if e.Op != Responses {
		return slices.Concat([]byte("data: "), encode(errorBody{object}), []byte("\n\n"))
	}
	// The documented event is flat, but the SDKs raise only one that has an "error" key.
	return slices.Concat([]byte("event: error\ndata: "), encode(struct {
		Type     string          `json:"type"`
		Code     string          `json:"code"`
		Message  string          `json:"message"`
		Param    *string         `json:"param"`
		Sequence int             `json:"sequence_number"`
		Error    json.RawMessage `json:"error"`
	}{Type: "error", Code: code, Message: message, Error: object}), []byte("\n\n"))
}

func newError(status int, code, message string) json.RawMessage {
	kind := "server_error"
	switch {
	case status == http.StatusUnauthorized:
		kind = "authentication_error"
	case status == http.StatusForbidden:
		kind = "permission_error"
	case status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case 400 <= status && status < 500:
		kind = "invalid_request_error"
	}
	return encode(struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	}{Message: message, Type: kind, Code: code})
}

const noReason = "The provider reported a failure and gave no reason."

// errorObject returns the provider's own error object if an SDK could show it, and otherwise makes one.
func (p *problem) errorObject(status int) json.RawMessage {
	if raw := []byte(p.object.Raw); p.object.Get("message").String() != "" && json.Valid(raw) {
		return raw
	}
	return newError(status, cmp.Or(p.code(), upstreamFailed), cmp.Or(p.message, noReason))
}

// encode marshals, on one line, a value that holds only strings, numbers and valid JSON.
func encode(v any) []byte {
	b, _ := json.Marshal(v)
	return b
}
