package weirtest

import (
	"fmt"

	"github.com/tidwall/gjson"
)

// chat is the format of /chat/completions.
type chat struct {
	withUsage bool   // in a stream
	head      []byte // how every chunk starts
}

func parseChat(doc gjson.Result) (request, *problem) {
	messages := doc.Get("messages")
	if !messages.IsArray() {
		return request{}, missing("messages")
	}
	return request{
		format:    &chat{withUsage: doc.Get("stream_options.include_usage").Bool()},
		stream:    doc.Get("stream").Bool(),
		input:     countTokens(messages, doc.Get("tools")),
		outputCap: outputCap(doc, "max_completion_tokens", "max_tokens"),
		tool:      chooseTool(doc, "function.name", last(messages).Get("role").Str == "tool"),
	}, nil
}

func (c *chat) whole(b []byte, a *answer) []byte {
	b = c.envelope(b, a, "chat.completion")
	b = append(b, `"choices":[{"index":0,"message":{"role":"assistant","refusal":null,`...)
	if content := a.content(0, a.OutputTokens); a.tool == "" {
		b = fmt.Appendf(b, `"content":"%s"`, content)
	} else {
		b = fmt.Appendf(b, `"content":null,"tool_calls":[{%s}]`, c.toolCall(a, content))
	}
	return fmt.Appendf(b, `},"logprobs":null,"finish_reason":"%s"}],"usage":%s}`, c.finishReason(a), c.usage(a))
}

func (c *chat) begin(b []byte, a *answer) []byte {
	c.head = c.envelope([]byte("data: "), a, "chat.completion.chunk")
	return c.chunk(b, "", `"role":"assistant","content":""`)
}

func (c *chat) piece(b []byte, a *answer, i int) []byte {
	content := a.content(i, i+1)
	switch {
	case a.tool == "":
		return c.chunk(b, "", `"content":"`+string(content)+`"`)
	case i == 0:
		return c.chunk(b, "", `"tool_calls":[{"index":0,`+c.toolCall(a, content)+`}]`)
	default:
		return c.chunk(b, "", `"tool_calls":[{"index":0,"function":{"arguments":"`+string(content)+`"}}]`)
	}
}

func (c *chat) finish(b []byte, a *answer) []byte {
	b = c.chunk(b, c.finishReason(a), "")
	if c.withUsage {
		b = fmt.Appendf(b, `%s"choices":[],"usage":%s}`+"\n\n", c.head, c.usage(a))
	}
	return b
}

func (*chat) sentinel(b []byte) []byte { return append(b, "data: [DONE]\n\n"...) }

func (*chat) fail(b []byte, _ *answer, e problem) []byte {
	return append(openAI{}.problem(append(b, "data: "...), e), "\n\n"...)
}

func (c *chat) chunk(b []byte, finishReason, delta string) []byte {
	b = fmt.Appendf(b, `%s"choices":[{"index":0,"delta":{%s},"logprobs":null,"finish_reason":%s}]`, c.head, delta, quote(finishReason))
	if c.withUsage {
		b = append(b, `,"usage":null`...)
	}
	return append(b, "}\n\n"...)
}

func (*chat) envelope(b []byte, a *answer, object string) []byte {
	return fmt.Appendf(b, `{"id":"chatcmpl-%d","object":"%s","created":%d,"model":%s,`, a.id, object, a.start.Unix(), quote(a.model))
}

func (*chat) toolCall(a *answer, arguments []byte) string {
	return fmt.Sprintf(`"id":"call_%d","type":"function","function":{"name":%s,"arguments":"%s"}`, a.id, quote(a.tool), arguments)
}

func (*chat) finishReason(a *answer) string {
	switch {
	case a.capped:
		return "length"
	case a.tool != "":
		return "tool_calls"
	default:
		return "stop"
	}
}

func (*chat) usage(a *answer) string {
	return fmt.Sprintf(`{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, a.InputTokens, a.OutputTokens, a.InputTokens+a.OutputTokens)
}
