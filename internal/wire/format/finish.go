package format

import (
	"bytes"
	"fmt"
	"slices"
)

// soundReasons is the finish reasons that are known to end an answer as the model, a limit or a filter
// meant it to end. Any other may be a server's word for having broken off, such as vLLM's "abort".
//
// One list serves every format, in any letter case, because proxies pass on the words of the API behind them.
var soundReasons = []string{
	// The model has had its say.
	"stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed", "normal",
	// It waits for a tool, or for the next request.
	"tool_calls", "tool_call", "tool_use", "function_call", "pause_turn", "compaction", "continuation",
	// It has reached a limit.
	"length", "model_length", "max_tokens", "max_output_tokens", "max_prompt_tokens", "max_messages",
	"max_tool_calls", "max_time_limit", "model_context_window_exceeded", "too_many_tool_calls", "repetition",
	// It has declined, or a filter has stopped it.
	"content_filter", "content_filtered", "refusal", "sensitive", "guardrail_intervened", "safety", "recitation",
	"language", "blocklist", "prohibited_content", "spii", "model_armor", "escalation",
	"image_safety", "image_prohibited_content", "image_recitation", "image_other", "no_image",
	// The prompt has drawn something unusable. The reply says so, and the server is not at fault.
	"malformed_function_call", "malformed_response", "unexpected_tool_call",
}

// CheckReason reports whether a finish reason is known to be sound. If it is not, the payload has a Flaw.
func (p *Payload) CheckReason(reason []byte) bool {
	sound := slices.ContainsFunc(soundReasons, func(known string) bool {
		return len(known) == len(reason) && bytes.EqualFold(reason, []byte(known))
	})
	if !sound {
		p.NoteUnsound("finish reason", reason)
	}
	return sound
}

// NoteUnsound gives the payload the Flaw of having ended with that value of the named field.
func (p *Payload) NoteUnsound(field string, value []byte) {
	p.Flaw = fmt.Sprintf("The provider ended with the %s %.40q, which is not known to mean a whole answer.", field, string(value))
}

// NoteChoice notes a part of a choice, which finishes it, adds text to it, or does neither.
func (p *Payload) NoteChoice(index int, finishes, addsText bool) {
	switch {
	case finishes:
		p.Finished.Add(index)
	case addsText:
		p.Finished.remove(index)
		p.Continued.Add(index)
	}
}
