package translate

import (
	"encoding/json"
)

// raw is JSON that is copied from the chat request as it stands.
type raw = json.RawMessage

// messagesRequest is the body of a call to Anthropic's /messages.
type messagesRequest struct {
	Model       string        `json:"model"`
	MaxTokens   int64         `json:"max_tokens"`
	Tools       []tool        `json:"tools,omitempty"`
	ToolChoice  toolChoice    `json:"tool_choice,omitzero"`
	System      []block       `json:"system,omitempty"`
	Messages    []message     `json:"messages"`
	Temperature raw           `json:"temperature,omitempty"`
	TopP        raw           `json:"top_p,omitempty"`
	TopK        raw           `json:"top_k,omitempty"`
	Stop        []raw         `json:"stop_sequences,omitempty"`
	Stream      bool          `json:"stream,omitempty"`
	Metadata    metadata      `json:"metadata,omitzero"`
	Output      *outputConfig `json:"output_config,omitempty"`
}

type metadata struct {
	User raw `json:"user_id"`
}

type outputConfig struct {
	Format outputFormat `json:"format"`
}

type outputFormat struct {
	Type   string `json:"type"`
	Schema raw    `json:"schema"`
}

type tool struct {
	Name         raw `json:"name"`
	Description  raw `json:"description,omitempty"`
	Schema       raw `json:"input_schema"`
	Strict       raw `json:"strict,omitempty"`
	CacheControl raw `json:"cache_control,omitempty"`
}

type toolChoice struct {
	Type            string `json:"type"`
	Name            string `json:"name,omitempty"`
	DisableParallel bool   `json:"disable_parallel_tool_use,omitempty"`
}

type message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

// block is a piece of content. Its Type says which other fields are set: Text for "text", Source for
// "image", Source and Title for "document", ID, Name and Input for "tool_use", and ToolUseID and
// Content for "tool_result". Any block may have CacheControl.
type block struct {
	Type         string  `json:"type"`
	Text         raw     `json:"text,omitempty"`
	Source       *source `json:"source,omitempty"`
	ID           string  `json:"id,omitempty"`
	Name         raw     `json:"name,omitempty"`
	Input        raw     `json:"input,omitempty"`
	ToolUseID    string  `json:"tool_use_id,omitempty"`
	Content      []block `json:"content,omitempty"`
	Title        raw     `json:"title,omitempty"`
	CacheControl raw     `json:"cache_control,omitempty"`
}

// source is an attachment, given either as Data in base64 or as a URL.
type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type,omitempty"`
	Data      string `json:"data,omitempty"`
	URL       string `json:"url,omitempty"`
}
