package messages

import "github.com/weir/weir/internal/wire/ir"

var (
	_ ir.Dialect  = Format{}
	_ ir.Unsealer = Format{}
)

// Policy implements ir.Dialect.
func (Format) Policy() *ir.Policy { return &policy }

// policy has the members of a content block under "content", wherever the block is. It gives the types of
// tools and edits without the date that ends them.
var policy = ir.Policy{
	Name:    "Anthropic",
	Headers: []string{"Anthropic-Beta"},
	Lacks: map[ir.Setting]ir.Fate{
		ir.Seed:             ir.Dropped,
		ir.FrequencyPenalty: ir.Dropped,
		ir.PresencePenalty:  ir.Dropped,
	},
	Fields: []ir.Field{
		{Name: "model", Fate: ir.Carried},
		{Name: "stream", Fate: ir.Carried},
		{Name: "max_tokens", Fate: ir.Carried},
		{Name: "max_tokens: 0", Fate: ir.Skips}, // This only fills the cache.
		{Name: "temperature", Fate: ir.Carried, Setting: ir.Temperature},
		{Name: "top_p", Fate: ir.Carried, Setting: ir.TopP},
		{Name: "top_k", Fate: ir.Carried, Setting: ir.TopK},
		{Name: "stop_sequences", Fate: ir.Carried, Setting: ir.Stop, Default: "[]"},
		{Name: "cache_control", Fate: ir.Carried, Setting: ir.CacheMarks},

		{Name: "system", Fate: ir.Carried},
		{Name: "system: x-anthropic-billing-header", Fate: ir.Dropped},
		{Name: "messages", Fate: ir.Carried},
		{Name: "messages: prefill", Fate: ir.Skips},
		{Name: "messages.output_config", Fate: ir.Dropped},
		{Name: "content: text", Fate: ir.Carried},
		{Name: "content: image", Fate: ir.Carried},
		{Name: "content: document", Fate: ir.Carried},
		{Name: "content: tool_use", Fate: ir.Carried},
		{Name: "content: tool_result", Fate: ir.Carried},
		{Name: "content: tool_reference", Fate: ir.Carried},
		{Name: "content: tool_addition", Fate: ir.Carried},
		{Name: "content: thinking", Fate: ir.Dropped},
		{Name: "content: redacted_thinking", Fate: ir.Dropped},
		{Name: "content: server_tool_use", Fate: ir.Dropped}, // The block with its result decides.
		{Name: "content: tool_search_tool_result", Fate: ir.Dropped},
		{Name: "content: advisor_tool_result", Fate: ir.Dropped},
		{Name: "content: web_search_tool_result", Fate: ir.Skips},
		{Name: "content: search_result", Fate: ir.Skips},
		{Name: "content: compaction", Fate: ir.Skips},
		{Name: "content.citations", Fate: ir.Dropped, Default: "[]"},
		{Name: "content.citations.enabled", Fate: ir.Skips, Default: "false"},
		{Name: "content.caller", Fate: ir.Dropped, Default: `{"type":"direct"}`},
		{Name: "content.status", Fate: ir.Dropped},
		{Name: "content.tool: tool_reference", Fate: ir.Carried},
		{Name: "content.source: base64", Fate: ir.Carried},
		{Name: "content.source: url", Fate: ir.Carried},
		{Name: "content.source: text", Fate: ir.Carried},
		{Name: "content.source: content", Fate: ir.Skips},
		{Name: "content.source: file", Fate: ir.Skips},

		{Name: "tools", Fate: ir.Carried},
		{Name: "tools: custom", Fate: ir.Carried},
		{Name: "tools: advisor", Fate: ir.Dropped},
		// Every tool is offered from the start, so there is nothing to search for.
		{Name: "tools: tool_search_tool_bm25", Fate: ir.Dropped},
		{Name: "tools: tool_search_tool_regex", Fate: ir.Dropped},
		{Name: "tools.defer_loading", Fate: ir.Dropped, Default: "false"},
		// No client of this format offers these unless the task needs them.
		{Name: "tools: web_search", Fate: ir.Skips},
		{Name: "tools: web_fetch", Fate: ir.Skips},
		{Name: "tools: code_execution", Fate: ir.Skips},
		{Name: "tools.eager_input_streaming", Fate: ir.Dropped, Default: "false"},
		{Name: "tools.input_examples", Fate: ir.Dropped, Default: "[]"},
		{Name: "tools.allowed_callers", Fate: ir.Skips, Default: `["direct"]`},
		{Name: "tool_choice", Fate: ir.Carried},
		{Name: "tool_choice: hosted", Fate: ir.Skips},
		{Name: "tool_choice.disable_parallel_tool_use", Fate: ir.Carried, Setting: ir.SingleCall, Default: "false"},

		{Name: "thinking", Fate: ir.Carried},
		{Name: "thinking: adaptive", Fate: ir.Carried},
		{Name: "thinking: enabled", Fate: ir.Carried, Setting: ir.Reasoning},
		{Name: "thinking: disabled", Fate: ir.Carried, Setting: ir.Reasoning},
		{Name: "thinking.display", Fate: ir.Dropped, Default: `"omitted"`},
		{Name: "thinking.block_binding", Fate: ir.Dropped},
		{Name: "output_config", Fate: ir.Carried},
		{Name: "output_config.effort", Fate: ir.Carried, Setting: ir.Reasoning},
		{Name: "output_config.format", Fate: ir.Carried},
		{Name: "output_config.task_budget", Fate: ir.Dropped},
		{Name: "output_format", Fate: ir.Carried},

		{Name: "context_management: clear_thinking", Fate: ir.Dropped},
		{Name: "context_management: clear_tool_uses", Fate: ir.Dropped},
		{Name: "context_management: compact", Fate: ir.Skips},
		{Name: "thread", Fate: ir.Dropped},
		{Name: "thread: continue", Fate: ir.Skips},

		{Name: "metadata", Fate: ir.Dropped, Default: "{}"},
		{Name: "service_tier", Fate: ir.Dropped, Default: `"auto"`},
		{Name: "speed", Fate: ir.Dropped, Default: `"standard"`},
		{Name: "diagnostics", Fate: ir.Dropped},
		// Claude Code makes this check itself when an answer has no verdicts. Any other safeguard skips.
		// See https://code.claude.com/docs/en/auto-mode-classifier-billing.
		{Name: "safeguards: dangerous_tool_use", Fate: ir.Dropped},
		{Name: "inference_geo", Fate: ir.Skips, Default: `"global"`},
		{Name: "container", Fate: ir.Skips},
		{Name: "mcp_servers", Fate: ir.Skips, Default: "[]"},
	},
}
