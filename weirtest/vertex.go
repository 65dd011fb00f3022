package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// vertexPath matches a path, and captures what follows its location.
	vertexPath = regexp.MustCompile(`^/v1(?:beta1)?/projects/[^/]+/locations/[^/]+/(.+)$`)

	vertexClaudeRules = hostedClaude{
		version:  "vertex-2023-10-16",
		added:    []string{"anthropic_version"},
		removed:  []string{"model"},
		maxBytes: 30_000_000,
	}
)

func vertexAPIOf(r *http.Request) api {
	v := vertex{api: noEndpoint{gemini{}}, inArray: strings.Contains(r.URL.Path, ":stream")}
	match := vertexPath.FindStringSubmatch(r.URL.Path)
	switch {
	case match == nil:
	case path.Dir(match[1]) == "publishers/anthropic/models":
		v.api = vertexClaude{}
	case path.Dir(match[1]) == "publishers/google/models":
		v.api = gemini{}
	case match[1] == "endpoints/openapi/chat/completions":
		v.api = openAI{}
	}
	return v
}

// vertex is a publisher's api behind Google's front end, which checks the caller and the quota, and
// reports what it refuses in Google's shape. Other errors are the publisher's own.
type vertex struct {
	api
	inArray bool // whether the front end wraps its error in an array, as it does for a streaming method
}

func (vertex) key(r *http.Request) string { return cmp.Or(bearerToken(r), gemini{}.key(r)) }

func (vertex) setQuotaHeaders(http.Header, decision) {}

func (v vertex) appendError(b []byte, e apiError) []byte {
	switch e.status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusTooManyRequests:
	default:
		return v.api.appendError(b, e)
	}
	details := ""
	if e.code == codeExpired {
		details = `,"details":[{"@type":"type.googleapis.com/google.rpc.ErrorInfo",` +
			`"reason":"ACCESS_TOKEN_EXPIRED","domain":"googleapis.com"}]`
	}
	body := fmt.Sprintf(`{"error":{"code":%d,"message":%s,"status":"%s"%s}}`, e.status, quote(e.message), grpcCode(e.status), details)
	if v.inArray {
		body = "[" + body + "]"
	}
	return append(b, body...)
}

// vertexError gives an error the status and message that it has on Vertex.
func vertexError(e apiError) apiError {
	switch {
	case e.code == codeWrongKey, e.code == codeExpired:
		e.message = "Request had invalid authentication credentials."
	case e.code == codeNoModel:
		e.message = "Publisher Model `" + e.model + "` was not found or your project does not have access to it."
	case e.code == codeNoCredit:
		e.status = http.StatusForbidden
		e.message = "This API method requires billing to be enabled."
	case e.fromQuota:
		e.message = "Quota exceeded for aiplatform.googleapis.com/online_prediction_requests_per_base_model."
	}
	return e
}

// vertexClaude is the api of MODEL:rawPredict and MODEL:streamRawPredict, for Claude. Whichever the
// method, it is the body that asks for a stream.
type vertexClaude struct{ anthropic }

func (vertexClaude) parse(r *http.Request, doc gjson.Result) (request, *apiError) {
	model, method, _ := strings.Cut(path.Base(r.URL.Path), ":")
	if method != "rawPredict" && method != "streamRawPredict" {
		return request{}, unknownURL(r)
	}
	if model == "count-tokens" {
		return parseTokenCount(doc)
	}
	req, incomplete := parseMessages(doc)
	req.model = model
	return req, cmp.Or(vertexClaudeRules.check(doc, r.Header.Get("Anthropic-Beta") != ""), incomplete)
}
