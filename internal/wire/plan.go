// Package wire puts one call to one model, and brings the reply back. It does no I/O, and is handed
// the time.
//
// The way of doing so is a [Plan]. The usual plan passes bytes through, with a few edits made in
// place. Another translates between two formats. What each format looks like is in a folder of its own
// below this one, and formats.go lists them.
package wire

import (
	"net/http"
	"time"

	"github.com/weir/weir/internal/redact"
	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/ir"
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
	Stream(h http.Header, now time.Time, askedUsage bool) *Stream

	// Explain words f for the caller, where the provider's own words would be lost on it.
	Explain(f *Failure)
	// Concede returns what another plan could give up to get round f, if anything.
	Concede(f *Failure) Concessions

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
	// Endpoint, if not empty, is the one of OpenAI's that the operator has chosen for all calls.
	Endpoint string
	Rules    []fault.Rule
	Secrets  redact.Secrets

	// Cloud names the cloud that the server is on, if the operator has named one. Its errors may be in the
	// cloud's own shape, and it may refuse what the model's maker takes.
	Cloud string
	// Operations, if not nil, are the only model calls that the server takes, and only in its own API.
	Operations []string

	// Params is nil if the operator changes nothing else in its requests.
	Params *Params
}

// Origin says how a request stands to the target that it is put to.
type Origin struct {
	// Home says that the caller wrote it for the target's server, so it is known to suit it.
	Home bool
	// Signed says that a signature covers the body, so no byte of it may change.
	Signed bool
	// Header is the caller's.
	Header http.Header
	// Concessions is what the plan is to give up.
	Concessions Concessions
	// Memory is the caller's, if its format can cite an answer.
	Memory ir.Memory
}

// CapFields returns the names that Target.CapField may have.
func CapFields() []string { return chat.CapFields() }
