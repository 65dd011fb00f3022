package probe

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
	// tinyCap is the lowest output cap that OpenAI's Responses API takes.
	tinyCap = 16
	// leastRoomyCap leaves a model that must reason the room to do so.
	leastRoomyCap = 4096
)

// operation is a kind of model call.
type operation string

const (
	chat            operation = "chat"
	responses       operation = "responses"
	embeddings      operation = "embeddings"
	messages        operation = "messages"
	generateContent operation = "generateContent"
	embedContent    operation = "embedContent"
)

// question is one form of the probe's call.
type question struct {
	operation operation
	outputCap int // unused by embeddings
}

type object = map[string]any

// request returns the question as a caller of the gateway would put it to the model of that name.
func (q question) request(ctx context.Context, model string) *http.Request {
	turns := []object{{"role": "user", "content": prompt}}
	content := object{"role": "user", "parts": []object{{"text": prompt}}}
	header := http.Header{"Content-Type": {"application/json"}}

	var path string
	var body object
	switch q.operation {
	case chat:
		path = "/v1/chat/completions"
		body = object{"model": model, "messages": turns, q.chatCapField(): q.outputCap}
	case responses:
		path = "/v1/responses"
		body = object{"model": model, "input": prompt, "max_output_tokens": q.outputCap, "store": false}
	case embeddings:
		path = "/v1/embeddings"
		body = object{"model": model, "input": prompt}
	case messages:
		path = "/v1/messages"
		body = object{"model": model, "messages": turns, "max_tokens": q.outputCap}
		header.Set("Anthropic-Version", "2023-06-01")
	case generateContent:
		path = "/v1beta/models/" + model + ":generateContent"
		body = object{"contents": []object{content}, "generationConfig": object{"maxOutputTokens": q.outputCap}}
	case embedContent:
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
func (q question) chatCapField() string {
	if q.outputCap == tinyCap {
		return "max_tokens"
	}
	return "max_completion_tokens"
}
