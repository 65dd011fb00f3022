package weirtest

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// anthropic is the format of /messages. It is as strict as the real one about what a translation can get wrong.
type anthropic struct{}

var (
	anthropicFields = strings.Fields(`model messages max_tokens system stream tools tool_choice temperature top_p top_k stop_sequences
		metadata thinking output_config service_tier cache_control container context_management mcp_servers inference_geo`)
	anthropicID = regexp.MustCompile(`^[a-zA-Z0-9_-]+$`)
)

func (f anthropic) parse(r *http.Request, doc gjson.Result) (request, *problem) {
	messages := doc.Get("messages")
	req := request{
		format: f, model: doc.Get("model").Str, stream: doc.Get("stream").Bool(),
		input: countTokens(messages, doc.Get("system"), doc.Get("tools")), outputCap: outputCap(doc, "max_tokens"),
	}
	switch choice := doc.Get("tool_choice.type").Str; {
	case choice == "tool":
		req.tool = doc.Get("tool_choice.name").Str
	case choice == "any", choice != "none" && !last(messages).Get(`content.#(type=="tool_result")`).Exists():
		req.tool = doc.Get("tools.0.name").Str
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
		return request{format: count{"input_tokens", req.input}, model: req.model, free: true}, nil
	case req.outputCap == 0:
		return req, badRequest("max_tokens: Field required")
	}
	return req, checkMessages(messages)
}

func checkMessages(messages gjson.Result) *problem {
	uses := map[string]bool{}
	for i, m := range messages.Array() {
		if role := m.Get("role").Str; role != "user" && role != "assistant" {
			return badRequest("messages.%d.role: Input should be 'user' or 'assistant'", i)
		}
		for _, b := range m.Get("content").Array() {
			switch id := b.Get("id").Str; b.Get("type").Str {
			case "text":
				if b.Get("text").Str == "" {
					return badRequest("messages.%d: text content blocks must be non-empty", i)
				}
			case "tool_use":
				if !anthropicID.MatchString(id) || uses[id] {
					return badRequest("messages.%d: tool_use ids must be unique and match '%s'", i, anthropicID)
				}
				uses[id] = true
			case "tool_result":
				if !uses[b.Get("tool_use_id").Str] {
					return badRequest("messages.%d: unexpected tool_use_id found in tool_result blocks", i)
				}
			}
		}
	}
	return nil
}

func (anthropic) problem(b []byte, e problem) []byte {
	kind, known := map[int]string{
		401: "authentication_error", 403: "permission_error", 404: "not_found_error", 413: "request_too_large",
		429: "rate_limit_error", 529: "overloaded_error",
	}[e.status]
	switch {
	case e.code == codeNoCredit:
		kind = "billing_error"
	case e.code == codeNoModel:
		e.message = "model: " + e.model
	case strings.HasSuffix(e.code, "_error") && e.code != "server_error":
		kind = e.code
	case known:
	case e.status >= http.StatusInternalServerError:
		kind = "api_error"
	default:
		kind = "invalid_request_error"
	}
	return fmt.Appendf(b, `{"type":"error","error":{"type":%s,"message":%s}}`, quote(kind), quote(e.message))
}

func (anthropic) announce(h http.Header, d decision) {
	for of, g := range map[string]gauge{"Requests": d.requests, "Tokens": d.tokens} {
		if of = "Anthropic-Ratelimit-" + of; g.limit > 0 && d.hints == LimitHeaders {
			h.Set(of+"-Limit", strconv.Itoa(g.limit))
			h.Set(of+"-Remaining", strconv.Itoa(g.remaining))
			h.Set(of+"-Reset", d.at.Add(g.reset+time.Second-1).UTC().Format(time.RFC3339))
		}
	}
	announceWait(h, d)
}

func (anthropic) keepAlive() string { return "event: ping\ndata: {\"type\":\"ping\"}\n\n" }

func (f anthropic) whole(b []byte, a *answer) []byte {
	block := fmt.Sprintf(`{"type":"text","text":"%s"}`, a.content(0, a.OutputTokens))
	if a.tool != "" {
		block = f.toolUse(a, `{"text":"`+Text(a.OutputTokens)+`"}`)
	}
	return append(b, f.message(a, block, f.stopReason(a), a.OutputTokens)...)
}

func (f anthropic) begin(b []byte, a *answer) []byte {
	b = f.event(b, "message_start", `,"message":`+f.message(a, "", "", 1))
	return append(b, f.keepAlive()...)
}

func (f anthropic) piece(b []byte, a *answer, i int) []byte {
	block, delta := `{"type":"text","text":""}`, `"text_delta","text"`
	if a.tool != "" {
		block, delta = f.toolUse(a, "{}"), `"input_json_delta","partial_json"`
	}
	if i == 0 {
		b = f.event(b, "content_block_start", `,"index":0,"content_block":`+block)
	}
	return f.event(b, "content_block_delta", fmt.Sprintf(`,"index":0,"delta":{"type":%s:"%s"}`, delta, a.content(i, i+1)))
}

func (f anthropic) finish(b []byte, a *answer) []byte {
	b = f.event(b, "content_block_stop", `,"index":0`)
	return f.event(b, "message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"%s","stop_sequence":null},"usage":{"output_tokens":%d}`, f.stopReason(a), a.OutputTokens))
}

func (f anthropic) sentinel(b []byte) []byte { return f.event(b, "message_stop", "") }

func (f anthropic) fail(b []byte, _ *answer, e problem) []byte {
	return append(f.problem(append(b, "event: error\ndata: "...), e), "\n\n"...)
}

func (anthropic) event(b []byte, name, members string) []byte {
	return fmt.Appendf(b, "event: %s\ndata: {\"type\":\"%[1]s\"%s}\n\n", name, members)
}

func (anthropic) message(a *answer, block, stopReason string, output int) string {
	return fmt.Sprintf(`{"id":"msg_%d","type":"message","role":"assistant","model":%s,"content":[%s],"stop_reason":%s,"stop_sequence":null,`+
		`"usage":{"input_tokens":%d,"output_tokens":%d}}`, a.id, quote(a.model), block, quote(stopReason), a.InputTokens, output)
}

func (anthropic) toolUse(a *answer, input string) string {
	return fmt.Sprintf(`{"type":"tool_use","id":"toolu_%d","name":%s,"input":%s}`, a.id, quote(a.tool), input)
}

func (anthropic) stopReason(a *answer) string {
	switch {
	case a.capped:
		return "max_tokens"
	case a.tool != "":
		return "tool_use"
	}
	return "end_turn"
}
