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

// Identify says what a request is for. One that is no model call still gets an API, so that it can be
// sent to the right provider and refused in words that its SDK reads.
func Identify(r *http.Request) format.Endpoint {
	path := strings.TrimRight(r.URL.Path, "/")
	if r.Method == http.MethodPost {
		for _, f := range &formats {
			if e, ok := f.Identify(path, r.URL); ok {
				return e
			}
		}
	}
	for _, f := range &formats {
		if f.Claims(path, r.Header) {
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
