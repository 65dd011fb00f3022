package weirtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// The openai files hold all that knows OpenAI's wire format: here, what its endpoints share.

const (
	codeRateLimit = "rate_limit_exceeded"
	codeNoModel   = "model_not_found"
	codeNoCredit  = "insufficient_quota"

	attachmentTokens = 765 // what OpenAI charges for a square image in high detail
	maxDepth         = 32  // of the JSON whose tokens are counted
)

type openAI struct{}

func (openAI) parse(r *http.Request, doc gjson.Result) (req request, bad *problem) {
	front, last := path.Split(r.URL.Path)
	switch {
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		req, bad = parseChat(doc)
		front = strings.TrimSuffix(front, "chat/")
	case last == "responses":
		req, bad = parseResponses(doc)
	case last == "embeddings":
		req, bad = parseEmbeddings(doc)
	default:
		return req, unknownURL(r)
	}
	_, deployment, _ := strings.Cut(front, "/deployments/") // Azure's
	req.model = cmp.Or(strings.TrimSuffix(deployment, "/"), doc.Get("model").Str)
	return req, bad
}

func (openAI) keepAlive() string { return ": keep-alive\n\n" }

func missing(name string) *problem {
	return &problem{status: http.StatusBadRequest, code: "missing_required_parameter", message: fmt.Sprintf("Missing required parameter: '%s'.", name)}
}

// countTokens counts a token for every four bytes of text, and a flat rate for an attachment.
func countTokens(values ...gjson.Result) int {
	n := 0
	for _, v := range values {
		n += textBytes(v, maxDepth)
	}
	return max((n+3)/4, 1)
}

func textBytes(v gjson.Result, depth int) int {
	if v.Type != gjson.JSON || depth == 0 {
		return len(v.Str)
	}
	n := 0
	for key, value := range v.ForEach {
		switch key.Str {
		case "role", "type":
		case "image_url", "input_audio", "file_data", "source", "inlineData":
			n += 4 * attachmentTokens
		default:
			n += textBytes(value, depth-1)
		}
	}
	return n
}

// chooseTool returns the function to call, given the path of a tool's name.
// A tool's result is answered in text, so that an agent's loop ends.
func chooseTool(doc gjson.Result, name string, afterResult bool) string {
	choice := doc.Get("tool_choice")
	if named := choice.Get(name).Str; named != "" {
		return named
	}
	if choice.Str == "none" || afterResult && choice.Str != "required" {
		return ""
	}
	return doc.Get("tools.#(" + name + ")." + name).Str
}

// last returns the last element of an array.
func last(array gjson.Result) (v gjson.Result) {
	for _, element := range array.ForEach {
		v = element
	}
	return v
}

// quote returns s as JSON, or null if it is empty.
func quote(s string) []byte {
	if s == "" {
		return []byte("null")
	}
	b, _ := json.Marshal(s) // a string always encodes
	return b
}

func (openAI) problem(b []byte, e problem) []byte {
	kind := "invalid_request_error"
	switch {
	case e.code == codeNoCredit:
		kind = codeNoCredit
	case e.code == codeRateLimit || e.status == http.StatusTooManyRequests:
		kind = "rate_limit_error"
	case e.status >= http.StatusInternalServerError:
		kind = "server_error"
	}
	return fmt.Appendf(b, `{"error":{"message":%s,"type":"%s","param":null,"code":%s}}`, quote(e.message), kind, quote(e.code))
}

func (openAI) announce(h http.Header, d decision) {
	if d.hints == LimitHeaders {
		announceGauge(h, "Requests", d.requests)
		announceGauge(h, "Tokens", d.tokens)
	}
	announceWait(h, d)
}

func announceWait(h http.Header, d decision) {
	if d.hints != Silent && d.short != nil && d.short.wait > 0 {
		h.Set("Retry-After", strconv.Itoa(int(roundUp(d.short.wait, time.Second)/time.Second)))
		h.Set("Retry-After-Ms", strconv.Itoa(int(roundUp(d.short.wait, time.Millisecond)/time.Millisecond)))
	}
}

func announceGauge(h http.Header, of string, g gauge) {
	if g.limit > 0 {
		h.Set("X-Ratelimit-Limit-"+of, strconv.Itoa(g.limit))
		h.Set("X-Ratelimit-Remaining-"+of, strconv.Itoa(g.remaining))
		h.Set("X-Ratelimit-Reset-"+of, roundUp(g.reset, time.Millisecond).String())
	}
}

func roundUp(d, unit time.Duration) time.Duration { return (d + unit - 1).Truncate(unit) }

// refusal words a quota's 429.
func refusal(model string, d decision) problem {
	s := d.short
	limit := fmt.Sprintf("for %s on %s: Limit %d, Requested %d.", model, [...]string{
		requestsPerMinute: "requests per min (RPM)",
		tokensPerMinute:   "tokens per min (TPM)",
		requestsPerDay:    "requests per day (RPD)",
		callsAtOnce:       "concurrent requests",
	}[s.unit], s.limit, s.requested)

	message, wait := "Rate limit reached "+limit, time.Duration(0)
	switch {
	case s.requested > s.limit:
		message = "Request too large " + limit + " Reduce the input or output tokens."
	case d.hints == Silent:
		message = "Too many requests."
	case s.wait > 0:
		wait = s.wait
		message += fmt.Sprintf(" Please try again in %s.", roundUp(s.wait, time.Millisecond))
	}
	return problem{status: http.StatusTooManyRequests, code: codeRateLimit, message: message, wait: wait}
}

type modelList []string

func (m modelList) whole(b []byte, _ *answer) []byte {
	if m == nil {
		m = modelList{"sim"}
	}
	entries := make([]string, len(m))
	for i, name := range m {
		entries[i] = fmt.Sprintf(`{"id":%s,"object":"model","created":0,"owned_by":"weirtest"}`, quote(name))
	}
	return fmt.Appendf(b, `{"object":"list","data":[%s]}`, strings.Join(entries, ","))
}

// outputCap returns the first of the named fields that is set.
func outputCap(doc gjson.Result, names ...string) int {
	n := 0
	for _, name := range names {
		n = cmp.Or(n, max(int(doc.Get(name).Int()), 0))
	}
	return n
}
