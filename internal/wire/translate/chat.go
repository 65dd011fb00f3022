package translate

import "github.com/weir/weir/internal/wire/format"

// completion is a chat completion, or a chunk of one.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitempty"`
}

// choice has a Message in a whole completion and a Delta in a chunk. Logprobs is always null, and
// Finish is null until the answer ends.
type choice struct {
	Index    int          `json:"index"`
	Message  *chatMessage `json:"message,omitempty"`
	Delta    *chatMessage `json:"delta,omitempty"`
	Logprobs *struct{}    `json:"logprobs"`
	Finish   *string      `json:"finish_reason"`
}

// chatMessage is the assistant's message, or the part of it that one chunk adds.
type chatMessage struct {
	Role      string     `json:"role,omitempty"`
	Content   *string    `json:"content"`
	Refusal   string     `json:"refusal,omitempty"`
	Reasoning string     `json:"reasoning_content,omitempty"`
	Calls     []toolCall `json:"tool_calls,omitempty"`
}

// toolCall is a call of a tool, or a piece of one. Only a piece has an Index, which says what call
// it belongs to.
type toolCall struct {
	Index    *int     `json:"index,omitempty"`
	ID       string   `json:"id,omitempty"`
	Type     string   `json:"type,omitempty"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name,omitempty"`
	Arguments string `json:"arguments"`
}

type usage struct {
	Prompt        int `json:"prompt_tokens"`
	Completion    int `json:"completion_tokens"`
	Total         int `json:"total_tokens"`
	PromptDetails struct {
		Read  int `json:"cached_tokens"`
		Write int `json:"cache_write_tokens"`
	} `json:"prompt_tokens_details"`
	CompletionDetails struct {
		Reasoning int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details"`
}

// usageOf returns u as chat reports it, or nil if the provider reported none. Unlike u.Input, chat's
// prompt tokens include those read from the cache and written to it.
func usageOf(u format.Usage) *usage {
	if !u.Reported {
		return nil
	}
	prompt := u.Input + u.CacheRead + u.CacheWrite
	out := &usage{Prompt: prompt, Completion: u.Output, Total: prompt + u.Output}
	out.PromptDetails.Read = u.CacheRead
	out.PromptDetails.Write = u.CacheWrite
	out.CompletionDetails.Reasoning = u.Reasoning
	return out
}

// finishReason returns chat's finish_reason for Anthropic's stop_reason.
func finishReason(stop string) *string {
	switch stop {
	case "max_tokens", "model_context_window_exceeded", "pause_turn":
		return new("length")
	case "tool_use":
		return new("tool_calls")
	case "refusal":
		return new("content_filter")
	}
	return new("stop")
}
