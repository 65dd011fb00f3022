package fault

import (
	"strconv"
	"strings"
)

// amount captures a whole number, which may have commas between its thousands.
const amount = `(\d+(?:,\d{3})*)\b`

var (
	inputQuota = re(`InputTokens`)
	// limitPhrases captures the size of a limit on tokens. Anthropic's "input tokens per minute" is
	// left out, because cached input does not count there, and so a larger request may still fit.
	limitPhrases = re(`(?:tokens per \w+|\(TP[MD]\))[.:,]? limit:? ` + amount + // OpenAI, Groq
		`|input_token_count, limit: ` + amount + // Gemini
		`|limit (?:of|is) ` + amount + ` (?:tokens per|TPM)`)
	requestedPhrase = re(`\brequested:? ~?` + amount)
)

// tokenLimit returns the size of the limit on tokens that a 429 names, or 0. It is also 0 where the
// provider's own count of the request is within the limit, since no estimate should overrule that.
func (p *Problem) tokenLimit() int {
	limit := p.inputQuotaValue()
	if limit == 0 {
		limit = captured(limitPhrases.FindStringSubmatch(p.opening()))
	}
	requested := captured(requestedPhrase.FindStringSubmatch(p.opening()))
	if 0 < requested && requested <= limit {
		return 0
	}
	return limit
}

// inputQuotaValue returns the smallest of the Gemini quotas on input tokens that were exceeded, or 0.
func (p *Problem) inputQuotaValue() int {
	smallest := 0
	for _, violation := range p.Object.Get("details.#.violations|@flatten").Array() {
		value := wholeNumber(violation.Get("quotaValue").String())
		if value == 0 || !inputQuota.MatchString(violation.Get("quotaId").Str) {
			continue
		}
		if smallest == 0 || value < smallest {
			smallest = value
		}
	}
	return smallest
}

// captured returns the number in the one group of a match that is not empty, or 0.
func captured(match []string) int {
	if match == nil {
		return 0
	}
	return wholeNumber(strings.Join(match[1:], ""))
}

// wholeNumber returns the value of an amount, or 0 if it is not a positive number.
func wholeNumber(text string) int {
	n, err := strconv.Atoi(strings.ReplaceAll(text, ",", ""))
	if err != nil {
		return 0
	}
	return max(0, n)
}
