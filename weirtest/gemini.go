package weirtest

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// gemini is the api of the paths models/MODEL:METHOD. The path, not the body, names the model and
// asks for a stream.
type gemini struct{}

// These are the methods that are simulated.
const (
	geminiGenerate = "generateContent"
	geminiStream   = "streamGenerateContent"
	geminiCount    = "countTokens"
)

func (gemini) key(r *http.Request) string {
	return cmp.Or(r.Header.Get("X-Goog-Api-Key"), r.URL.Query().Get("key"))
}

func (gemini) parse(r *http.Request, doc gjson.Result) (request, *apiError) {
	model, method, _ := strings.Cut(path.Base(r.URL.Path), ":")
	// Without alt=sse the real API streams one long JSON array, which is not simulated.
	streamsEvents := method == geminiStream && r.URL.Query().Get("alt") == "sse"
	if method != geminiGenerate && method != geminiCount && !streamsEvents {
		return request{}, unknownURL(r)
	}

	contents := doc.Get("contents")
	thinking := geminiField(geminiField(doc, "generationConfig"), "thinkingConfig")
	req := request{
		check:         func(c checker, doc gjson.Result) *apiError { return c.gemini(doc, model) },
		format:        geminiContent{},
		model:         model,
		stream:        streamsEvents,
		inputTokens:   countTokens(contents, doc.Get("systemInstruction"), doc.Get("tools")),
		outputCap:     outputCap(doc, "generationConfig.maxOutputTokens"),
		offer:         geminiOffer(doc, contents),
		wantsThinking: geminiField(thinking, "includeThoughts").Bool(),
	}
	switch {
	case !contents.IsArray():
		return req, badRequest("contents is not specified")
	case doc.Get("stream").Exists():
		return req, badRequest(`Invalid JSON payload received. Unknown name "stream": Cannot find field.`)
	case method == geminiCount:
		count := tokenCount{field: "totalTokens", tokens: req.inputTokens}
		return request{format: count, model: model, free: true}, nil
	}
	return req, nil
}

func geminiOffer(doc, contents gjson.Result) toolOffer {
	calling := geminiField(geminiField(doc, "toolConfig"), "functionCallingConfig")
	offer := toolOffer{
		tools:     namedTools(geminiField(calling, "allowedFunctionNames")),
		required:  calling.Get("mode").Str == "ANY",
		forbidden: calling.Get("mode").Str == "NONE",
	}
	if len(offer.tools) == 0 {
		for _, tool := range doc.Get("tools").Array() {
			offer.tools = append(offer.tools, namedTools(geminiField(tool, "functionDeclarations").Get("#.name"))...)
		}
	}
	for _, content := range contents.ForEach {
		if content.Get("role").Str == "model" {
			offer.results = nil
		}
		offer.endsWithResult = false
		for _, part := range content.Get("parts").Array() {
			if result := geminiField(part, "functionResponse"); result.Exists() {
				response := result.Get("response")
				offer.results = append(offer.results, cmp.Or(response.Get("output").Str, response.Raw))
				offer.endsWithResult = true
			}
		}
	}
	return offer
}

func (gemini) appendError(b []byte, e apiError) []byte {
	message := e.message
	details := ""
	switch {
	case e.code == codeNoCredit:
		message = "Your prepayment credits are depleted."
	case e.code == codeNoModel:
		message = "models/" + e.model + " is not found for API version v1beta, or is not supported for generateContent."
	case e.wait > 0:
		details = fmt.Sprintf(`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%gs"}`,
			roundUp(e.wait, time.Millisecond).Seconds())
	}
	return fmt.Appendf(b, `{"error":{"code":%d,"message":%s,"status":"%s","details":[%s]}}`,
		e.status, quote(message), grpcCode(e.status), details)
}

// grpcCode returns the name of the gRPC code that Google sends with an HTTP status.
func grpcCode(status int) string {
	switch status {
	case http.StatusUnauthorized:
		return "UNAUTHENTICATED"
	case http.StatusForbidden:
		return "PERMISSION_DENIED"
	case http.StatusNotFound:
		return "NOT_FOUND"
	case http.StatusTooManyRequests:
		return "RESOURCE_EXHAUSTED"
	case http.StatusInternalServerError:
		return "INTERNAL"
	case http.StatusGatewayTimeout:
		return "DEADLINE_EXCEEDED"
	}
	if status >= http.StatusInternalServerError {
		return "UNAVAILABLE"
	}
	return "INVALID_ARGUMENT"
}

// setQuotaHeaders does nothing: Gemini names a wait only in the body.
func (gemini) setQuotaHeaders(http.Header, decision) {}

func (gemini) keepAlive() string { return geminiEventEnd }
