package gemini

import "github.com/weir/weir/internal/wire/ir"

var _ ir.Dialect = Format{}

// Policy implements ir.Dialect.
func (Format) Policy() *ir.Policy { return &policy }

// policy names each field in camel case, whichever way a request spells it.
var policy = ir.Policy{
	Name: "Gemini",
	Lacks: map[ir.Setting]ir.Fate{
		// The API has the penalties, but today's models refuse them.
		ir.FrequencyPenalty: ir.Dropped,
		ir.PresencePenalty:  ir.Dropped,
		ir.EndUser:          ir.Dropped,
		ir.SingleCall:       ir.Dropped,
		ir.CacheMarks:       ir.Dropped,
	},
	Fields: []ir.Field{
		{Name: "model", Fate: ir.Carried},
		{Name: "contents", Fate: ir.Carried},
		{Name: "systemInstruction", Fate: ir.Carried},
		{Name: "safetySettings", Fate: ir.Dropped, Default: `[]`},
		{Name: "labels", Fate: ir.Dropped, Default: `{}`},
		{Name: "serviceTier", Fate: ir.Dropped},
		{Name: "store", Fate: ir.Dropped},
		{Name: "cachedContent", Fate: ir.Skips, Default: `""`},
		{Name: "continuationToken", Fate: ir.Skips, Default: `""`},
		{Name: "modelArmorConfig", Fate: ir.Skips},

		{Name: "parts.text", Fate: ir.Carried},
		{Name: "parts.inlineData", Fate: ir.Carried},
		{Name: "parts.fileData", Fate: ir.Carried},
		{Name: "parts.functionCall", Fate: ir.Carried},
		{Name: "parts.functionResponse", Fate: ir.Carried},
		{Name: "parts.thought", Fate: ir.Dropped, Default: `false`},
		{Name: "parts.thoughtSignature", Fate: ir.Dropped},
		{Name: "parts.mediaResolution", Fate: ir.Dropped},
		{Name: "parts.partMetadata", Fate: ir.Dropped},
		{Name: "parts.videoMetadata", Fate: ir.Skips},
		{Name: "parts.executableCode", Fate: ir.Skips},
		{Name: "parts.codeExecutionResult", Fate: ir.Skips},
		{Name: "parts.toolCall", Fate: ir.Skips},
		{Name: "parts.toolResponse", Fate: ir.Skips},
		{Name: mediaNotUsers, Fate: ir.Skips},
		{Name: fileOfGoogles, Fate: ir.Skips},
		{Name: fileUntyped, Fate: ir.Skips},
		{Name: "functionResponse.parts", Fate: ir.Carried},
		{Name: "functionResponse.scheduling", Fate: ir.Dropped},
		{Name: "functionResponse.willContinue", Fate: ir.Skips, Default: `false`},

		// No agent offers Google's own tools by default. A request that has one is there to use it.
		{Name: "tools.functionDeclarations", Fate: ir.Carried},
		{Name: "tools.googleSearch", Fate: ir.Skips},
		{Name: "tools.urlContext", Fate: ir.Skips},
		{Name: "tools.codeExecution", Fate: ir.Skips},
		{Name: "tools.fileSearch", Fate: ir.Skips},
		{Name: "functionDeclarations.parameters", Fate: ir.Carried},
		{Name: "functionDeclarations.parametersJsonSchema", Fate: ir.Carried},
		{Name: "functionDeclarations.response", Fate: ir.Dropped},
		{Name: "functionDeclarations.responseJsonSchema", Fate: ir.Dropped},
		{Name: "functionDeclarations.behavior", Fate: ir.Skips, Default: `"BLOCKING"`},
		{Name: "toolConfig.includeServerSideToolInvocations", Fate: ir.Dropped, Default: `false`},
		{Name: "functionCallingConfig.mode", Fate: ir.Carried},
		{Name: "functionCallingConfig.mode: VALIDATED", Fate: ir.Dropped},
		{Name: "functionCallingConfig.allowedFunctionNames", Fate: ir.Carried},
		{Name: "functionCallingConfig.streamFunctionCallArguments", Fate: ir.Dropped, Default: `false`},

		{Name: "generationConfig.maxOutputTokens", Fate: ir.Carried},
		{Name: "generationConfig.temperature", Fate: ir.Carried, Setting: ir.Temperature},
		{Name: "generationConfig.topP", Fate: ir.Carried, Setting: ir.TopP},
		{Name: "generationConfig.topK", Fate: ir.Carried, Setting: ir.TopK},
		{Name: "generationConfig.seed", Fate: ir.Carried, Setting: ir.Seed},
		{Name: "generationConfig.frequencyPenalty", Fate: ir.Carried, Setting: ir.FrequencyPenalty, Default: `0`},
		{Name: "generationConfig.presencePenalty", Fate: ir.Carried, Setting: ir.PresencePenalty, Default: `0`},
		{Name: "generationConfig.stopSequences", Fate: ir.Carried, Setting: ir.Stop, Default: `[]`},
		{Name: "generationConfig.responseMimeType: text/plain", Fate: ir.Carried},
		{Name: "generationConfig.responseMimeType: application/json", Fate: ir.Carried},
		{Name: "generationConfig.responseMimeType: text/x.enum", Fate: ir.Skips},
		{Name: "generationConfig.responseSchema", Fate: ir.Carried},
		{Name: "generationConfig.responseJsonSchema", Fate: ir.Carried},
		{Name: "generationConfig.responseModalities: TEXT", Fate: ir.Carried},
		{Name: "generationConfig.responseModalities: IMAGE", Fate: ir.Skips},
		{Name: "generationConfig.responseModalities: AUDIO", Fate: ir.Skips},
		{Name: "generationConfig.mediaResolution", Fate: ir.Dropped},
		{Name: "generationConfig.enableEnhancedCivicAnswers", Fate: ir.Dropped, Default: `false`},
		{Name: "generationConfig.candidateCount", Fate: ir.Skips, Default: `1`},
		{Name: "generationConfig.responseLogprobs", Fate: ir.Skips, Default: `false`},
		{Name: "generationConfig.logprobs", Fate: ir.Skips, Default: `0`},
		{Name: "thinkingConfig.includeThoughts", Fate: ir.Carried},
		{Name: "thinkingConfig.thinkingLevel", Fate: ir.Carried, Setting: ir.Reasoning, Default: `"THINKING_LEVEL_UNSPECIFIED"`},
		{Name: "thinkingConfig.thinkingBudget", Fate: ir.Carried, Setting: ir.Reasoning, Default: `-1`},
	},
}

// These rows stand for kinds of media.
const (
	mediaNotUsers = "parts: media-outside-a-user-turn"
	fileOfGoogles = "parts.fileData: hosted-by-Google"
	fileUntyped   = "parts.fileData: without-mimeType"
)
