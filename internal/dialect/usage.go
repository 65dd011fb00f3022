package dialect

// read replaces u with an OpenAI-format usage object, unless that is null or holds no count.
func (u *Usage) read(s *scanner) {
	input, output, total := absent, absent, absent
	var cacheRead, cacheWrite, reasoning int
	for key := range s.members() {
		switch string(key) {
		case "prompt_tokens", "input_tokens":
			input = max(input, s.count(maxTokens))
		case "completion_tokens", "output_tokens":
			output = max(output, s.count(maxTokens))
		case "total_tokens":
			total = s.count(maxTokens)
		case "prompt_cache_hit_tokens": // DeepSeek
			cacheRead = max(cacheRead, s.count(maxTokens))
		case "prompt_tokens_details", "input_tokens_details", "completion_tokens_details", "output_tokens_details":
			for key := range s.members() {
				switch string(key) {
				case "cached_tokens":
					cacheRead = max(cacheRead, s.count(maxTokens))
				case "cache_write_tokens":
					cacheWrite = max(cacheWrite, s.count(maxTokens))
				case "reasoning_tokens":
					reasoning = max(reasoning, s.count(maxTokens))
				}
			}
		}
	}
	if max(input, output, total) == absent {
		return
	}
	stated := output != absent
	if output = max(output, 0); input == absent {
		input = max(total-output, 0)
	}
	if extra := total - input - output; extra > 0 {
		if output += extra; stated { // Gemini's thinking shows only in the total
			reasoning = max(reasoning, extra)
		}
	}
	cacheRead = min(cacheRead, input)
	cacheWrite = min(cacheWrite, input-cacheRead)
	*u = Usage{
		Input: input - cacheRead - cacheWrite, CacheRead: cacheRead, CacheWrite: cacheWrite,
		Output: output, Reasoning: min(reasoning, output), Reported: true,
	}
}
