// Package format is the contract between a wire format and the rest of Weir.
//
// A format is a package that implements [Format] and has a row in the list in package wire. The rest
// of Weir never calls a Format itself. It holds an [Endpoint], reads a body into a [Request] with it,
// and has the Request judge a whole reply or make a [Judge] for a stream. Those types do the work that
// is the same in all formats, and turn to the Format for the rest.
//
// Nothing here does I/O, and whatever needs the time is handed it.
package format

import (
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"
)

// API is a family of formats that one server speaks, by its name in the configuration.
type API string

// Format is one way of putting a call to a model and getting its answer. An implementation is an
// empty struct, so it has no state and an Endpoint that holds it can be compared.
type Format interface {
	Router
	RequestEditor
	ReplyReader
	ErrorWriter
}

// Router says which requests belong to a format. The paths that it is given have no trailing slash.
type Router interface {
	// Traits returns what is the same for all of the format's endpoints.
	Traits() Traits
	// Endpoints returns the format's model calls. A POST is one of them if its path ends in that
	// endpoint's Path, because every provider puts something different in front.
	Endpoints() []Endpoint
	// ReadURL returns what else is said by u, whose path is front followed by ending, the Path of one of
	// the Endpoints. It reports false if u is not that endpoint's after all.
	ReadURL(u *url.URL, front, ending string) (URLFacts, bool)
	// Claims reports whether a request that is no model call shows that it is for this format's API.
	Claims(path string, h http.Header) bool
	// ModelList returns the JSON with which the API lists models of these names.
	ModelList(names []string) []byte
}

// URLFacts is the fields of an Endpoint that differ from one request to the next.
type URLFacts struct {
	PathModel string
	Events    bool
}

// RequestEditor reads and edits the bodies of a format's model calls.
type RequestEditor interface {
	// ReadRequest fills in the facts of r, which has its Endpoint and a Body that begins a JSON object. An
	// error says what is wrong and where, and does not quote the body. Request.ReadBody then fills in the
	// Model, and raises Choices to 1.
	ReadRequest(r *Request) error
	// Rewrite does the work of Request.Rewrite, for a request that ReadRequest has read.
	Rewrite(r *Request, e Edit) [][]byte
}

// ReplyReader reads what a server sends with a 2xx status.
type ReplyReader interface {
	// ReadReply returns the facts of a whole reply. With an error it returns those that came before
	// the mistake. They cross the interface by value, because their address would cost an allocation.
	ReadReply(body []byte) (Payload, error)
	// ReadEvent is ReadReply for the data of one event, and fills in p, which is zero. Earlier is the
	// usage that the stream has reported so far, for a format whose counts come in parts.
	ReadEvent(p *Payload, data []byte, earlier Usage) error
	// JudgeEvent says what an event is, and notes its effect on the stream. It sees only events that
	// are valid JSON and hold no Problem. It returns Failure for one that fails and gives no reason.
	// An event that has a Flaw fails whatever it returns.
	JudgeEvent(p *Payload, progress *Progress, answer *Answer) EventKind
	// IsBareError reports whether text, which is in a stream but is not an event, is an error.
	IsBareError(text []byte) bool
}

// ErrorWriter words errors so that the official SDKs of a format raise them.
type ErrorWriter interface {
	// NewError returns an error object.
	NewError(status int, code, message string) json.RawMessage
	// Fits reports whether a provider's own error object is in a shape that the SDKs read.
	Fits(object gjson.Result) bool
	// WrapBody wraps an error object as the body of an HTTP reply.
	WrapBody(object json.RawMessage) []byte
	// WrapEvent wraps an error object, whose code and message are given too, to end a stream.
	WrapEvent(object json.RawMessage, code, message string) []byte
}

// Traits is the fixed facts of a format. Apart from API, the zero value of each is the usual case.
type Traits struct {
	API API

	// KeyHeader carries the API key. If it is empty, the vendor decides.
	KeyHeader string
	// VersionHeader is a header that the API requires, and Version its value for a request that has none.
	VersionHeader, Version string
	// ModelPrefix comes before the model's name in a path, if the format has that name there.
	ModelPrefix string
	// NoDeployments says that Azure does not address the format by deployment.
	NoDeployments bool

	// Citable says that a later request can cite the ID of an answer.
	Citable bool
	// DoneCompletes says that [DONE] makes an answer whole once it has begun, without a finish reason.
	DoneCompletes bool
	// ReadsUnendedEvent says that its SDKs read a last event that lacks its blank line.
	ReadsUnendedEvent bool
	// RejectsComments says that its SDKs fail on a comment in a stream.
	RejectsComments bool
}
