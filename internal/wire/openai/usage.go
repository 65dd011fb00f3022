package openai

import (
	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// counts is a usage object as the server gave it. Its input includes the cached tokens, and its output
// the reasoning. Input, output and total are jsonscan.Absent if they were not given.
type counts struct {
	input, output, total             int
	cacheRead, cacheWrite, reasoning int
	// anthropicNames says that the cache was counted under Anthropic's names. A proxy that keeps those
	// may also keep Anthropic's rule, that the input leaves the cache out.
	anthropicNames bool
}

// readUsage updates u with a usage object, unless that is null or holds no count. It returns what the
// object says of how it is charged.
func readUsage(u *format.Usage, s *jsonscan.Scanner) (billing format.Billing) {
	var charges format.Charges
	c := counts{input: jsonscan.Absent, output: jsonscan.Absent, total: jsonscan.Absent}
	for key := range s.Members() {
		switch string(key) {
		case "prompt_tokens", "input_tokens":
			raise(&c.input, s)
		case "completion_tokens", "output_tokens":
			raise(&c.output, s)
		case "total_tokens":
			c.total = s.Count(format.MaxTokens)
		case "prompt_cache_hit_tokens", "num_cached_tokens", "cached_tokens": // DeepSeek, Mistral, Moonshot
			raise(&c.cacheRead, s)
		case "cache_read_input_tokens":
			raise(&c.cacheRead, s)
			c.anthropicNames = true
		case "cache_creation_input_tokens":
			raise(&c.cacheWrite, s)
			c.anthropicNames = true
		case "prompt_tokens_details", "prompt_token_details", "input_tokens_details",
			"completion_tokens_details", "output_tokens_details":
			c.readDetails(s)
		case "service_tier": // Mistral
			billing.ReadTier(s)
		default:
			charges.Read(key, s)
		}
	}
	if max(c.input, c.output, c.total) != jsonscan.Absent {
		u.Update(c.usage())
	}
	billing.Update(charges.Billing())
	return billing
}

func (c *counts) readDetails(s *jsonscan.Scanner) {
	for key := range s.Members() {
		switch string(key) {
		case "cached_tokens":
			raise(&c.cacheRead, s)
		case "cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens":
			raise(&c.cacheWrite, s)
		case "reasoning_tokens":
			raise(&c.reasoning, s)
		}
	}
}

// readCachedAside returns the cached tokens in a member beside the usage: llama.cpp's timings, or Groq's
// breakdown by model.
func readCachedAside(s *jsonscan.Scanner) (cached int) {
	for key := range s.Members() {
		switch string(key) {
		case "cache_n":
			raise(&cached, s)
		case "usage":
			var u format.Usage
			readUsage(&u, s)
			cached = u.CacheRead
		case "models":
			for range s.Elements() {
				cached = min(cached+readCachedAside(s), format.MaxTokens)
			}
		}
	}
	return cached
}

// addCachedAside counts that many of the prompt's tokens as cached, unless the usage has its own count.
func addCachedAside(u *format.Usage, cached int) {
	if u.CacheRead == 0 {
		u.CacheRead = min(cached, u.Input)
		u.Input -= u.CacheRead
	}
}

// raise reads a count into n if it is larger. A server may give a count under two names, one of them zero.
func raise(n *int, s *jsonscan.Scanner) { *n = max(*n, s.Count(format.MaxTokens)) }

// usage works out the counts that are missing, and sorts all into buckets that do not overlap.
func (c *counts) usage() format.Usage {
	output := max(c.output, 0)
	input := c.input
	if input == jsonscan.Absent {
		input = max(c.total-output, 0)
	}
	cached := c.cacheRead + c.cacheWrite
	leavesCacheOut := c.anthropicNames && (cached > input || c.total == input+cached+output)
	if leavesCacheOut {
		input = min(input+cached, format.MaxTokens)
	}
	reasoning := c.reasoning
	if unexplained := c.total - input - output; unexplained > 0 {
		output += unexplained
		if c.output != jsonscan.Absent {
			// Gemini's compatible endpoint shows its thinking only in the total.
			reasoning = max(reasoning, unexplained)
		}
	}
	cacheRead := min(c.cacheRead, input)
	cacheWrite := min(c.cacheWrite, input-cacheRead)
	return format.Usage{
		Input:      input - cacheRead - cacheWrite,
		CacheRead:  cacheRead,
		CacheWrite: cacheWrite,
		Output:     output,
		Reasoning:  min(reasoning, output),
		Reported:   true,
	}
}
