// Package gemini is the format of Google's Gemini API. Its path names the model and says whether to
// stream, and its requests take each key in two spellings.
package gemini

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/headers"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// API is the name of Gemini's API.
const API format.API = "gemini"

// Operation names a call that makes content, streamed or not.
const Operation = "generate_content"

const (
	keyHeader = "X-Goog-Api-Key"
	// namePrefix comes before a model's name in a body, and pathPrefix in a path.
	namePrefix = "models/"
	pathPrefix = "/" + namePrefix
	// wholeMethod ends the path of a call whose answer comes whole, and streamMethod if it comes in chunks.
	wholeMethod  = ":generateContent"
	streamMethod = ":streamGenerateContent"
)

// Format implements format.Format.
type Format struct{}

// Traits implements format.Router.
func (Format) Traits() format.Traits {
	return format.Traits{
		API:               API,
		KeyHeader:         keyHeader,
		ModelPrefix:       pathPrefix,
		NoDeployments:     true,
		ReadsUnendedEvent: true,
		RejectsComments:   true,
	}
}

// Endpoints implements format.Router.
func (f Format) Endpoints() []format.Endpoint {
	return []format.Endpoint{
		{Format: f, API: API, Operation: Operation, Path: wholeMethod},
		{Format: f, API: API, Operation: Operation, Path: streamMethod, Chunked: true},
		{Format: f, API: API, Operation: format.CountOperation, Path: ":countTokens"},
		{Format: f, API: API, Operation: format.EmbedOperation, Path: ":embedContent"},
		{Format: f, API: API, Operation: format.EmbedOperation, Path: ":batchEmbedContents"},
	}
}

// ReadURL accepts the paths that end in /models/MODEL:METHOD.
func (Format) ReadURL(u *url.URL, front, method string) (format.URLFacts, bool) {
	facts := format.URLFacts{
		PathModel: format.SegmentAfter(front, pathPrefix),
		// Without alt=sse the chunks come as one JSON array, which is read whole.
		Events: method == streamMethod && u.Query().Get("alt") == "sse",
	}
	return facts, facts.PathModel != ""
}

// Claims goes by the header that has the key or, since the key may be in the query, by the version in
// the path. Below that version, "openai" leads to Gemini's compatible endpoint.
func (Format) Claims(path string, h http.Header) bool {
	if headers.First(h, keyHeader) != "" {
		return true
	}
	return strings.HasPrefix(path, "/v1beta/") && !strings.HasPrefix(path, "/v1beta/openai/")
}

// ModelList implements format.Router.
func (Format) ModelList(names []string) []byte {
	models := make([]map[string]string, len(names))
	for i, name := range names {
		models[i] = map[string]string{"name": namePrefix + name}
	}
	return jsonscan.Encode(map[string]any{"models": models})
}
