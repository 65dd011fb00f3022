package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// anthropic is the api of /messages and /messages/count_tokens.
type anthropic struct{}

func (anthropic) key(r *http.Request) string {
	return cmp.Or(r.Header.Get("X-Api-Key"), bearerToken(r))
}

func (anthropic) parse(r *http.Request, doc gjson.Result) (request, *apiError) {
	parse := parseMessages
	if strings.HasSuffix(r.URL.Path, "/count_tokens") {
		parse = parseTokenCount
	}
	req, incomplete := parse(doc)
	if invalid := checkAnthropicFields(r, doc); invalid != nil {
		return req, invalid
	}
	if r.Header.Get("Anthropic-Version") == "" {
		return req, badRequest("anthropic-version: header is required")
	}
	return req, incomplete
}

// parseMessages reads what a Messages body says on every platform, and names a field that it lacks.
func parseMessages(doc gjson.Result) (request, *apiError) {
	messages := doc.Get("messages")
	thinking := doc.Get("thinking.type").Str
	req := request{
		format:        anthropicMessages{inThread: doc.Get("thread").IsObject()},
		check:         checker.anthropic,
		model:         doc.Get("model").Str,
		stream:        doc.Get("stream").Bool(),
		inputTokens:   countTokens(messages, doc.Get("system"), doc.Get("tools")),
		outputCap:     outputCap(doc, "max_tokens"),
		offer:         anthropicOffer(doc, messages),
		wantsThinking: thinking == "enabled" || thinking == "adaptive",
	}
	switch {
	case !messages.IsArray():
		return req, badRequest("messages: Field required")
	case req.outputCap == 0:
		return req, badRequest("max_tokens: Field required")
	}
	return req, nil
}

// parseTokenCount reads a Messages body whose input is only to be counted.
func parseTokenCount(doc gjson.Result) (request, *apiError) {
	req, incomplete := parseMessages(doc)
	if !doc.Get("messages").IsArray() {
		return req, incomplete
	}
	count := tokenCount{field: "input_tokens", tokens: req.inputTokens}
	return request{format: count, model: req.model, free: true}, nil
}

func anthropicOffer(doc, messages gjson.Result) toolOffer {
	choice := doc.Get("tool_choice")
	offer := toolOffer{
		tools:     namedTools(doc.Get("tools.#.name")),
		named:     choice.Get("name").Str,
		required:  choice.Get("type").Str == "any",
		forbidden: choice.Get("type").Str == "none",
		serial:    choice.Get("disable_parallel_tool_use").Bool(),
	}
	for _, message := range messages.ForEach {
		switch message.Get("role").Str {
		case "assistant":
			offer.results = nil
			offer.endsWithResult = false
		case "user":
			results := message.Get(`content.#(type=="tool_result")#`).Array()
			offer.endsWithResult = len(results) > 0
			for _, result := range results {
				offer.results = append(offer.results, resultText(result.Get("content")))
			}
		}
	}
	return offer
}

func (anthropic) appendError(b []byte, e apiError) []byte {
	message := e.message
	if e.code == codeNoModel {
		message = "model: " + e.model
	}
	details := ""
	if e.code == codeNoThread {
		details = `,"details":{"error_code":"` + codeNoThread + `"}`
	}
	return fmt.Appendf(b, `{"type":"error","error":{"type":%s,"message":%s%s}}`,
		quote(anthropicErrorType(e)), quote(message), details)
}

// anthropicErrorTypes has the statuses that have an error type of their own.
var anthropicErrorTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	statusOverloaded:                 "overloaded_error",
}

// anthropicErrorType returns the type of an error, or "" for codeNoModel with a status that has none.
func anthropicErrorType(e apiError) string {
	byStatus, known := anthropicErrorTypes[e.status]
	// Fault.WithError can give one of Anthropic's own types as the code. OpenAI's server_error only
	// looks like one.
	codeIsType := strings.HasSuffix(e.code, "_error") && e.code != codeServerError
	switch {
	case e.code == codeNoCredit:
		return "billing_error"
	case codeIsType:
		return e.code
	case known, e.code == codeNoModel:
		return byStatus
	case e.status >= http.StatusInternalServerError:
		return "api_error"
	default:
		return "invalid_request_error"
	}
}

func (anthropic) setQuotaHeaders(h http.Header, d decision) {
	if d.hints == LimitHeaders {
		setAnthropicLimit(h, "Requests", d.requests, d.at)
		setAnthropicLimit(h, "Tokens", d.tokens, d.at)
	}
	setRetryAfter(h, d)
}

func setAnthropicLimit(h http.Header, unit string, r reading, now time.Time) {
	if r.limit <= 0 {
		return
	}
	// Formatting drops the fraction of a second, so just under a second is added to round up.
	reset := now.Add(r.reset + time.Second - 1)
	prefix := "Anthropic-Ratelimit-" + unit
	h.Set(prefix+"-Limit", strconv.Itoa(r.limit))
	h.Set(prefix+"-Remaining", strconv.Itoa(r.remaining))
	h.Set(prefix+"-Reset", reset.UTC().Format(time.RFC3339))
}

const anthropicPing = "event: ping\ndata: {\"type\":\"ping\"}\n\n"

func (anthropic) keepAlive() string { return anthropicPing }
