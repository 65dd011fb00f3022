package main

import (
	"cmp"

	"github.com/tidwall/gjson"
)

// tokens is the counts of one reply. Prompt includes the cache, and Output the reasoning.
type tokens struct {
	Prompt, CacheRead, CacheWrite, Output int64
}

// add takes the counts in a reply or an event. In a stream, the last that is not zero stands.
func (t *tokens) add(api string, part gjson.Result) {
	switch api {
	case "anthropic":
		t.addAnthropic(part.Get("message.usage"))
		t.addAnthropic(part.Get("usage"))
	case "gemini":
		t.addGemini(part.Get("usageMetadata"))
	default:
		for _, path := range []string{"usage", "response.usage", "x_groq.usage", "choices.0.usage"} {
			t.addOpenAI(part.Get(path))
		}
		const cachedByModel = "usage_breakdown.models.#.usage.prompt_tokens_details.cached_tokens"
		t.update(tokens{CacheRead: highest(part, "timings.cache_n", cachedByModel, "x_groq."+cachedByModel)})
	}
}

func (t *tokens) addOpenAI(usage gjson.Result) {
	prompt := highest(usage, "prompt_tokens", "input_tokens")
	output := highest(usage, "completion_tokens", "output_tokens")
	total := usage.Get("total_tokens").Int()
	if prompt == 0 {
		prompt = total - output
	}
	t.update(tokens{
		Prompt: prompt,
		CacheRead: highest(usage, "*_details.cached_tokens", "cached_tokens", "num_cached_tokens",
			"prompt_cache_hit_tokens", "cache_read_input_tokens"),
		CacheWrite: highest(usage, "*_details.cache_write_tokens", "cache_creation_input_tokens"),
		Output:     max(output, total-prompt), // Some show their reasoning only in the total.
	})
}

func (t *tokens) addAnthropic(usage gjson.Result) {
	// The passes of an advisor are billed as another model's.
	count := func(name string) int64 { return highest(usage, name, `iterations.#(type!="advisor_message")#.`+name) }
	cacheRead := count("cache_read_input_tokens")
	cacheWrite := count("cache_creation_input_tokens")
	t.update(tokens{
		Prompt:     count("input_tokens") + cacheRead + cacheWrite,
		CacheRead:  cacheRead,
		CacheWrite: cacheWrite,
		Output:     count("output_tokens"),
	})
}

func (t *tokens) addGemini(usage gjson.Result) {
	prompt := usage.Get("promptTokenCount").Int() + usage.Get("toolUsePromptTokenCount").Int()
	output := usage.Get("candidatesTokenCount").Int() + usage.Get("thoughtsTokenCount").Int()
	t.update(tokens{
		Prompt:    cmp.Or(prompt, max(0, usage.Get("totalTokenCount").Int()-output)),
		CacheRead: usage.Get("cachedContentTokenCount").Int(),
		Output:    output,
	})
}

func (t *tokens) update(other tokens) {
	t.Prompt = cmp.Or(other.Prompt, t.Prompt)
	t.CacheRead = cmp.Or(other.CacheRead, t.CacheRead)
	t.CacheWrite = cmp.Or(other.CacheWrite, t.CacheWrite)
	t.Output = cmp.Or(other.Output, t.Output)
}

// withinPrompt returns the counts with no more cached tokens than the prompt has. Some providers count
// a hidden prompt of their own as cached, or the same tokens as both read and written.
func (t *tokens) withinPrompt() tokens {
	fitted := *t
	fitted.CacheRead = min(t.CacheRead, t.Prompt)
	fitted.CacheWrite = min(t.CacheWrite, t.Prompt-fitted.CacheRead)
	return fitted
}

// highest returns the highest count at any of the paths. A list of counts stands for its sum.
func highest(object gjson.Result, paths ...string) (count int64) {
	for _, path := range paths {
		var sum int64
		for _, n := range object.Get(path).Array() {
			sum += n.Int()
		}
		count = max(count, sum)
	}
	return count
}
