package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weir/weir/internal/wire/chat"
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/gemini"
	"github.com/weir/weir/internal/wire/openai"
)

// A provider may speak several formats, while a model has one set of params. This file knows which fields
// belong to which, so that a field meant for one is not set in a body of another, which would be refused.

// bodyKinds is a set of the kinds of body that can reach one model.
type bodyKinds uint8

const (
	chatBody bodyKinds = 1 << iota
	responsesBody
	embeddingsBody
	geminiBody
	geminiEmbeddingsBody
)

// spokenBy has the APIs whose providers get more than one kind of body.
var spokenBy = map[format.API]bodyKinds{
	openai.API: chatBody | responsesBody | embeddingsBody,
	gemini.API: chatBody | embeddingsBody | geminiBody | geminiEmbeddingsBody,
}

// fieldOwners gives the kinds of body that are known to have a top-level field.
var fieldOwners = byField(map[bodyKinds]string{
	chatBody: `audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens
		modalities n prediction presence_penalty reasoning_effort response_format seed stop verbosity web_search_options`,
	responsesBody: `context_management include instructions max_output_tokens max_tool_calls prompt text truncation`,
	// The second line is what compatible servers add to OpenAI's own fields.
	chatBody | responsesBody: `metadata parallel_tool_calls prompt_cache_key prompt_cache_retention safety_identifier
		chat_template_kwargs enable_thinking extra_body min_p reasoning repetition_penalty thinking top_k
		stream_options temperature tool_choice top_logprobs top_p`,
	chatBody | responsesBody | geminiBody:     `service_tier store tools`,
	chatBody | responsesBody | embeddingsBody: `user`,
	embeddingsBody: `dimensions encoding_format`,
	geminiBody: `cachedContent cached_content generationConfig generation_config safetySettings safety_settings
		serviceTier systemInstruction system_instruction toolConfig tool_config`,
	geminiEmbeddingsBody: `outputDimensionality output_dimensionality taskType task_type title`,
})

// reasoningOnlyInResponses are the vendors that refuse "reasoning" in chat, where others take it.
var reasoningOnlyInResponses = []string{"openai", "azure"}

func byField(lists map[bodyKinds]string) map[string]bodyKinds {
	owners := map[string]bodyKinds{}
	for kinds, list := range lists {
		for field := range strings.FieldsSeq(list) {
			owners[field] = kinds
		}
	}
	return owners
}

// kindOf returns the kind of e's bodies, or zero for a format that shares no provider with another.
func kindOf(e *format.Endpoint) bodyKinds {
	embeds := e.Operation == format.EmbedOperation
	switch {
	case e.API == gemini.API && embeds:
		return geminiEmbeddingsBody
	case e.API == gemini.API:
		return geminiBody
	case e.API != openai.API:
		return 0
	case embeds:
		return embeddingsBody
	case e.Operation == chat.Operation:
		return chatBody
	}
	return responsesBody
}

// isForeign reports whether a field belongs to another format that the target speaks, and not to e's.
func (t *Target) isForeign(field string, e *format.Endpoint) bool {
	top, _, _ := strings.Cut(field, ".")
	owners := fieldOwners[top]
	if top == "reasoning" && slices.Contains(reasoningOnlyInResponses, t.Vendor.Name) {
		owners = responsesBody
	}
	own := kindOf(e)
	spoken := spokenBy[cmp.Or(t.API, e.API)]
	return own != 0 && owners&own == 0 && owners&spoken != 0
}
