package measure

import (
	"bytes"
	"net/http"
	"strings"
	"unicode"

	"github.com/weir/weir/internal/wire/jsonscan"
)

// lettersPerToken is about twice what tokenizers achieve in a long word, in any script.
const lettersPerToken = 8

const endOfThinking = "</think>"

// LeastTokens returns how many tokens of a request's prompt the model is sure to be given. Unlike a
// [Prompt], which aims at the true count, it errs only low. It is also far slower.
//
// It counts the words of the conversation's plain text, since tokenizers do not join words. It leaves out
// what a provider may not count, such as tools and earlier reasoning, and what has no known size. It returns
// zero for a request that lets the provider shorten the prompt, or may ask for a longer context.
func LeastTokens(body []byte) (tokens int) {
	s := jsonscan.New(body, jsonscan.MaxDepth)
	mayFitAnyway := false
	for key := range s.Members() {
		switch string(key) {
		case "messages", "input", "contents", "system", "instructions", "systemInstruction", "system_instruction":
			tokens += leastIn(&s)
		default:
			mayFitAnyway = mayFitAnyway || MakesRoom(string(key)) && !isOff(s.Skip())
		}
	}
	if mayFitAnyway {
		return 0
	}
	return tokens
}

// MakesRoom reports whether a field of a request can have the provider shorten the prompt, or take a longer one.
func MakesRoom(field string) bool {
	switch field {
	case "truncation", "truncate_prompt_tokens", "context_management", "transforms", "plugins", "anthropic_beta":
		return true
	}
	return false
}

// AsksForLongContext reports whether the caller's header or the provider's turns on a beta that has to do with
// the context, such as context-1m-2025-08-07.
func AsksForLongContext(callers http.Header, providers map[string]string) bool {
	isSuchBeta := func(name, value string) bool {
		return strings.HasSuffix(strings.ToLower(name), "-beta") && strings.Contains(value, "context")
	}
	for name, values := range callers {
		if isSuchBeta(name, strings.Join(values, ",")) {
			return true
		}
	}
	for name, value := range providers {
		if isSuchBeta(name, value) {
			return true
		}
	}
	return false
}

func isOff(value []byte) bool {
	return string(value) == "null" || string(value) == "[]" || string(value) == `"disabled"`
}

// leastIn reads a text, or the messages or parts that hold texts.
func leastIn(s *jsonscan.Scanner) (tokens int) {
	if s.Peek() == '"' {
		return leastInText(jsonscan.Unescape(s.Str()))
	}
	if s.Peek() == '[' {
		for range s.Elements() {
			tokens += leastIn(s)
		}
		return tokens
	}
	isReasoning := false
	for key := range s.Members() {
		switch string(key) {
		case "content", "parts", "text", "output":
			tokens += leastIn(s)
		case "thought":
			isReasoning = s.Peek() == 't'
		case "type":
			isReasoning = string(s.Str()) == "reasoning"
		}
	}
	if isReasoning {
		return 0
	}
	return tokens
}

// leastInText counts no white space or punctuation, of which one token can hold a long run.
func leastInText(text []byte) (tokens int) {
	// Chat templates take out the reasoning that an earlier answer has in its text, and a server has been
	// seen to count none of that answer.
	if bytes.Contains(text, []byte(endOfThinking)) {
		return 0
	}
	for word := range bytes.FieldsSeq(text) {
		letters := 0
		for _, r := range string(word) {
			if unicode.IsLetter(r) || unicode.IsDigit(r) {
				letters++
			}
		}
		if letters > 0 {
			tokens += max(1, letters/lettersPerToken)
		}
	}
	return tokens
}
