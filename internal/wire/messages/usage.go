package messages

import (
	"cmp"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// readUsage updates the counts that are given. In a stream they are cumulative, and a later event may
// leave some out or give them as zero. It returns the object's type, which only an iteration has.
func readUsage(u *format.Usage, billing *format.Billing, s *jsonscan.Scanner) (kind []byte) {
	update := func(n *int) {
		count := s.Count(format.MaxTokens)
		if count != jsonscan.Absent {
			*n = cmp.Or(count, *n)
			u.Reported = true
		}
	}
	var iterations format.Usage
	var charges format.Charges
	for key := range s.Members() {
		switch string(key) {
		case "type":
			kind = s.Str()
		case "service_tier":
			billing.ReadTier(s)
		case "iterations":
			iterations = sumIterations(s)
		case "input_tokens":
			update(&u.Input)
		case "output_tokens":
			update(&u.Output)
		case "cache_read_input_tokens":
			update(&u.CacheRead)
		case "cache_creation_input_tokens":
			update(&u.CacheWrite)
		case "cache_creation", "output_tokens_details":
			for key := range s.Members() {
				switch string(key) {
				case "ephemeral_1h_input_tokens":
					update(&u.CacheWrite1h)
				case "thinking_tokens":
					update(&u.Reasoning)
				}
			}
		default:
			charges.Read(key, s)
		}
	}
	billing.Update(charges.Billing())

	// The counts beside the iterations leave out those that compact the context, and those that were
	// declined before a fallback.
	u.Input = max(u.Input, iterations.Input)
	u.Output = max(u.Output, iterations.Output)
	u.CacheRead = max(u.CacheRead, iterations.CacheRead)
	u.CacheWrite = max(u.CacheWrite, iterations.CacheWrite)
	u.CacheWrite1h = max(u.CacheWrite1h, iterations.CacheWrite1h)

	// A part is never more than its whole.
	u.CacheWrite1h = min(u.CacheWrite1h, u.CacheWrite)
	u.Reasoning = min(u.Reasoning, u.Output)
	return kind
}

// sumIterations adds up the passes that were made, but for an advisor's, which have another model's price.
func sumIterations(s *jsonscan.Scanner) (sum format.Usage) {
	for range s.Elements() {
		var u format.Usage
		switch string(readUsage(&u, new(format.Billing), s)) {
		case "message", "compaction", "fallback_message":
			sum.Input = min(sum.Input+u.Input, format.MaxTokens)
			sum.Output = min(sum.Output+u.Output, format.MaxTokens)
			sum.CacheRead = min(sum.CacheRead+u.CacheRead, format.MaxTokens)
			sum.CacheWrite = min(sum.CacheWrite+u.CacheWrite, format.MaxTokens)
			sum.CacheWrite1h = min(sum.CacheWrite1h+u.CacheWrite1h, format.MaxTokens)
		}
	}
	return sum
}
