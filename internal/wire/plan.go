// Package wire puts one call to one model, and brings the reply back. It does no I/O, and is handed
// the time.
//
// The way of doing so is a [Plan]. The usual plan passes bytes through, with a few edits made in
// place. Another translates between two formats. What each format looks like is in a folder of its own
// below this one, and formats.go lists them.
package wire

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/internal/redact"
	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/embeddings"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/openai"
	"github.com/weir/weir/internal/wire/translate"
	"github.com/weir/weir/internal/wire/vendors"
)

// A Plan is how one call is put to one model. It serves every attempt on that model, and two of them
// may use it at once.
type Plan interface {
	// Request returns the facts of the request as the model gets it.
	Request() *format.Request
	// Body returns what to send, in pieces. With askUsage, a stream is asked to report its usage.
	Body(askUsage bool) [][]byte
	// Translated reports whether the model gets another format than the caller wrote.
	Translated() bool
	// Dropped names the caller's fields that the model does not get.
	Dropped() []string

	// Reply judges the body of an unstreamed 2xx reply, and returns it as the caller should get it.
	// The Answer says what was used even if there is a Failure.
	Reply(h http.Header, body []byte, now time.Time) ([]byte, format.Answer, *Failure)
	// Stream begins to bring back a streamed 2xx reply. askedUsage is what Body was given.
	Stream(h http.Header, now time.Time, askedUsage bool) Stream

	// Release lets go of any copy of the request's body, once nothing more will be sent.
	Release()
}

// Target is what a plan needs to know of a model and its server. It does not change.
type Target struct {
	// API is the format that the server speaks. It is empty where a request goes to its own URL, and so
	// to a server that speaks the caller's.
	API    format.API
	Vendor *vendors.Vendor
	// Model is the server's name for the model. Empty keeps the name in the request.
	Model string
	// Wildcard says that the model stands for every name that is not listed.
	Wildcard bool
	// MaxTokens, if not zero, is the output cap of a request that has none.
	MaxTokens int
	// CapField, if not empty, is the name that the operator has given to a chat request's cap.
	CapField string
	Rules    []fault.Rule
	Secrets  redact.Secrets
}

// Origin says how a request stands to the target that it is put to.
type Origin struct {
	// Home says that the caller wrote it for the target's server, so it is known to suit it.
	Home bool
	// Signed says that a signature covers the body, so no byte of it may change.
	Signed bool
}

// CapFields returns the names that Target.CapField may have.
func CapFields() []string { return chat.CapFields() }

// Accepts returns why the target cannot be sent requests like e at all, as they are or translated,
// or nil if it can.
func (t *Target) Accepts(e *format.Endpoint) error {
	if t.speaks(e) {
		return nil
	}
	return fmt.Errorf("its provider speaks the %s format, and this is a %s call in the %s format", t.API, e.Operation, e.API)
}

func (t *Target) speaks(e *format.Endpoint) bool {
	switch {
	case t.API == "", t.API == e.API:
		return true
	case t.API == openai.API:
		// Many such servers speak other formats too, and the wildcard passes on whatever it gets.
		return t.Wildcard
	case e.Operation == chat.Operation:
		// Gemini has an endpoint for chat, and Anthropic's models get a translation.
		return t.API == gemini.API || t.API == messages.API
	}
	return t.API == gemini.API && e.API == openai.API && e.Operation == embeddings.Operation
}

// Plan returns the plan for a request that the target accepts. The error says what in the request the
// model could not serve faithfully, and is fit to show to the caller.
func (t *Target) Plan(r *format.Request, origin Origin) (Plan, error) {
	chatToConfiguredServer := r.Operation == chat.Operation && t.API != ""
	if chatToConfiguredServer && t.API == messages.API {
		return newTranslation(r, t)
	}
	if chatToConfiguredServer && !origin.Home {
		if err := translate.Objection(t.Vendor.Name, r.Body); err != nil {
			return nil, err
		}
	}
	return &verbatim{request: r, target: t, origin: origin}, nil
}
