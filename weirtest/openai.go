package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// openAI is the api of OpenAI, and of Azure's copy of it. The formats of its endpoints are chat,
// responses, embeddings and modelList.
type openAI struct{}

// key also accepts Azure's header.
func (openAI) key(r *http.Request) string {
	return cmp.Or(bearerToken(r), r.Header.Get("Api-Key"))
}

func (openAI) parse(r *http.Request, doc gjson.Result) (request, *apiError) {
	var (
		req     request
		invalid *apiError
	)
	base, endpoint := path.Split(r.URL.Path)
	switch {
	case strings.HasSuffix(r.URL.Path, "/chat/completions"):
		req, invalid = parseChat(doc)
		base = strings.TrimSuffix(base, "chat/")
	case endpoint == "responses":
		req, invalid = parseResponses(doc)
	case endpoint == "embeddings":
		req, invalid = parseEmbeddings(doc)
	default:
		return request{}, unknownURL(r)
	}
	req.model = cmp.Or(azureDeployment(base), doc.Get("model").Str)
	return req, invalid
}

// azureDeployment returns NAME from a base path that ends in /deployments/NAME/, which is how Azure
// names a model. For any other path it returns "".
func azureDeployment(base string) string {
	_, name, _ := strings.Cut(base, "/deployments/")
	return strings.TrimSuffix(name, "/")
}

// openAIChoice returns an offer that has only the request's choice of tools filled in. namePath leads
// from the choice to the name of its tool.
func openAIChoice(doc gjson.Result, namePath string) toolOffer {
	choice := doc.Get("tool_choice")
	return toolOffer{
		named:     choice.Get(namePath).Str,
		required:  choice.Str == "required",
		forbidden: choice.Str == "none",
		serial:    doc.Get("parallel_tool_calls").Type == gjson.False,
	}
}

func (openAI) appendError(b []byte, e apiError) []byte {
	return fmt.Appendf(b, `{"error":{"message":%s,"type":"%s","param":%s,"code":%s}}`,
		quote(e.message), openAIErrorType(e), quote(e.param), quote(e.code))
}

func openAIErrorType(e apiError) string {
	switch {
	case e.code == codeNoCredit:
		return codeNoCredit
	case e.code == codeRateLimit, e.status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case e.status >= http.StatusInternalServerError:
		return "server_error"
	default:
		return "invalid_request_error"
	}
}

func (openAI) setQuotaHeaders(h http.Header, d decision) {
	if d.hints == LimitHeaders {
		setOpenAILimit(h, "Requests", d.requests)
		setOpenAILimit(h, "Tokens", d.tokens)
	}
	setRetryAfter(h, d)
}

func setOpenAILimit(h http.Header, unit string, r reading) {
	if r.limit > 0 {
		h.Set("X-Ratelimit-Limit-"+unit, strconv.Itoa(r.limit))
		h.Set("X-Ratelimit-Remaining-"+unit, strconv.Itoa(r.remaining))
		h.Set("X-Ratelimit-Reset-"+unit, roundUp(r.reset, time.Millisecond).String())
	}
}

func (openAI) keepAlive() string { return ": keep-alive\n\n" }

// modelList is the format of /models. A provider that accepts any name has a nil list, and shows one
// model all the same.
type modelList []string

func (m modelList) appendWhole(b []byte, _ *answer) []byte {
	if m == nil {
		m = modelList{"sim"}
	}
	entries := make([]string, len(m))
	for i, name := range m {
		entries[i] = fmt.Sprintf(`{"id":%s,"object":"model","created":0,"owned_by":"weirtest"}`, quote(name))
	}
	return fmt.Appendf(b, `{"object":"list","data":[%s]}`, strings.Join(entries, ","))
}
