// Package openai holds what the formats of OpenAI's API share: chat, responses and embeddings.
//
// Proxies and compatible servers use its shapes in front of other APIs too, so the other formats
// borrow from it where they meet them.
package openai

import (
	"net/http"
	"net/url"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// API is the name of OpenAI's API.
const API format.API = "openai"

// azureDeployments comes before the model in Azure's paths.
const azureDeployments = "/deployments/"

// Shared has the methods of format.Format that are the same for all of OpenAI's formats, which embed it.
type Shared struct{}

// ReadURL finds the model in the path, if the path is Azure's.
func (Shared) ReadURL(_ *url.URL, front, _ string) (format.URLFacts, bool) {
	return format.URLFacts{PathModel: format.SegmentAfter(front, azureDeployments)}, true
}

// Claims is false, because nothing marks a request as OpenAI's. It is so if no other API claims it.
func (Shared) Claims(string, http.Header) bool { return false }

// ModelList implements format.Router.
func (Shared) ModelList(names []string) []byte { return ModelList(names) }

// ModelList lists models in a shape that both OpenAI's and Anthropic's SDKs read.
func ModelList(names []string) []byte {
	models := make([]map[string]any, len(names))
	for i, name := range names {
		models[i] = map[string]any{
			"id":           name,
			"object":       "model",
			"type":         "model",
			"display_name": name,
			"created":      0,
			"owned_by":     "weir",
		}
	}
	return jsonscan.Encode(map[string]any{"object": "list", "data": models, "has_more": false})
}
