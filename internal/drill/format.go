package drill

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
)

// Format is the wire format in which a drill's callers call. Empty means [Chat].
type Format string

// The formats.
const (
	Chat      Format = "chat"
	Responses Format = "responses"
	Messages  Format = "messages"
	Gemini    Format = "gemini"
)

// endMarks has what shows, in each format, that a stream reached its end.
var endMarks = map[Format][]string{
	Chat:      {`"finish_reason":"`},
	Responses: {`"response.completed"`, `"response.incomplete"`},
	Messages:  {`"stop_reason":"`},
	Gemini:    {`"finishReason":"`},
}

func (f Format) validate() error {
	if _, known := endMarks[cmp.Or(f, Chat)]; !known {
		return fmt.Errorf("there is no call format %q; they are chat, responses, messages, gemini", f)
	}
	return nil
}

// finished reports whether a stream has the event that gives the reason for its end.
func (f Format) finished(stream string) bool {
	for _, mark := range endMarks[cmp.Or(f, Chat)] {
		if strings.Contains(stream, mark) {
			return true
		}
	}
	return false
}

// encode returns the path and the body of the arrival's call to model.
func (a Arrival) encode(format Format, model string) (path, body string) {
	prompt := strings.Repeat(oneToken, a.Input)
	// For one message of text, chat and Messages are written alike.
	const messages = `{"model":%q,"stream":%t,"max_tokens":%d,"messages":[{"role":"user","content":"%s"}]}`
	switch format {
	case Responses:
		const input = `{"model":%q,"stream":%t,"max_output_tokens":%d,"store":false,"input":"%s"}`
		return "/v1/responses", fmt.Sprintf(input, model, a.Stream, a.Output, prompt)
	case Messages:
		return "/v1/messages", fmt.Sprintf(messages, model, a.Stream, a.Output, prompt)
	case Gemini:
		const contents = `{"contents":[{"role":"user","parts":[{"text":"%s"}]}],"generationConfig":{"maxOutputTokens":%d}}`
		method := ":generateContent"
		if a.Stream {
			method = ":streamGenerateContent?alt=sse"
		}
		return "/v1beta/models/" + url.PathEscape(model) + method, fmt.Sprintf(contents, prompt, a.Output)
	default:
		return "/v1/chat/completions", fmt.Sprintf(messages, model, a.Stream, a.Output, prompt)
	}
}
