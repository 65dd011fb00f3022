package fault

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/internal/errcode"
)

// maxStatus is the highest number that is an HTTP status.
const maxStatus = 599

var aboutRate = re(`^rate limit|^too many requests`)

// standsFor gives the HTTP status for the name of an error that arrived inside a 200. Names that a
// quirk settles need no entry.
var standsFor = map[string]int{
	"invalid_request_error": 400, "invalid_request": 400, "BadRequestError": 400, "INVALID_ARGUMENT": 400,
	"invalid_image": 400, "invalid_image_format": 400, "invalid_image_mode": 400, "invalid_image_url": 400,
	"invalid_base64_image": 400, "image_too_large": 400, "image_too_small": 400, "image_parse_error": 400,
	"image_file_too_large": 400, "image_file_not_found": 400, "empty_image_file": 400,
	"unsupported_image_media_type": 400, "failed_to_download_image": 400, "image_content_policy_violation": 400,

	"authentication_error": 401, "invalid_api_key": 401, "UNAUTHENTICATED": 401,
	"permission_error": 403, "PERMISSION_DENIED": 403,
	"not_found_error": 404, "NOT_FOUND": 404,
	"billing_error": 402, "request_too_large": 413,

	"rate_limit_exceeded": 429, "rate_limit_error": 429, "rate_limited": 429, "too_many_requests": 429,
	"slow_down": 429, "insufficient_quota": 429, "RESOURCE_EXHAUSTED": 429,

	"server_error": 500, "api_error": 500, "INTERNAL": 500,
	"server_is_overloaded": 503, "insufficient_system_resource": 503, "UNAVAILABLE": 503,
	"timeout_error": 504, "overloaded_error": 529,

	// Bedrock
	"validationException": 400, "throttlingException": 429, "internalServerException": 500,
	"modelStreamErrorException": 502, "serviceUnavailableException": 503, "modelTimeoutException": 504,
}

// JudgeInBand gives the verdict on an error that arrived inside a 200 whose header is h.
func JudgeInBand(text []byte, h http.Header, now time.Time, rules []Rule) Fault {
	p := ReadProblem(text)
	stated := p.statedStatus()
	status := cmp.Or(stated, http.StatusBadGateway)
	fallback := byStatus(status)
	if fallback == ServerFault {
		fallback = Transient // The request was accepted, so it is not what breaks the server.
	}
	// Azure puts the wait for a rate limit on the 200. Others put a Retry-After on sound replies, where it
	// says nothing of a failure that comes later. So the header is read only for a rate limit.
	f := p.judge(status, fallback, nil, now, rules)
	if f.Verdict == Throttled || status == http.StatusTooManyRequests {
		f = p.judge(status, fallback, h, now, rules)
	}
	if stated == 0 {
		f.Status = f.usualStatus()
	}
	object := p.Verbatim()
	if object == nil {
		code, message := p.Summary()
		object = CommonError(f.Status, code, message)
	}
	f.Body = CommonBody(object)
	return f
}

// Broken returns the fault of a 200 that is unsound and holds no error of the provider's.
func Broken(message string) Fault {
	f := New(Transient, http.StatusBadGateway)
	f.Unsound = true
	f.Body = CommonBody(CommonError(f.Status, errcode.UpstreamFailed, message))
	return f
}

// statedStatus returns the HTTP status that an error inside a 200 states or implies, or 0.
func (p *Problem) statedStatus() int {
	for _, name := range p.names {
		n, err := strconv.Atoi(name)
		if err == nil && http.StatusBadRequest <= n && n <= maxStatus {
			return n
		}
	}
	for _, name := range p.names {
		if status, ok := standsFor[name]; ok {
			return status
		}
	}
	asksToWait := waitPhrase.MatchString(p.beforeQuotation()) && p.waitInMessage() > 0
	if aboutRate.MatchString(p.opening()) || asksToWait {
		return http.StatusTooManyRequests
	}
	return 0
}

// usualStatus returns the status that such a fault has when it comes as an HTTP error.
func (f *Fault) usualStatus() int {
	switch {
	case f.Refused == RefusedKey:
		return http.StatusUnauthorized
	case f.Refused == RefusedModel:
		return http.StatusNotFound
	case f.Verdict == Throttled, f.Verdict == Exhausted:
		return http.StatusTooManyRequests
	case f.Verdict == TooLarge, f.Verdict == CallerFault:
		return http.StatusBadRequest
	}
	return http.StatusBadGateway
}
