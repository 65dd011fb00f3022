package weirtest

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"time"
)

// These are the error codes that something here acts on. They are OpenAI's.
const (
	codeWrongKey    = "invalid_api_key"
	codeExpired     = "token_expired"
	codeRateLimit   = "rate_limit_exceeded"
	codeNoModel     = "model_not_found"
	codeNoCredit    = "insufficient_quota"
	codeServerError = "server_error"
	codeUnknownURL  = "unknown_url"
	codeNoThread    = "thread_not_found" // This one is Anthropic's.
)

// statusOverloaded is the status that Anthropic has for a lack of capacity.
const statusOverloaded = 529

// apiError is an error that the provider reports to its caller. It is held in OpenAI's terms, and
// each api turns it into its own vendor's when it writes it.
type apiError struct {
	status  int
	code    string // may be empty
	param   string // the part of the request that is at fault; may be empty
	message string

	// These repeat what the message says, for an api that words it differently.
	model     string        // the model that does not exist
	wait      time.Duration // the wait that a refusal names
	fromQuota bool          // whether it is the quota, and not a script, that refuses the call
}

// response returns the error as a whole reply, which takes over the header.
func (e apiError) response(api api, header http.Header) *http.Response {
	return jsonResponse(e.status, header, api.appendError(nil, e))
}

func jsonResponse(status int, header http.Header, body []byte) *http.Response {
	header.Set("Content-Type", "application/json")
	return &http.Response{
		StatusCode:    status,
		Header:        header,
		ContentLength: int64(len(body)),
		Body:          io.NopCloser(bytes.NewReader(body)),
	}
}

func wrongKey() *apiError {
	return &apiError{status: http.StatusUnauthorized, code: codeWrongKey, message: "Incorrect API key provided."}
}

func bodyTooLarge() *apiError {
	return &apiError{
		status:  http.StatusRequestEntityTooLarge,
		message: fmt.Sprintf("The body is over %d MiB.", maxBody>>20),
	}
}

func unknownURL(r *http.Request) *apiError {
	return &apiError{
		status:  http.StatusNotFound,
		code:    codeUnknownURL,
		message: fmt.Sprintf("Unknown request URL: %s %s.", r.Method, r.URL.Path),
	}
}

func unknownModel(name string) *apiError {
	return &apiError{
		status:  http.StatusNotFound,
		code:    codeNoModel,
		message: fmt.Sprintf("The model `%s` does not exist.", name),
		model:   name,
	}
}

func invalidJSON() *apiError {
	return &apiError{status: http.StatusBadRequest, code: "invalid_json", message: "The body is not valid JSON."}
}

func missingParameter(name string) *apiError {
	return &apiError{
		status:  http.StatusBadRequest,
		code:    "missing_required_parameter",
		param:   name,
		message: fmt.Sprintf("Missing required parameter: '%s'.", name),
	}
}

func badRequest(format string, args ...any) *apiError {
	return &apiError{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

// rateLimited returns the 429 for a call that the quota refused.
func rateLimited(model string, d decision) *apiError {
	over := d.exceeded
	limit := fmt.Sprintf("for %s on %s: Limit %d, Requested %d.", model, over.name, over.limit, over.requested)

	e := &apiError{status: http.StatusTooManyRequests, code: codeRateLimit, fromQuota: true}
	switch {
	case over.requested > over.limit:
		// Even a silent provider says this, because no wait would help.
		e.message = "Request too large " + limit + " Reduce the input or output tokens."
	case d.hints == Silent:
		e.message = "Too many requests."
	case over.wait > 0:
		e.wait = over.wait
		e.message = fmt.Sprintf("Rate limit reached %s Please try again in %s.", limit, roundUp(e.wait, time.Millisecond))
	default:
		e.message = "Rate limit reached " + limit
	}
	return e
}
