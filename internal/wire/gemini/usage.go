package gemini

import (
	"cmp"

	"github.com/weir/weir/internal/wire/format"
	"github.com/weir/weir/internal/wire/jsonscan"
)

// readUsage updates u with a usageMetadata object, unless that holds no count, and billing with its tier.
func readUsage(u *format.Usage, billing *format.Billing, s *jsonscan.Scanner) {
	var next format.Usage
	var total int
	for key := range s.Members() {
		if string(key) == "serviceTier" || string(key) == "trafficType" { // The second is Vertex's.
			billing.ReadTier(s)
			continue
		}
		n := s.Count(format.MaxTokens)
		if n == jsonscan.Absent {
			continue
		}
		next.Reported = true
		switch string(key) {
		case "totalTokenCount":
			total = n
		case "promptTokenCount", "toolUsePromptTokenCount":
			next.Input = min(next.Input+n, format.MaxTokens)
		case "cachedContentTokenCount":
			next.CacheRead = n
		case "candidatesTokenCount":
			next.Output = min(next.Output+n, format.MaxTokens)
		case "thoughtsTokenCount":
			next.Output = min(next.Output+n, format.MaxTokens)
			next.Reasoning = n
		}
	}
	if !next.Reported {
		return
	}
	// A prompt that gives a file by its URL may be counted only in the total.
	next.Input = cmp.Or(next.Input, max(0, total-next.Output))
	// The count of the prompt includes its cached part.
	next.CacheRead = min(next.CacheRead, next.Input)
	next.Input -= next.CacheRead
	u.Update(next)
}
