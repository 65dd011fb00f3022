package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// anthropic is the api of /messages and /messages/count_tokens. It is as strict as the real one
// about what a translation from another format can get wrong.
type anthropic struct{}

// anthropicFields are all the fields that a request may have.
var anthropicFields = []string{
	"model", "messages", "max_tokens", "system", "stream", "tools", "tool_choice",
	"temperature", "top_p", "top_k", "stop_sequences", "metadata", "thinking", "output_config",
	"service_tier", "cache_control", "container", "context_management", "mcp_servers", "inference_geo",
}

var anthropicToolUseID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)

func (anthropic) key(r *http.Request) string {
	return cmp.Or(r.Header.Get("X-Api-Key"), bearerToken(r))
}

func (anthropic) parse(r *http.Request, doc gjson.Result) (request, *apiError) {
	messages := doc.Get("messages")
	thinking := doc.Get("thinking.type").Str
	req := request{
		format:        anthropicMessages{},
		model:         doc.Get("model").Str,
		stream:        doc.Get("stream").Bool(),
		inputTokens:   countTokens(messages, doc.Get("system"), doc.Get("tools")),
		outputCap:     outputCap(doc, "max_tokens"),
		offer:         anthropicOffer(doc, messages),
		wantsThinking: thinking == "enabled" || thinking == "adaptive",
	}
	for name := range doc.ForEach {
		if !slices.Contains(anthropicFields, name.Str) {
			return req, badRequest("%s: Extra inputs are not permitted", name.Str)
		}
	}
	switch {
	case r.Header.Get("Anthropic-Version") == "":
		return req, badRequest("anthropic-version: header is required")
	case !messages.IsArray():
		return req, badRequest("messages: Field required")
	case strings.HasSuffix(r.URL.Path, "/count_tokens"):
		count := tokenCount{field: "input_tokens", tokens: req.inputTokens}
		return request{format: count, model: req.model, free: true}, nil
	case req.outputCap == 0:
		return req, badRequest("max_tokens: Field required")
	}
	return req, checkAnthropicMessages(messages)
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

// checkAnthropicMessages returns the first thing that is wrong with a conversation, or nil.
func checkAnthropicMessages(messages gjson.Result) *apiError {
	toolUses := map[string]bool{} // the ids so far
	for i, message := range messages.Array() {
		if role := message.Get("role").Str; role != "user" && role != "assistant" {
			return badRequest("messages.%d.role: Input should be 'user' or 'assistant'", i)
		}
		for _, block := range message.Get("content").Array() {
			switch block.Get("type").Str {
			case "text":
				if block.Get("text").Str == "" {
					return badRequest("messages.%d: text content blocks must be non-empty", i)
				}
			case "tool_use":
				id := block.Get("id").Str
				if !anthropicToolUseID.MatchString(id) || toolUses[id] {
					return badRequest("messages.%d: tool_use ids must be unique and match '%s'", i, anthropicToolUseID)
				}
				toolUses[id] = true
			case "tool_result":
				if !toolUses[block.Get("tool_use_id").Str] {
					return badRequest("messages.%d: unexpected tool_use_id found in tool_result blocks", i)
				}
			}
		}
	}
	return nil
}

func (anthropic) appendError(b []byte, e apiError) []byte {
	message := e.message
	if e.code == codeNoModel {
		message = "model: " + e.model
	}
	return fmt.Appendf(b, `{"type":"error","error":{"type":%s,"message":%s}}`,
		quote(anthropicErrorType(e)), quote(message))
}

// anthropicErrorTypes has the statuses that have an error type of their own.
var anthropicErrorTypes = map[int]string{
	http.StatusUnauthorized:          "authentication_error",
	http.StatusForbidden:             "permission_error",
	http.StatusNotFound:              "not_found_error",
	http.StatusRequestEntityTooLarge: "request_too_large",
	http.StatusTooManyRequests:       "rate_limit_error",
	529:                              "overloaded_error",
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
