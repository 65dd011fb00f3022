package format

import (
	"encoding/json"

	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire/fault"
)

const endedEarly = "The provider's stream ended before the answer was complete."

// ErrorBody words an error of Weir's own as the body of an HTTP reply.
func (e Endpoint) ErrorBody(status int, code, message string) []byte {
	return e.Format.WrapBody(e.Format.NewError(status, code, message))
}

// Reword returns a provider's error, in whatever format, as the body of an HTTP reply in e's. It
// keeps the provider's own error object if the SDKs can read it.
func (e Endpoint) Reword(status int, body []byte) []byte {
	p := fault.ReadProblem(body)
	return e.Format.WrapBody(e.errorObject(&p, status))
}

// ErrorEvent words an error of Weir's own as an event that every official SDK raises.
func (e Endpoint) ErrorEvent(status int, code, message string) []byte {
	return e.Format.WrapEvent(e.Format.NewError(status, code, message), code, message)
}

// FaultEvent is ErrorEvent for a provider's failure. It keeps the error object in f.Body.
func (e Endpoint) FaultEvent(f fault.Fault) []byte {
	if len(f.Body) == 0 {
		return e.ErrorEvent(f.Status, errcode.UpstreamFailed, endedEarly)
	}
	p := fault.ReadProblem(f.Body)
	code, message := p.Summary()
	return e.Format.WrapEvent(e.errorObject(&p, f.Status), code, message)
}

// errorObject returns the provider's own error object if e's SDKs could show it, and otherwise makes one.
func (e Endpoint) errorObject(p *fault.Problem, status int) json.RawMessage {
	if object := p.Verbatim(); object != nil && e.Format.Fits(p.Object) {
		return object
	}
	code, message := p.Summary()
	return e.Format.NewError(status, code, message)
}
