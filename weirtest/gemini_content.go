package weirtest

import (
	"fmt"
	"strings"
)

// geminiEventEnd ends an event. Gemini's lines end in CRLF, unlike those of the other vendors.
const geminiEventEnd = "\r\n\r\n"

// geminiContent is the format of generateContent and streamGenerateContent. Each event of a stream has
// the shape of an unstreamed reply, with the usage so far. There is no start and no sentinel.
type geminiContent struct{}

func (g geminiContent) appendWhole(b []byte, a *answer) []byte {
	return g.appendResponse(b, a, g.parts(a, 0, a.OutputTokens), a.OutputTokens, g.finishReason(a))
}

func (geminiContent) appendStart(b []byte, _ *answer) []byte { return b }

func (g geminiContent) appendPiece(b []byte, a *answer, i int) []byte {
	if a.callsTool() && i < a.OutputTokens-1 {
		return b // A function call is sent in one piece, when its last token is due.
	}
	b = append(b, "data: "...)
	b = g.appendResponse(b, a, g.parts(a, i, i+1), i+1, "")
	return append(b, geminiEventEnd...)
}

func (g geminiContent) appendFinish(b []byte, a *answer) []byte {
	b = append(b, "data: "...)
	b = g.appendResponse(b, a, `{"text":""}`, a.OutputTokens, g.finishReason(a))
	return append(b, geminiEventEnd...)
}

func (geminiContent) appendSentinel(b []byte) []byte { return b }

// appendFailure appends the error as bare JSON: Gemini does not put it in an event.
func (geminiContent) appendFailure(b []byte, _ *answer, e apiError) []byte {
	b = gemini{}.appendError(b, e)
	return append(b, '\n')
}

// parts returns the text of the tokens in the range [from, to), or else all the function calls. The first
// call is always signed, as it is by the models that demand the signature back.
func (geminiContent) parts(a *answer, from, to int) string {
	if !a.callsTool() {
		return fmt.Sprintf(`{"text":"%s"}`, a.content(from, to))
	}
	var parts []string
	if a.thinks() {
		parts = append(parts, `{"text":"`+thought+`","thought":true}`)
	}
	for n, call := range a.calls {
		fields := fmt.Sprintf(`"functionCall":{"name":%s,"args":%s}`, quote(call.name), a.argumentObject(n))
		if n == 0 {
			fields += `,"thoughtSignature":"` + a.signature(forGemini) + `"`
		}
		parts = append(parts, "{"+fields+"}")
	}
	return strings.Join(parts, ",")
}

// appendResponse appends a response that holds the parts. An empty finishReason is left out.
func (geminiContent) appendResponse(b []byte, a *answer, parts string, outputTokens int, finishReason string) []byte {
	b = fmt.Appendf(b, `{"candidates":[{"content":{"parts":[%s],"role":"model"},`, parts)
	if finishReason != "" {
		b = fmt.Appendf(b, `"finishReason":"%s",`, finishReason)
	}
	b = append(b, `"index":0}],`...)
	b = fmt.Appendf(b, `"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"totalTokenCount":%d},`,
		a.InputTokens, outputTokens, a.InputTokens+outputTokens)
	return fmt.Appendf(b, `"modelVersion":%s,"responseId":"r%d"}`, quote(a.model), a.id)
}

func (geminiContent) finishReason(a *answer) string {
	if a.capped {
		return "MAX_TOKENS"
	}
	return "STOP"
}
