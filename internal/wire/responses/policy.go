package responses

import "github.com/weir/weir/internal/wire/ir"

var (
	_ ir.Dialect  = Format{}
	_ ir.Recaller = Format{}
	_ ir.Unsealer = Format{}
)

// Policy implements ir.Dialect.
func (Format) Policy() *ir.Policy { return &policy }

var policy = ir.Policy{
	Name: "Responses",
	Fields: []ir.Field{
		{Name: "model", Fate: ir.Carried},
		{Name: "stream", Fate: ir.Carried},
		{Name: "instructions", Fate: ir.Carried},
		{Name: "max_output_tokens", Fate: ir.Carried},
		{Name: "temperature", Fate: ir.Carried, Setting: ir.Temperature},
		{Name: "top_p", Fate: ir.Carried, Setting: ir.TopP},
		{Name: "frequency_penalty", Fate: ir.Carried, Setting: ir.FrequencyPenalty, Default: "0"},
		{Name: "presence_penalty", Fate: ir.Carried, Setting: ir.PresencePenalty, Default: "0"},
		{Name: "user", Fate: ir.Carried, Setting: ir.EndUser},
		{Name: "safety_identifier", Fate: ir.Carried, Setting: ir.EndUser},

		{Name: "input", Fate: ir.Carried},
		{Name: "input: message", Fate: ir.Carried},
		{Name: "input: function_call", Fate: ir.Carried},
		{Name: "input: function_call_output", Fate: ir.Carried},
		{Name: "input: custom_tool_call", Fate: ir.Carried},
		{Name: "input: custom_tool_call_output", Fate: ir.Carried},
		{Name: "input: tool_search_call", Fate: ir.Carried},
		{Name: "input: tool_search_output", Fate: ir.Carried},
		{Name: "input: additional_tools", Fate: ir.Carried},
		{Name: "input: reasoning", Fate: ir.Dropped},
		{Name: "input: web_search_call", Fate: ir.Dropped},
		{Name: "input: item_reference", Fate: ir.Skips},
		{Name: "input: compaction", Fate: ir.Skips},
		{Name: "input.execution: server", Fate: ir.Dropped},
		{Name: "input.phase", Fate: ir.Dropped},
		{Name: "input.content: input_text", Fate: ir.Carried},
		{Name: "input.content: output_text", Fate: ir.Carried},
		{Name: "input.content: refusal", Fate: ir.Carried},
		{Name: "input.content: input_image", Fate: ir.Carried},
		{Name: "input.content: input_file", Fate: ir.Carried},
		{Name: "input.content: input_audio", Fate: ir.Skips},
		{Name: "input.content.file_id", Fate: ir.Skips},
		{Name: "input.content.detail", Fate: ir.Dropped, Default: `"auto"`},
		{Name: "input.content.annotations", Fate: ir.Dropped, Default: "[]"},
		{Name: "input.content.prompt_cache_breakpoint", Fate: ir.Dropped},

		{Name: "tools", Fate: ir.Carried},
		{Name: "tools: function", Fate: ir.Carried},
		{Name: "tools: custom", Fate: ir.Carried},
		{Name: "tools: namespace", Fate: ir.Carried},
		{Name: "tools: tool_search", Fate: ir.Carried},
		// Codex offers these two hosted tools unless it is told not to.
		{Name: "tools: web_search", Fate: ir.Dropped},
		{Name: "tools: image_generation", Fate: ir.Dropped},
		{Name: "tools: file_search", Fate: ir.Skips},
		{Name: "tools: code_interpreter", Fate: ir.Skips},
		{Name: "tools: mcp", Fate: ir.Skips},
		// The model is shown every tool at once, so it needs no hosted search for them.
		{Name: "tools.execution: server", Fate: ir.Dropped},
		{Name: "tools.defer_loading", Fate: ir.Dropped, Default: "false"},
		// The model is shown a custom tool's grammar, but nothing holds it to that.
		{Name: "tools.format: grammar", Fate: ir.Dropped},
		{Name: "tools.output_schema", Fate: ir.Dropped},
		{Name: "tool_choice", Fate: ir.Carried},
		{Name: "tool_choice: function", Fate: ir.Carried},
		{Name: "tool_choice: custom", Fate: ir.Carried},
		{Name: "tool_choice: allowed_tools", Fate: ir.Carried},
		{Name: "tool_choice: web_search", Fate: ir.Skips},
		{Name: "tool_choice: image_generation", Fate: ir.Skips},
		{Name: "parallel_tool_calls", Fate: ir.Carried, Setting: ir.SingleCall, Default: "true"},
		{Name: "max_tool_calls", Fate: ir.Dropped}, // It counts only hosted tools.

		{Name: "text", Fate: ir.Carried},
		{Name: "text.format", Fate: ir.Carried},
		{Name: "text.format: text", Fate: ir.Carried},
		{Name: "text.format: json_object", Fate: ir.Carried},
		{Name: "text.format: json_schema", Fate: ir.Carried},
		{Name: "text.verbosity", Fate: ir.Dropped},
		{Name: "reasoning", Fate: ir.Carried},
		{Name: "reasoning.effort", Fate: ir.Carried, Setting: ir.Reasoning},
		{Name: "reasoning.summary", Fate: ir.Dropped},
		{Name: "reasoning.generate_summary", Fate: ir.Dropped},
		{Name: "reasoning.context", Fate: ir.Dropped},
		{Name: "reasoning.mode", Fate: ir.Dropped},

		{Name: "store", Fate: ir.Dropped, Default: "false"},
		{Name: "include", Fate: ir.Dropped, Default: "[]"},
		{Name: "metadata", Fate: ir.Dropped, Default: "{}"},
		{Name: "client_metadata", Fate: ir.Dropped},
		{Name: "service_tier", Fate: ir.Dropped, Default: `"auto"`},
		{Name: "stream_options", Fate: ir.Dropped},
		{Name: "prompt_cache_key", Fate: ir.Dropped},
		{Name: "prompt_cache_retention", Fate: ir.Dropped},
		{Name: "prompt_cache_options", Fate: ir.Dropped},
		{Name: "truncation", Fate: ir.Dropped, Default: `"disabled"`},
		{Name: "context_management", Fate: ir.Dropped, Default: "[]"},

		{Name: "previous_response_id", Fate: ir.Skips},
		{Name: "conversation", Fate: ir.Skips},
		{Name: "prompt", Fate: ir.Skips},
		{Name: "background", Fate: ir.Skips, Default: "false"},
		{Name: "moderation", Fate: ir.Skips},
		{Name: "top_logprobs", Fate: ir.Skips, Default: "0"},
		{Name: "include: " + logprobs, Fate: ir.Skips},
	},
	Lacks: map[ir.Setting]ir.Fate{
		ir.TopK:             ir.Dropped,
		ir.Seed:             ir.Dropped,
		ir.FrequencyPenalty: ir.Dropped,
		ir.PresencePenalty:  ir.Dropped,
		ir.CacheMarks:       ir.Dropped,
		ir.Stop:             ir.Skips,
	},
}

// logprobs is the one value of "include" that asks for a part of the answer which a caller may rely on.
const logprobs = "message.output_text.logprobs"
