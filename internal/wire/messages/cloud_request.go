package messages

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// This file turns a request in Anthropic's own form into those of Bedrock and Vertex, which name the model
// in the path and take the API's version in the body.

// The ends of the paths of Claude's calls on Bedrock, and on Vertex.
const (
	InvokePath           = "/invoke"
	InvokeStreamPath     = "/invoke-with-response-stream"
	RawPredictPath       = ":rawPredict"
	StreamRawPredictPath = ":streamRawPredict"
)

// CountingModel stands for the model in the path at which Vertex counts tokens. The body names the real one.
const CountingModel = "count-tokens"

const (
	betaHeader   = "Anthropic-Beta"
	versionField = "anthropic_version"
	betaField    = "anthropic_beta"

	// Each cloud has its own name for the first version of the API, and Anthropic's for the later ones.
	firstVersion        = "2023-06-01"
	firstBedrockVersion = "bedrock-2023-05-31"
	firstVertexVersion  = "vertex-2023-10-16"
)

// ForInvoke returns a body, which is a JSON object, as Bedrock takes it. It moves the version and the betas
// there from the header.
func ForInvoke(h http.Header, body []byte) []byte {
	added := []addition{takeVersion(h, firstBedrockVersion)}
	if betas := takeBetas(h); len(betas) > 0 {
		added = append(added, addition{betaField, betas})
	}
	return rebuild(body, []string{"model", "stream"}, added)
}

// ForRawPredict returns the body of a call of e, which is a JSON object, as Vertex takes it. It moves the
// version there from the header.
func ForRawPredict(e *format.Endpoint, h http.Header, body []byte) []byte {
	added := []addition{takeVersion(h, firstVertexVersion)}
	if e.CountsTokens() {
		return rebuild(body, nil, added)
	}
	return rebuild(body, []string{"model"}, added)
}

// roomForAdditions usually spares a large body a second copy.
const roomForAdditions = 512

// addition is a member for a body that lacks it.
type addition struct {
	name  string
	value any
}

func takeVersion(h http.Header, cloudsFirst string) addition {
	version := h.Get(versionHeader)
	h.Del(versionHeader)
	if version == firstVersion {
		version = cloudsFirst
	}
	return addition{versionField, version}
}

func takeBetas(h http.Header) []string {
	list := strings.Join(h.Values(betaHeader), ",")
	h.Del(betaHeader)
	return strings.Fields(strings.ReplaceAll(list, ",", " "))
}

// rebuild returns an object without some members, and with those of the additions that it lacks. The values
// of the rest stay byte for byte, and in their order.
func rebuild(object []byte, dropped []string, added []addition) []byte {
	rebuilt := append(make([]byte, 0, len(object)+roomForAdditions), '{')
	put := func(name string, value []byte) {
		if len(rebuilt) > len("{") {
			rebuilt = append(rebuilt, ',')
		}
		rebuilt = append(rebuilt, jsonscan.Encode(name)...)
		rebuilt = append(rebuilt, ':')
		rebuilt = append(rebuilt, value...)
	}
	s := jsonscan.New(object, jsonscan.MaxDepth)
	for key := range s.Members() {
		name := string(key)
		added = slices.DeleteFunc(added, func(a addition) bool { return a.name == name })
		if !slices.Contains(dropped, name) {
			put(name, s.Skip())
		}
	}
	for _, a := range added {
		put(a.name, jsonscan.Encode(a.value))
	}
	return append(rebuilt, '}')
}
