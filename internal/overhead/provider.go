package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// The provider's replies are fixed, so that it takes little of the machine and every byte can be checked.
const (
	envelope = `{"id":"chatcmpl-0123456789","created":1700000000,"model":"first",`
	usage    = `"usage":{"prompt_tokens":250,"completion_tokens":100,"total_tokens":350}}`

	completion = envelope + `"object":"chat.completion","choices":[{"index":0,"message":` +
		`{"role":"assistant","content":"A short answer of a few words."},"finish_reason":"stop"}],` + usage

	eventStart = `data: ` + envelope + `"object":"chat.completion.chunk","choices":[`
	roleEvent  = eventStart + `{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}` + "\n\n"
	wordEvent  = eventStart + `{"index":0,"delta":{"content":"word "},"finish_reason":null}]}` + "\n\n"
	lastEvents = eventStart + `{"index":0,"delta":{},"finish_reason":"stop"}]}` + "\n\n" +
		eventStart + `],` + usage + "\n\n" +
		"data: [DONE]\n\n"
)

const (
	streamChunks = 100
	chunkGap     = time.Millisecond
)

// workload is one kind of request, what the provider does with it, and what the client must then get.
type workload struct {
	request string
	answer  http.HandlerFunc
	want    string
}

var workloads = map[string]workload{
	"small":  {request: request(1000, false), answer: answerWhole, want: completion},
	"large":  {request: request(200_000, false), answer: answerWhole, want: completion},
	"stream": {request: request(1000, true), answer: answerInChunks, want: streamOf(streamChunks)},
}

// request returns a chat completion with a prompt of so many bytes.
func request(promptBytes int, stream bool) string {
	const word = "word "
	body := `{"model":"chat","messages":[{"role":"user","content":"` + strings.Repeat(word, promptBytes/len(word)) + `"}]`
	if stream {
		body += `,"stream":true,"stream_options":{"include_usage":true}`
	}
	return body + "}"
}

func streamOf(words int) string { return roleEvent + strings.Repeat(wordEvent, words) + lastEvents }

// newProvider starts a server that reads each request to its end, and then answers it.
func newProvider(answer http.HandlerFunc) *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := io.Copy(io.Discard, r.Body); err == nil {
			answer(w, r)
		}
	}))
}

// The provider ignores the errors of its writes, since the client checks what arrives.

func answerWhole(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, completion)
}

func answerInChunks(w http.ResponseWriter, _ *http.Request) {
	beginStream(w)
	for range streamChunks {
		send(w, wordEvent)
		time.Sleep(chunkGap)
	}
	send(w, lastEvents)
}

func beginStream(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/event-stream")
	send(w, roleEvent)
}

func send(w http.ResponseWriter, events string) {
	_, _ = io.WriteString(w, events)
	_ = http.NewResponseController(w).Flush()
}
