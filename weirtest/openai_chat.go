package weirtest

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// chat is the format of /chat/completions.
type chat struct {
	includeUsage bool   // whether a stream was asked to end with its usage
	chunkPrefix  []byte // how every chunk of the stream starts; made once, by appendStart
}

func parseChat(doc gjson.Result) (request, *apiError) {
	messages := doc.Get("messages")
	if !messages.IsArray() {
		return request{}, missingParameter("messages")
	}
	afterResult := lastOf(messages).Get("role").Str == "tool"
	return request{
		format:      &chat{includeUsage: doc.Get("stream_options.include_usage").Bool()},
		stream:      doc.Get("stream").Bool(),
		inputTokens: countTokens(messages, doc.Get("tools")),
		outputCap:   outputCap(doc, "max_completion_tokens", "max_tokens"),
		tool:        openAITool(doc, "function.name", afterResult),
	}, nil
}

func (c *chat) appendWhole(b []byte, a *answer) []byte {
	b = c.appendEnvelope(b, a, "chat.completion")
	b = append(b, `"choices":[{"index":0,"message":{"role":"assistant","refusal":null,`...)
	if a.callsTool() {
		b = fmt.Appendf(b, `"content":null,"tool_calls":[{%s}]`, c.toolCallFields(a, a.wholeContent()))
	} else {
		b = fmt.Appendf(b, `"content":"%s"`, a.wholeContent())
	}
	return fmt.Appendf(b, `},"logprobs":null,"finish_reason":"%s"}],"usage":%s}`, c.finishReason(a), c.usage(a))
}

func (c *chat) appendStart(b []byte, a *answer) []byte {
	c.chunkPrefix = c.appendEnvelope([]byte("data: "), a, "chat.completion.chunk")
	return c.appendChunk(b, `"role":"assistant","content":""`, "")
}

func (c *chat) appendPiece(b []byte, a *answer, i int) []byte {
	content := a.content(i, i+1)
	var delta string
	switch {
	case !a.callsTool():
		delta = `"content":"` + string(content) + `"`
	case i == 0:
		// Only the first piece of a tool call has its id and name.
		delta = `"tool_calls":[{"index":0,` + c.toolCallFields(a, content) + `}]`
	default:
		delta = `"tool_calls":[{"index":0,"function":{"arguments":"` + string(content) + `"}}]`
	}
	return c.appendChunk(b, delta, "")
}

func (c *chat) appendFinish(b []byte, a *answer) []byte {
	b = c.appendChunk(b, "", c.finishReason(a))
	if c.includeUsage {
		b = fmt.Appendf(b, `%s"choices":[],"usage":%s}`+"\n\n", c.chunkPrefix, c.usage(a))
	}
	return b
}

func (*chat) appendSentinel(b []byte) []byte { return append(b, "data: [DONE]\n\n"...) }

func (*chat) appendFailure(b []byte, _ *answer, e apiError) []byte {
	b = append(b, "data: "...)
	b = openAI{}.appendError(b, e)
	return append(b, "\n\n"...)
}

// appendChunk appends one event, given the fields of its delta. An empty finishReason is sent as null.
func (c *chat) appendChunk(b []byte, delta, finishReason string) []byte {
	b = fmt.Appendf(b, `%s"choices":[{"index":0,"delta":{%s},"logprobs":null,"finish_reason":%s}]`,
		c.chunkPrefix, delta, quote(finishReason))
	if c.includeUsage {
		b = append(b, `,"usage":null`...)
	}
	return append(b, "}\n\n"...)
}

// appendEnvelope opens a reply or a chunk, and leaves it ready for another field.
func (*chat) appendEnvelope(b []byte, a *answer, object string) []byte {
	return fmt.Appendf(b, `{"id":"chatcmpl-%d","object":"%s","created":%d,"model":%s,`,
		a.id, object, a.start.Unix(), quote(a.model))
}

func (*chat) toolCallFields(a *answer, arguments []byte) string {
	return fmt.Sprintf(`"id":"call_%d","type":"function","function":{"name":%s,"arguments":"%s"}`,
		a.id, quote(a.tool), arguments)
}

func (*chat) finishReason(a *answer) string {
	switch {
	case a.capped:
		return "length"
	case a.callsTool():
		return "tool_calls"
	default:
		return "stop"
	}
}

func (*chat) usage(a *answer) string {
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`,
		a.InputTokens, a.OutputTokens, a.InputTokens+a.OutputTokens)
}
