package main

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// reading is a second opinion on a reply. It shares no code with the gateway's own, and goes by paths
// into each JSON text where the gateway scans.
type reading struct {
	answered bool // It has the member in which some format puts its answer.
	failed   bool // It holds an error.
	tokens   tokens
	said     said
	// cuts is lengths at which the reply is not whole.
	cuts []int
}

var (
	answerPaths = []string{
		"choices.0", "output", "response.output", "content", "message.content", "candidates.0",
		"promptFeedback.blockReason", "data.0.embedding", "embedding", "embeddings.0", "input_tokens", "totalTokens",
	}
	errorPaths  = []string{"error", "choices.0.error", "response.error", "x_groq.error"}
	finishPaths = []string{
		"choices.0.finish_reason", "delta.stop_reason", "candidates.0.finishReason", "promptFeedback.blockReason",
	}
	lastEventTypes = []string{"response.completed", "response.incomplete", "message_stop"}
)

func read(api, body string) *reading {
	if !gjson.Valid(body) {
		return readStream(api, body)
	}
	r := &reading{cuts: []int{len(body) / 2, len(strings.TrimSpace(body)) - 1}}
	for _, part := range gjson.Parse(body).Array() {
		r.add(api, part)
	}
	return r
}

func readStream(api, body string) *reading {
	r := &reading{said: said{streamed: true}}
	offset := 0
	for line := range strings.Lines(body) {
		start := offset
		offset += len(line)
		data := strings.TrimSpace(strings.TrimPrefix(line, "data:"))
		var event gjson.Result
		if gjson.Valid(data) {
			event = gjson.Parse(data)
		}
		r.add(api, event)

		finishes := data == "[DONE]" || hasAny(event, finishPaths) || slices.Contains(lastEventTypes, event.Get("type").Str)
		hasFinished := len(r.cuts) > 0
		switch {
		case finishes && !hasFinished:
			r.cuts = []int{start / 2, start, start + len(line)/2}
		case hasFinished && !finishes && event.Get("choices.0.delta.content").Str != "":
			r.cuts = append(r.cuts, offset) // The answer has gone on, so it needs another ending.
		}
	}
	return r
}

func (r *reading) add(api string, part gjson.Result) {
	r.answered = r.answered || hasAny(part, answerPaths)
	r.failed = r.failed || hasAny(part, errorPaths)
	r.tokens.add(api, part)
	r.said.add(part)
}

// isGood reports whether the reply is a whole answer. A stream that never finishes has no cuts.
func (r *reading) isGood() bool { return r.answered && !r.failed && len(r.cuts) > 0 }

func hasAny(part gjson.Result, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return part.Get(path).String() != "" })
}
