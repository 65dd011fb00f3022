package weirtest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// An api is what the endpoints of one wire format share.
type api interface {
	// parse reads a request to the path, whose body is doc.
	parse(r *http.Request, doc gjson.Result) (request, *problem)
	// problem appends the body of an error.
	problem(b []byte, e problem) []byte
	// announce sets the headers that tell of the quota.
	announce(h http.Header, d decision)
	// keepAlive is what an idle stream sends.
	keepAlive() string
}

func apiOf(r *http.Request) api {
	switch path := r.URL.Path; {
	case strings.HasSuffix(path, "/messages"), strings.HasSuffix(path, "/messages/count_tokens"):
		return anthropic{}
	case strings.Contains(path, "/models/") && strings.Contains(path, ":"):
		return gemini{}
	}
	return openAI{}
}

func credential(r *http.Request, a api) string {
	bearer, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	switch a.(type) {
	case anthropic:
		return cmp.Or(r.Header.Get("X-Api-Key"), bearer)
	case gemini:
		return cmp.Or(r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"))
	}
	return cmp.Or(bearer, r.Header.Get("Api-Key"))
}

func parse(r *http.Request, body []byte, a api, models []string) (request, *problem) {
	switch {
	case r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/models"):
		return request{format: modelList(models), free: true}, nil
	case r.Method != http.MethodPost:
		return request{}, unknownURL(r)
	}
	req, bad := a.parse(r, gjson.ParseBytes(body))
	switch {
	case bad != nil && bad.status == http.StatusNotFound:
	case !json.Valid(body):
		bad = &problem{status: http.StatusBadRequest, code: "invalid_json", message: "The body is not valid JSON."}
	case req.model == "":
		bad = missing("model")
	}
	return req, bad
}

func unknownURL(r *http.Request) *problem {
	return &problem{status: http.StatusNotFound, code: "unknown_url", message: fmt.Sprintf("Unknown request URL: %s %s.", r.Method, r.URL.Path)}
}

func badRequest(format string, args ...any) *problem {
	return &problem{status: http.StatusBadRequest, message: fmt.Sprintf(format, args...)}
}

// count is the format of an answer that only counts the input, under the name that it holds.
type count struct {
	name   string
	tokens int
}

func (c count) whole(b []byte, _ *answer) []byte {
	return fmt.Appendf(b, `{"%s":%d}`, c.name, c.tokens)
}
