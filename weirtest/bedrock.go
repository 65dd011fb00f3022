package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

var (
	// bedrockInvokePath matches an escaped path, because the id of a model may hold slashes.
	bedrockInvokePath = regexp.MustCompile(`^/model/([^/]+)/invoke(-with-response-stream)?$`)
	bedrockPlainPath  = regexp.MustCompile(`^(/anthropic/v1/messages|(/openai)?/v1/(chat/completions|responses|models)$)`)

	// bedrockProfileOnly matches the bare ids of the models that can be invoked only through a profile.
	bedrockProfileOnly = regexp.MustCompile(`^anthropic\.claude-(haiku|sonnet|opus)-`)

	bedrockClaude = hostedClaude{
		version:  "bedrock-2023-05-31",
		added:    []string{"anthropic_version", "anthropic_beta"},
		removed:  []string{"model", "stream"},
		maxBytes: 20_000_000,
	}
)

func bedrockAPIOf(r *http.Request) api {
	if bedrockPlainPath.MatchString(r.URL.Path) {
		return bedrockPlain{vendorAPIOf(r)}
	}
	return bedrockInvoke{}
}

// bedrockPlain is a vendor's api as Bedrock serves it, which is with no word of the quota.
type bedrockPlain struct{ api }

func (bedrockPlain) setQuotaHeaders(http.Header, decision) {}

// bedrockInvoke is the api of /model/MODEL/invoke and /model/MODEL/invoke-with-response-stream, for Claude.
type bedrockInvoke struct{}

func (bedrockInvoke) key(r *http.Request) string { return bearerToken(r) }

func (bedrockInvoke) parse(r *http.Request, doc gjson.Result) (request, *apiError) {
	match := bedrockInvokePath.FindStringSubmatch(r.URL.EscapedPath())
	if match == nil {
		return request{}, unknownURL(r)
	}
	req, incomplete := parseMessages(doc)
	req.format = bedrockFrames{}
	req.model, _ = url.PathUnescape(match[1]) // EscapedPath returns only valid escapes.
	req.stream = match[2] != ""

	betas := doc.Get("anthropic_beta")
	switch {
	case bedrockProfileOnly.MatchString(req.model):
		return req, badRequest("Invocation of model ID %s with on-demand throughput isn't supported. "+
			"Retry your request with the ID or ARN of an inference profile that contains this model.", req.model)
	case betas.Exists() && !betas.IsArray():
		return req, badRequest("anthropic_beta: Input should be a valid list")
	}
	return req, cmp.Or(bedrockClaude.check(doc, len(betas.Array()) > 0), incomplete)
}

func (bedrockInvoke) appendError(b []byte, e apiError) []byte {
	return fmt.Appendf(b, `{"message":%s}`, quote(e.message))
}

func (bedrockInvoke) setQuotaHeaders(http.Header, decision) {}

func (bedrockInvoke) keepAlive() string { return string(appendChunks(nil, []byte(anthropicPing))) }

// bedrockError gives an error the status and message that it has on Bedrock.
func bedrockError(e apiError) apiError {
	switch {
	case e.code == codeWrongKey:
		e.status = http.StatusForbidden
		e.code = "UnrecognizedClientException"
		e.message = "The security token included in the request is invalid."
	case e.code == codeExpired:
		e.status = http.StatusForbidden
		e.code = "ExpiredTokenException"
		e.message = "The security token included in the request is expired"
	case e.code == codeNoModel:
		e.status = http.StatusBadRequest
		e.message = "The provided model identifier is invalid."
	case e.code == codeNoCredit:
		e.status = http.StatusBadRequest
		e.code = "ServiceQuotaExceededException"
		e.message = "Your request exceeds the service quota for your account."
	case e.fromQuota:
		e.message = "Too many requests, please wait before trying again."
	case e.status == http.StatusUnauthorized:
		e.status = http.StatusForbidden
		e.code = cmp.Or(e.code, "UnrecognizedClientException")
	case e.status == http.StatusRequestEntityTooLarge:
		e.status = http.StatusBadRequest
	case e.status == statusOverloaded:
		e.status = http.StatusServiceUnavailable
	}
	return e
}

// bedrockExceptions has the statuses that have an exception of their own.
var bedrockExceptions = map[int]string{
	http.StatusForbidden:          "AccessDeniedException",
	http.StatusNotFound:           "ResourceNotFoundException",
	http.StatusRequestTimeout:     "ModelTimeoutException",
	http.StatusFailedDependency:   "ModelErrorException",
	http.StatusTooManyRequests:    "ThrottlingException",
	http.StatusServiceUnavailable: "ServiceUnavailableException",
}

// bedrockException returns the name of an error. Fault.WithError can give that name as the code, or
// else the code that a vendor has for the same trouble.
func bedrockException(e apiError) string {
	switch {
	case strings.HasSuffix(e.code, "Exception"):
		return e.code
	case e.code == "overloaded_error":
		return bedrockExceptions[http.StatusServiceUnavailable]
	case e.code == "rate_limit_error", e.code == codeRateLimit:
		return bedrockExceptions[http.StatusTooManyRequests]
	case e.status >= http.StatusInternalServerError:
		return cmp.Or(bedrockExceptions[e.status], "InternalServerException")
	default:
		return cmp.Or(bedrockExceptions[e.status], "ValidationException")
	}
}
