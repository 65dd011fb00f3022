package chat

// habits is how a vendor's server departs from the plainest chat. The zero habits are safe with any server.
type habits struct {
	lateSystem bool   // It takes a system message anywhere, where many templates take only a first one.
	allEfforts bool   // It knows the efforts below low and above high.
	topK       bool   // It takes top_k.
	noUser     bool   // It refuses user.
	noSchema   bool   // It refuses or ignores a schema for the answer.
	maxStops   int    // It takes only so many stop sequences, if this is not zero.
	seedField  string // its name for seed, if it has its own

	strictRequiresAll bool // It refuses a strict schema with optional properties.
	ignoresStrict     bool // It takes a strict schema, and does not enforce it.
	shortIDs          bool // It takes only ids of nine letters and digits.
	noUserAfterResult bool // It wants the assistant to speak between a tool and the user.
	needsReasoning    bool // It wants reasoning_content on the assistant's messages in a tool loop.
	needsSignature    bool // It wants a signature on the first call of each turn.
}

var vendorHabits = map[string]habits{
	"openai":     {lateSystem: true, allEfforts: true, strictRequiresAll: true, maxStops: 4},
	"azure":      {lateSystem: true, allEfforts: true, strictRequiresAll: true, maxStops: 4},
	"openrouter": {allEfforts: true, topK: true},
	"anthropic":  {noSchema: true, ignoresStrict: true},
	"gemini":     {needsSignature: true, maxStops: 5},
	"groq":       {strictRequiresAll: true, maxStops: 4},
	"deepseek":   {needsReasoning: true, noSchema: true, maxStops: 16},
	"mistral":    {shortIDs: true, noUserAfterResult: true, noUser: true, seedField: "random_seed"},
	"vllm":       {topK: true},
	"llama.cpp":  {topK: true},
}

// unsigned is the extra_content that Google documents for a call that Gemini did not make.
const unsigned = `{"google":{"thought_signature":"skip_thought_signature_validator"}}`
