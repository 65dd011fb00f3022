package wire

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/embeddings"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/ir"
	"github.com/weir/weir/internal/wire/openai"
	"github.com/weir/weir/internal/wire/responses"
)

// The values of Target.Endpoint.
const (
	ChatEndpoint      = "chat"
	ResponsesEndpoint = "responses"
)

// Unfit is why a model cannot serve a request faithfully.
type Unfit struct {
	// Reason is fit to show to the caller, and to log.
	Reason string
	// Malformed says that no translation could make sense of the request.
	Malformed bool
	// Resend, if not nil, is an error on which the caller's SDK sends a request that any model can serve.
	Resend *ir.ErrorReply
}

// Failure returns u as the failure of a model for one request, with that cause.
func (u *Unfit) Failure(cause string) Failure {
	f := Failure{Fault: fault.New(fault.CallerFault, http.StatusBadRequest), Cause: cause}
	f.Scope = fault.OfPairing
	if u.Resend != nil {
		f.Status = u.Resend.Status
		f.Worded = u.Resend
		f.resend = true
	}
	return f
}

// Accepts returns why the target cannot be sent requests like e at all, as they are or translated,
// or nil if it can.
func (t *Target) Accepts(e *format.Endpoint) *Unfit {
	if t.takesAsItIs(e) || dialectOf(e) != nil && firstDialect(t.API) != nil {
		return nil
	}
	if t.Operations != nil && e.API == t.API {
		return &Unfit{Reason: fmt.Sprintf("Weir makes no %s calls on %s", e.Operation, t.Cloud)}
	}
	const reason = "its provider speaks the %s format, and this is a %s call in the %s format"
	return &Unfit{Reason: fmt.Sprintf(reason, t.API, e.Operation, e.API)}
}

// Unserved returns the operations of one API that a listed model of another cannot serve.
func Unserved(api, by string) (operations []string) {
	t := Target{API: format.API(by)}
	for i := range endpoints {
		e := &endpoints[i]
		if string(e.API) == api && t.Accepts(e) != nil && !slices.Contains(operations, e.Operation) {
			operations = append(operations, e.Operation)
		}
	}
	return operations
}

// Plan returns the plan for a request that the target accepts, or why the model cannot serve it.
func (t *Target) Plan(r *format.Request, origin Origin) (Plan, *Unfit) {
	from := dialectOf(&r.Endpoint)
	if from == nil || t.keepsFormat(&r.Endpoint, origin.Concessions) {
		return newVerbatim(r, t, origin)
	}
	to := t.dialect(&r.Endpoint, origin.Concessions)
	if to == nil {
		return nil, &Unfit{Reason: "no translation leads to its format"}
	}
	return newTranslation(r, t, origin, from, to)
}

// dialectOf returns the dialect of a call that makes an answer, or nil. No other call is translated.
func dialectOf(e *format.Endpoint) ir.Dialect {
	dialect, _ := e.Format.(ir.Dialect)
	if !e.HasOutput() {
		return nil
	}
	return dialect
}

// takesAsItIs reports whether the server has an endpoint for requests like e.
func (t *Target) takesAsItIs(e *format.Endpoint) bool {
	if t.Operations != nil {
		return e.API == t.API && slices.Contains(t.Operations, e.Operation)
	}
	switch t.API {
	case "", e.API:
		return true
	case openai.API:
		// Many such servers speak other formats too, and the wildcard passes on whatever it gets.
		return t.Wildcard
	case gemini.API:
		return e.API == openai.API && (e.Operation == chat.Operation || e.Operation == embeddings.Operation)
	}
	return false
}

// keepsFormat reports whether a call that could be translated goes as it is.
func (t *Target) keepsFormat(e *format.Endpoint, c Concessions) bool {
	switch {
	case t.API != openai.API:
		return t.takesAsItIs(e)
	case t.Endpoint == ResponsesEndpoint:
		return e.Operation == responses.Operation
	case t.Endpoint == ChatEndpoint, c.Has(ViaChat):
		return e.Operation == chat.Operation
	}
	return t.takesAsItIs(e)
}

// dialect returns the one into which a call of e is translated for the target, or nil.
func (t *Target) dialect(e *format.Endpoint, c Concessions) ir.Dialect {
	// OpenAI's own models refuse tools together with reasoning in chat, which every other server speaks.
	prefersResponses := t.Endpoint == "" && t.Vendor.HasResponses && !c.Has(ViaChat) && e.API != openai.API
	if t.API == openai.API && (t.Endpoint == ResponsesEndpoint || prefersResponses) {
		dialect, _ := format.Format(responses.Format{}).(ir.Dialect)
		return dialect
	}
	return firstDialect(t.API)
}

// firstDialect returns that of an API's first format, or nil if it has none.
func firstDialect(api format.API) ir.Dialect {
	for _, f := range &formats {
		if dialect, ok := f.(ir.Dialect); ok && f.Traits().API == api {
			return dialect
		}
	}
	return nil
}

// Recall returns the facts of a request with what it cites of Weir's own answers written out. It reports
// false if the request cites none.
func Recall(r *format.Request, m ir.Memory) (format.Request, bool) {
	recaller, ok := r.Format.(ir.Recaller)
	if !ok {
		return format.Request{}, false
	}
	body, changed := recaller.Recall(r.Body, m)
	if !changed {
		return format.Request{}, false
	}
	recalled, err := r.Read(body)
	return recalled, err == nil
}
