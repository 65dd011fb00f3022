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
	return request{
		check:       checker.chat,
		format:      &chat{includeUsage: doc.Get("stream_options.include_usage").Bool()},
		stream:      doc.Get("stream").Bool(),
		inputTokens: countTokens(messages, doc.Get("tools")),
		outputCap:   outputCap(doc, "max_completion_tokens", "max_tokens"),
		offer:       chatOffer(doc, messages),
	}, nil
}

func chatOffer(doc, messages gjson.Result) toolOffer {
	offer := openAIChoice(doc, "function.name")
	offer.tools = namedTools(doc.Get("tools.#.function.name"))
	for _, message := range messages.ForEach {
		role := message.Get("role").Str
		offer.endsWithResult = role == "tool"
		switch role {
		case "assistant":
			offer.results = nil
		case "tool":
			offer.results = append(offer.results, resultText(message.Get("content")))
		}
	}
	return offer
}

func (c *chat) appendWhole(b []byte, a *answer) []byte {
	b = c.appendEnvelope(b, a, "chat.completion")
	b = append(b, `"choices":[{"index":0,"message":{"role":"assistant","refusal":null,`...)
	if a.callsTool() {
		b = fmt.Appendf(b, `"content":null,"tool_calls":[{%s}`, c.toolCallFields(a, 0, a.wholeContent()))
		for n := 1; n < len(a.calls); n++ {
			b = fmt.Appendf(b, `,{%s}`, c.toolCallFields(a, n, escape(a.arguments(n))))
		}
		b = append(b, ']')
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
		delta = `"tool_calls":[{"index":0,` + c.toolCallFields(a, 0, content) + `}]`
	default:
		delta = `"tool_calls":[{"index":0,"function":{"arguments":"` + string(content) + `"}}]`
	}
	return c.appendChunk(b, delta, "")
}

func (c *chat) appendFinish(b []byte, a *answer) []byte {
	for n := 1; n < len(a.calls); n++ {
		fields := c.toolCallFields(a, n, escape(a.arguments(n)))
		b = c.appendChunk(b, fmt.Sprintf(`"tool_calls":[{"index":%d,%s}]`, n, fields), "")
	}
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

func (*chat) toolCallFields(a *answer, n int, arguments []byte) string {
	return fmt.Sprintf(`"id":"call_%s","type":"function","function":{"name":%s,"arguments":"%s"}`,
		a.callSerial(n), quote(a.calls[n].name), arguments)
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
