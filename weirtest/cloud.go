package weirtest

import (
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
)

// Cloud is a platform that serves the vendors' formats at paths of its own, with its own credentials
// and errors. The zero Cloud is none: the provider is the vendor itself.
type Cloud string

// The clouds.
const (
	Bedrock Cloud = "bedrock" // Amazon Bedrock
	Vertex  Cloud = "vertex"  // Google's Vertex AI
	Azure   Cloud = "azure"   // Azure OpenAI and Microsoft Foundry
)

// apiOf returns the api that the cloud has at a request's path.
func (c Cloud) apiOf(r *http.Request) api {
	switch c {
	case Bedrock:
		return bedrockAPIOf(r)
	case Vertex:
		return vertexAPIOf(r)
	case Azure:
		return azureAPIOf(r)
	default:
		return vendorAPIOf(r)
	}
}

// errorResponse returns an error as a whole reply, with the status and words that the cloud gives it.
func (c Cloud) errorResponse(e apiError, api api, header http.Header) *http.Response {
	switch c {
	case Bedrock:
		e = bedrockError(e)
		// The name is followed by its namespace, which a reader has to cut off.
		header.Set("X-Amzn-Errortype", bedrockException(e)+":http://internal.amazon.com/coral/com.amazon.bedrock/")
	case Vertex:
		e = vertexError(e)
	case Azure:
		e = azureError(e)
	}
	return e.response(api, header)
}

// noEndpoint is the api of a path that a cloud does not have. It refuses every call, in the words of
// the api that it wraps.
type noEndpoint struct{ api }

func (noEndpoint) parse(r *http.Request, _ gjson.Result) (request, *apiError) {
	return request{}, unknownURL(r)
}

// sharedVersion is the version of Anthropic's API that has the same name on every platform.
const sharedVersion = "2026-10-21"

// hostedClaude holds the rules for a Messages body that a cloud takes at a path of its own.
type hostedClaude struct {
	version  string   // the cloud's name for version 2023-06-01
	added    []string // the fields that the cloud has and Anthropic does not
	removed  []string // the fields that the path stands in for
	maxBytes int
}

// check returns the first rule that a body breaks, or nil.
func (h hostedClaude) check(doc gjson.Result, namesBeta bool) *apiError {
	if len(doc.Raw) > h.maxBytes {
		return &apiError{status: http.StatusRequestEntityTooLarge, message: "Input is too long."}
	}
	c := checker{strict: !namesBeta}
	for name := range doc.ForEach {
		isUnknown := !slices.Contains(h.added, name.Str) && c.refuses(name.Str, anthropicFields)
		if isUnknown || slices.Contains(h.removed, name.Str) {
			return extraInput(name.Str)
		}
	}
	switch version := doc.Get("anthropic_version").Str; version {
	case h.version, sharedVersion:
	case "":
		return badRequest("anthropic_version: Field required")
	default:
		return badRequest("Invalid API version: %s", version)
	}
	for _, message := range elements(doc.Get("messages")) {
		for _, block := range elements(message.Get("content")) {
			if source := block.Get("source.type").Str; source == "url" || source == "file" {
				return badRequest("Sources of type '%s' are not supported", source)
			}
		}
	}
	return nil
}
