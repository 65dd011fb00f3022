package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
)

func azureAPIOf(r *http.Request) api {
	path := r.URL.Path
	switch {
	case strings.HasPrefix(path, "/anthropic/v1/messages"):
		return azure{foundryClaude{}}
	case strings.HasPrefix(path, "/openai/v1/"):
		return azure{openAI{}}
	case strings.HasPrefix(path, "/openai/deployments/") && r.URL.Query().Has("api-version"):
		return azure{openAI{}}
	default:
		return azure{noEndpoint{openAI{}}}
	}
}

// azure is a vendor's api behind Azure's front end, which checks the caller, the deployment and the
// quota, and reports what it refuses in shapes of its own. Other errors are the vendor's.
type azure struct{ api }

func (a azure) key(r *http.Request) string { return cmp.Or(r.Header.Get("Api-Key"), a.api.key(r)) }

func (a azure) appendError(b []byte, e apiError) []byte {
	switch e.code {
	case codeExpired:
		return fmt.Appendf(b, `{"statusCode":%d,"message":%s}`, e.status, quote(e.message))
	case codeRateLimit:
		return appendAzureError(b, "RateLimitReached", e)
	case codeNoModel:
		return appendAzureError(b, "DeploymentNotFound", e)
	case codeWrongKey, codeUnknownURL:
		return appendAzureError(b, strconv.Itoa(e.status), e)
	default:
		return a.api.appendError(b, e)
	}
}

func appendAzureError(b []byte, code string, e apiError) []byte {
	return fmt.Appendf(b, `{"error":{"code":"%s","message":%s}}`, code, quote(e.message))
}

// azureError gives an error the message that it has on Azure.
func azureError(e apiError) apiError {
	switch e.code {
	case codeWrongKey:
		e.message = "Access denied due to invalid subscription key or wrong API endpoint."
	case codeExpired:
		e.message = "Unauthorized. Access token is missing, invalid, audience is incorrect, or have expired."
	case codeNoModel:
		e.message = "The API deployment for this resource does not exist."
	}
	return e
}

// foundryClaude is Anthropic's api without its limit headers.
type foundryClaude struct{ anthropic }

func (foundryClaude) setQuotaHeaders(h http.Header, d decision) { setRetryAfter(h, d) }
