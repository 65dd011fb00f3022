package wire

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/embeddings"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/messages"
	"github.com/weir/weir/internal/wire/responses"
)

// formats is the one list of formats. They are asked in this order, and the first also gets the
// requests that none claims.
var formats = [...]format.Format{
	chat.Format{},
	responses.Format{},
	embeddings.Format{},
	messages.Format{},
	gemini.Format{},
}

// endpoints is the model calls of all the formats, in their order.
var endpoints = listEndpoints()

func listEndpoints() (all []format.Endpoint) {
	for _, f := range &formats {
		all = append(all, f.Endpoints()...)
	}
	return all
}

// Identify says what a request is for. One that is no model call still gets an API, so that it can be
// sent to the right provider and refused in words that its SDK reads.
func Identify(r *http.Request) format.Endpoint {
	path := strings.TrimRight(r.URL.Path, "/")
	if r.Method != http.MethodPost {
		return passThrough(path, r.Header)
	}
	for i := range endpoints {
		known := &endpoints[i]
		front, ok := strings.CutSuffix(path, known.Path)
		if !ok {
			continue
		}
		if facts, ok := known.Format.ReadURL(r.URL, front, known.Path); ok {
			e := *known
			e.PathModel = facts.PathModel
			e.Events = facts.Events
			return e
		}
	}
	// Without a host there is no cloud to send it to.
	if e, ok := messages.Enveloped(path, r.Header); ok && r.URL.Host != "" {
		return e
	}
	return passThrough(path, r.Header)
}

// passThrough returns the Endpoint of a request that is no model call.
func passThrough(path string, h http.Header) format.Endpoint {
	for _, f := range &formats {
		if f.Claims(path, h) {
			return format.PassThrough(f)
		}
	}
	return format.PassThrough(formats[0])
}

// APIs returns the name of every API that a format belongs to.
func APIs() []string {
	var names []string
	for _, f := range &formats {
		if name := string(f.Traits().API); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
