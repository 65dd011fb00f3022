package wire

import (
	"fmt"
	"maps"
	"net/http"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/openai"
)

// Failure is a judged fault, with what it takes to tell a caller of it. If the provider gave an error,
// that is the Fault's Body, without the provider's credentials.
type Failure struct {
	fault.Fault
	// Cause says what went wrong, for logs. It never holds the provider's own words.
	Cause string
	// Worded, if not nil, is the reply that the caller should get in place of the provider's.
	Worded *ir.ErrorReply

	resend bool        // the caller's SDK mends the request when it gets that reply
	header http.Header // of the provider's reply, or nil if it gave no error of its own
	api    format.API  // the format of Body, or empty if no SDK can read it as it is
}

// Broken returns the failure of a provider that gave no usable reply, and no error either.
func Broken(cause string) *Failure {
	return &Failure{Fault: fault.New(fault.Transient, http.StatusBadGateway), Cause: cause}
}

// FromProvider reports whether the provider gave an error of its own.
func (f *Failure) FromProvider() bool { return f.header != nil }

// Reply returns the provider's error as a reply to a call of e, reworded if it is in another format.
// The header is a copy.
func (f *Failure) Reply(e *format.Endpoint) (http.Header, []byte) {
	header := f.header.Clone()
	if f.api == e.API {
		return header, f.Body
	}
	header.Set("Content-Type", "application/json")
	return header, e.Reword(f.Status, f.Body)
}

// JudgeError judges the target's reply, with a status of 400 or more, to a request of e.
func (t *Target) JudgeError(e *format.Endpoint, status int, h http.Header, body []byte, now time.Time) *Failure {
	judged := fault.Judge(status, h, body, now, t.Rules)
	judged.Body = body
	api := e.API
	if t.API == gemini.API && e.API == openai.API {
		api = "" // Gemini's compatible endpoint wraps its errors in an array.
	}
	if t.Cloud != "" && !isErrorOf(e, body) {
		// The cloud has answered in its own shape, in which the caller's SDK would find no message.
		problem := fault.ReadReply(h, body)
		code, message := problem.Summary()
		judged.Body = e.ErrorBody(status, code, message)
		api = e.API
		h = asJSON(h)
	}
	return t.providerError(judged, h, api, fmt.Sprintf("status %d", status))
}

// isErrorOf reports whether the SDKs of e's format can read an error's body as it is.
func isErrorOf(e *format.Endpoint, body []byte) bool {
	object := gjson.GetBytes(body, "error")
	return object.IsObject() && e.Format.Fits(object)
}

// inBand turns a fault inside a 200 into the HTTP error that it stands for. It returns nil for OK.
func (t *Target) inBand(judged fault.Fault, h http.Header) *Failure {
	if judged.Verdict == fault.OK {
		return nil
	}
	if judged.Body == nil {
		return Broken("the provider's stream ended before the answer was complete")
	}
	return t.providerError(judged, asJSON(h), openai.API, "an error inside a 200")
}

// asJSON returns a copy of a reply's header for a body that Weir has put in its place.
func asJSON(h http.Header) http.Header {
	header := http.Header{}
	maps.Copy(header, h)
	header.Set("Content-Type", "application/json")
	return header
}

func (t *Target) providerError(judged fault.Fault, h http.Header, api format.API, cause string) *Failure {
	if t.Cloud != "" && judged.Unsupported() {
		// A cloud offers only part of what a model's maker does, so the request may be sound elsewhere.
		judged.Scope = fault.OfPairing
	}
	judged.Body = t.Secrets.FromError(judged.Body)
	judged.Code = string(t.Secrets.FromError([]byte(judged.Code)))
	if judged.Code != "" {
		cause += ": " + judged.Code
	}
	if h == nil { // Only a transport other than net/http's could leave it so.
		h = http.Header{}
	}
	return &Failure{Fault: judged, Cause: cause, header: h, api: api}
}
