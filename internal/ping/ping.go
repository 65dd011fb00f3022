// Package ping makes the smallest call that a model can answer, to learn whether it does.
package ping

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
)

const (
	prompt = "Say OK."
	// TinyCap is the lowest output cap that OpenAI's Responses API takes.
	TinyCap = 16
	// RoomyCap leaves a model that must reason the room to do so.
	RoomyCap = 4096
)

// Operation is a kind of model call.
type Operation string

// The operations.
const (
	Chat            Operation = "chat"
	Responses       Operation = "responses"
	Embeddings      Operation = "embeddings"
	Messages        Operation = "messages"
	GenerateContent Operation = "generateContent"
	EmbedContent    Operation = "embedContent"
)

// Question is one form of the call.
type Question struct {
	Operation Operation
	OutputCap int // unused by embeddings
}

type object = map[string]any

// Request returns the question as a caller of the gateway would put it to the model of that name.
func (q Question) Request(ctx context.Context, model string) *http.Request {
	turns := []object{{"role": "user", "content": prompt}}
	content := object{"role": "user", "parts": []object{{"text": prompt}}}
	header := http.Header{"Content-Type": {"application/json"}}

	var path string
	var body object
	switch q.Operation {
	case Chat:
		path = "/v1/chat/completions"
		body = object{"model": model, "messages": turns, q.chatCapField(): q.OutputCap}
	case Responses:
		path = "/v1/responses"
		body = object{"model": model, "input": prompt, "max_output_tokens": q.OutputCap, "store": false}
	case Embeddings:
		path = "/v1/embeddings"
		body = object{"model": model, "input": prompt}
	case Messages:
		path = "/v1/messages"
		body = object{"model": model, "messages": turns, "max_tokens": q.OutputCap}
		header.Set("Anthropic-Version", "2023-06-01")
	case GenerateContent:
		path = "/v1beta/models/" + model + ":generateContent"
		body = object{"contents": []object{content}, "generationConfig": object{"maxOutputTokens": q.OutputCap}}
	case EmbedContent:
		path = "/v1beta/models/" + model + ":embedContent"
		body = object{"content": content}
	}

	text, _ := json.Marshal(body) // Strings and numbers always encode.
	r := &http.Request{
		Method:        http.MethodPost,
		URL:           &url.URL{Path: path},
		Header:        header,
		Body:          io.NopCloser(bytes.NewReader(text)),
		ContentLength: int64(len(text)),
	}
	return r.WithContext(ctx)
}

// chatCapField returns the name that most servers know for a tiny cap, and the one that reasoning models
// insist on for the cap that follows its refusal. The engine renames either where it knows better.
func (q Question) chatCapField() string {
	if q.OutputCap == TinyCap {
		return "max_tokens"
	}
	return "max_completion_tokens"
}
