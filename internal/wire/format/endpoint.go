package format

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/wire/headers"
)

// The operations that make no output tokens. They have these names in every format that has them. An
// operation of any other name makes an answer, and is named by its format.
const (
	EmbedOperation = "embeddings"
	CountOperation = "count_tokens"
)

// Endpoint is what a request's method and path say about it. It is a small value that can be compared.
//
// An Endpoint is either a model call, or a request that is passed through unread, such as one for a
// model list, a file or audio. Both kinds have a Format, and can word errors. The zero Endpoint has
// none, and can say only that it is no model call.
type Endpoint struct {
	// Format does the work of the methods. Only the formats themselves set it.
	Format Format
	API    API
	// Operation names a model call in events. It is empty for a request that is passed through.
	Operation string
	// Path ends the path of a model call, as "/chat/completions" and ":generateContent" do.
	Path string
	// PathModel is the model that the path names, if it names one.
	PathModel string
	// Chunked says that the answer comes in chunks even when it is read whole, so one must finish it.
	Chunked bool
	// Events says that the URL asks for a stream of events. In most formats the body does that.
	Events bool
	// Enveloped says that the caller has written the call in a cloud's own form, so that only the server at
	// its own URL can take it.
	Enveloped bool
	// Query is that of a call that has been translated to this endpoint.
	Query string
}

// PassThrough returns the Endpoint of a request that is for f's API and is no model call.
func PassThrough(f Format) Endpoint { return Endpoint{Format: f, API: f.Traits().API} }

// IsModelCall reports whether the request is one that Weir reads, and whose reply it judges.
func (e Endpoint) IsModelCall() bool { return e.Operation != "" }

// CountsTokens reports whether the call only asks how many tokens a prompt has.
func (e Endpoint) CountsTokens() bool { return e.Operation == CountOperation }

// HasOutput reports whether the call makes output tokens.
func (e Endpoint) HasOutput() bool {
	return e.IsModelCall() && e.Operation != EmbedOperation && !e.CountsTokens()
}

// Citable reports whether a later request can cite the ID of this call's answer.
func (e Endpoint) Citable() bool { return e.Format.Traits().Citable }

// NeedsEventEnd reports whether the format's SDKs drop a last event that lacks its blank line.
func (e Endpoint) NeedsEventEnd() bool { return !e.Format.Traits().ReadsUnendedEvent }

// TakesComments reports whether the format's SDKs tolerate comments in a stream, such as heartbeats.
func (e Endpoint) TakesComments() bool { return !e.Format.Traits().RejectsComments }

// ByDeployment reports whether Azure addresses the endpoint by deployment.
func (e Endpoint) ByDeployment() bool { return !e.Format.Traits().NoDeployments }

// KeyHeader returns the header that carries the API key, or "" where the vendor decides.
func (e Endpoint) KeyHeader() string { return e.Format.Traits().KeyHeader }

// CompleteHeader adds the headers that the API requires, where a request lacks them.
func (e Endpoint) CompleteHeader(h http.Header) {
	traits := e.Format.Traits()
	if traits.VersionHeader != "" && headers.First(h, traits.VersionHeader) == "" {
		h.Set(traits.VersionHeader, traits.Version)
	}
}

// ModelList returns the JSON with which the API lists models of these names.
func (e Endpoint) ModelList(names []string) []byte { return e.Format.ModelList(names) }

// PathFor returns the path of a call to model, below the base URL of a server that speaks the format.
func (e Endpoint) PathFor(model string) string {
	if prefix := e.Format.Traits().ModelPrefix; prefix != "" {
		return prefix + model + e.Path
	}
	return e.Path
}

// Rename returns u with another model in its path, if it has one there. It does not change u.
func (e Endpoint) Rename(u *url.URL, model string) *url.URL {
	if e.PathModel == "" || model == "" || model == e.PathModel {
		return u
	}
	front := strings.TrimSuffix(strings.TrimRight(u.Path, "/"), e.PathModel+e.Path)
	renamed := *u
	renamed.Path = front + model + e.Path
	renamed.RawPath = ""
	return &renamed
}

// SegmentAfter returns the last segment of path, if marker comes just before it, and otherwise "".
func SegmentAfter(path, marker string) string {
	start := strings.LastIndexByte(path, '/') + 1
	if strings.HasSuffix(path[:start], marker) {
		return path[start:]
	}
	return ""
}
