// Package messages is Anthropic's Messages format.
package messages

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/weir/weir/internal/wire/flat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/headers"
	"github.com/weir/weir/internal/wire/openai"
)

// API is the name of Anthropic's API.
const API format.API = "anthropic"

// Operation names a call that makes a message.
const Operation = "messages"

const (
	messagesPath  = "/messages"
	countPath     = "/messages/count_tokens"
	versionHeader = "Anthropic-Version"
)

// Format implements format.Format.
type Format struct{}

// Endpoint returns the call that makes a message.
func Endpoint() format.Endpoint {
	return format.Endpoint{Format: Format{}, API: API, Operation: Operation, Path: messagesPath}
}

// Traits implements format.Router.
func (Format) Traits() format.Traits {
	return format.Traits{API: API, KeyHeader: "X-Api-Key", VersionHeader: versionHeader, Version: firstVersion}
}

// Endpoints implements format.Router.
func (Format) Endpoints() []format.Endpoint {
	return []format.Endpoint{
		Endpoint(),
		{Format: Format{}, API: API, Operation: format.CountOperation, Path: countPath},
	}
}

// ReadURL turns down the threads of OpenAI's Assistants, which have messages too.
func (Format) ReadURL(_ *url.URL, front, ending string) (format.URLFacts, bool) {
	ofThread := ending == messagesPath && strings.Contains(front, "/threads/")
	return format.URLFacts{}, !ofThread
}

// Claims goes by the header that the API requires of every request.
func (Format) Claims(_ string, h http.Header) bool { return headers.First(h, versionHeader) != "" }

// ModelList implements format.Router.
func (Format) ModelList(names []string) []byte { return openai.ModelList(names) }

// ReadRequest implements format.RequestEditor.
func (Format) ReadRequest(r *format.Request) error {
	return flat.Read(r, flat.Options{})
}

// Rewrite implements format.RequestEditor.
func (Format) Rewrite(r *format.Request, e format.Edit) [][]byte {
	return flat.RewriteWithCap(r, e, flat.MaxTokens)
}
