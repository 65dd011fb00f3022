package weirtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// An api is what the endpoints of one vendor share. It keeps no state.
type api interface {
	// key returns the API key that a request carries, or "".
	key(r *http.Request) string
	// parse reads a POST request whose body is doc, which may not be valid JSON. If the endpoint
	// exists, the result names the request's model even when there is an error.
	parse(r *http.Request, doc gjson.Result) (request, *apiError)
	// appendError appends the body of an error.
	appendError(b []byte, e apiError) []byte
	// setQuotaHeaders sets the headers that tell of the quota, as far as its hints allow.
	setQuotaHeaders(h http.Header, d decision)
	// keepAlive returns what an idle stream sends.
	keepAlive() string
}

// A format writes the answers of one endpoint. Each request gets a value of its own, so a format may
// keep state between the events of a stream.
type format interface {
	// appendWhole appends the body of an unstreamed answer.
	appendWhole(b []byte, a *answer) []byte
}

// A streamFormat is a format that can stream. A whole stream is the start, a piece for each token,
// the finish and the sentinel. Each method appends whole events, or none if the format has no such part.
type streamFormat interface {
	format
	// appendStart appends what precedes the content.
	appendStart(b []byte, a *answer) []byte
	// appendPiece appends token i.
	appendPiece(b []byte, a *answer, i int) []byte
	// appendFinish appends the reason that the answer ended, and its usage.
	appendFinish(b []byte, a *answer) []byte
	// appendSentinel appends the last event, which says only that the stream is over.
	appendSentinel(b []byte) []byte
	// appendFailure appends an error, in place of the rest of the stream.
	appendFailure(b []byte, a *answer, e apiError) []byte
}

// vendorAPIOf tells the vendor from a request's path. A path that none of them knows is left to OpenAI's
// api to refuse.
func vendorAPIOf(r *http.Request) api {
	path := r.URL.Path
	switch {
	case strings.HasSuffix(path, "/messages"), strings.HasSuffix(path, "/messages/count_tokens"):
		return anthropic{}
	case strings.Contains(path, "/models/") && strings.Contains(path, ":"):
		return gemini{}
	default:
		return openAI{}
	}
}

// tokenCount is the format of the endpoints that only count a request's input.
type tokenCount struct {
	field  string // the name that the vendor gives the count
	tokens int
}

func (c tokenCount) appendWhole(b []byte, _ *answer) []byte {
	return fmt.Appendf(b, `{"%s":%d}`, c.field, c.tokens)
}

// setRetryAfter names the wait after a refusal, if it is known and the hints allow. The wait is
// rounded up, so that a caller who obeys it is not refused again.
func setRetryAfter(h http.Header, d decision) {
	if !d.refused() || d.exceeded.wait <= 0 || d.hints == Silent {
		return
	}
	wait := d.exceeded.wait
	h.Set("Retry-After", strconv.Itoa(int(roundUp(wait, time.Second)/time.Second)))
	h.Set("Retry-After-Ms", strconv.Itoa(int(roundUp(wait, time.Millisecond)/time.Millisecond)))
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1).Truncate(unit) }

// quote returns s as a JSON string, or null if it is empty.
func quote(s string) []byte {
	if s == "" {
		return []byte("null")
	}
	b, _ := json.Marshal(s) // A string always encodes.
	return b
}
