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

// gemini is the format of models/{model}:generateContent and its kin.
type gemini struct{}

func (f gemini) parse(r *http.Request, doc gjson.Result) (request, *problem) {
	model, method, _ := strings.Cut(path.Base(r.URL.Path), ":")
	contents := doc.Get("contents")
	req := request{
		format: f, model: model, stream: method == "streamGenerateContent",
		input:     countTokens(contents, doc.Get("systemInstruction"), doc.Get("tools")),
		outputCap: outputCap(doc, "generationConfig.maxOutputTokens"),
	}
	calling := doc.Get("toolConfig.functionCallingConfig")
	if mode := calling.Get("mode").Str; mode == "ANY" || mode != "NONE" && !last(contents).Get("parts.#(functionResponse)").Exists() {
		req.tool = cmp.Or(calling.Get("allowedFunctionNames.0").Str, doc.Get("tools.0.functionDeclarations.0.name").Str)
	}
	switch {
	case method != "generateContent" && method != "countTokens" && (!req.stream || r.URL.Query().Get("alt") != "sse"):
		return req, unknownURL(r)
	case !contents.IsArray():
		return req, badRequest("contents is not specified")
	case doc.Get("stream").Exists():
		return req, badRequest(`Invalid JSON payload received. Unknown name "stream": Cannot find field.`)
	case method == "countTokens":
		return request{format: count{"totalTokens", req.input}, model: model, free: true}, nil
	}
	return req, nil
}

func (gemini) problem(b []byte, e problem) []byte {
	status := map[int]string{
		401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED",
		500: "INTERNAL", 504: "DEADLINE_EXCEEDED",
	}[e.status]
	if status == "" {
		if status = "INVALID_ARGUMENT"; e.status >= http.StatusInternalServerError {
			status = "UNAVAILABLE"
		}
	}
	details := ""
	switch {
	case e.code == codeNoCredit:
		e.message = "Your prepayment credits are depleted."
	case e.code == codeNoModel:
		e.message = "models/" + e.model + " is not found for API version v1beta, or is not supported for generateContent."
	case e.wait > 0:
		details = fmt.Sprintf(`{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"%gs"}`, roundUp(e.wait, time.Millisecond).Seconds())
	}
	return fmt.Appendf(b, `{"error":{"code":%d,"message":%s,"status":"%s","details":[%s]}}`, e.status, quote(e.message), status, details)
}

// announce does nothing: Gemini names a wait only in the body.
func (gemini) announce(http.Header, decision) {}

func (gemini) keepAlive() string { return "\r\n\r\n" }

func (f gemini) whole(b []byte, a *answer) []byte {
	return f.response(b, a, f.part(a, 0, a.OutputTokens), a.OutputTokens, true)
}

func (gemini) begin(b []byte, _ *answer) []byte { return b }

// piece sends a function call in one piece, with the last token.
func (f gemini) piece(b []byte, a *answer, i int) []byte {
	if a.tool != "" && i < a.OutputTokens-1 {
		return b
	}
	return append(f.response(append(b, "data: "...), a, f.part(a, i, i+1), i+1, false), "\r\n\r\n"...)
}

func (f gemini) finish(b []byte, a *answer) []byte {
	return append(f.response(append(b, "data: "...), a, `{"text":""}`, a.OutputTokens, true), "\r\n\r\n"...)
}

func (gemini) sentinel(b []byte) []byte { return b }

func (f gemini) fail(b []byte, _ *answer, e problem) []byte { return append(f.problem(b, e), '\n') }

func (gemini) part(a *answer, from, to int) string {
	if a.tool != "" {
		return fmt.Sprintf(`{"functionCall":{"name":%s,"args":{"text":"%s"}}}`, quote(a.tool), Text(a.OutputTokens))
	}
	return fmt.Sprintf(`{"text":"%s"}`, a.content(from, to))
}

func (gemini) response(b []byte, a *answer, part string, output int, last bool) []byte {
	finish := ""
	if last && a.capped {
		finish = `"finishReason":"MAX_TOKENS",`
	} else if last {
		finish = `"finishReason":"STOP",`
	}
	return fmt.Appendf(b, `{"candidates":[{"content":{"parts":[%s],"role":"model"},%s"index":0}],`+
		`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d},"modelVersion":%s,"responseId":"r%d"}`,
		part, finish, a.InputTokens, output, a.InputTokens+output, quote(a.model), a.id)
}
