package dialect

import (
	"net/http"
	"strings"
	"time"
)

// Allowance is one rate limit, as a reply's headers describe it.
type Allowance struct {
	// Limit is 0 if it is absent or nonsense.
	Limit float64
	// Remaining is -1 if absent, and never above a known Limit. Some servers send it with no limit.
	Remaining float64
	// Reset is the time until the allowance is full again, or -1.
	Reset time.Duration
}

// What an allowance counts.
const (
	Requests = iota
	Tokens
	ProjectTokens
	InputTokens
	OutputTokens
	NumAllowances
)

// maxLimit is beyond any real limit. Servers use such figures to say that there is none.
const maxLimit = 1e12

// An allowanceForm names the headers of one allowance, in canonical form.
type allowanceForm struct {
	counts                  int
	limit, remaining, reset string
}

// allowanceForms is searched in order: the first that is present for an allowance gives it.
var allowanceForms = [...]allowanceForm{
	form(Requests, "x-ratelimit-*-requests"), // OpenAI, Azure, Groq
	form(Tokens, "x-ratelimit-*-tokens"),
	form(ProjectTokens, "x-ratelimit-*-project-tokens"),
	form(Requests, "anthropic-ratelimit-requests-*"),
	form(InputTokens, "anthropic-ratelimit-input-tokens-*"),
	form(OutputTokens, "anthropic-ratelimit-output-tokens-*"),
	form(Tokens, "anthropic-ratelimit-tokens-*"),
	form(Requests, "x-ratelimit-*-req-minute"), // Mistral
	form(Tokens, "x-ratelimit-*-tokens-minute"),
	form(Requests, "x-ratelimit-*"), // OpenRouter, Mistral
}

func form(counts int, pattern string) allowanceForm {
	name := func(part string) string { return http.CanonicalHeaderKey(strings.Replace(pattern, "*", part, 1)) }
	return allowanceForm{counts, name("limit"), name("remaining"), name("reset")}
}

var noAllowance = Allowance{Remaining: absent, Reset: absent}

// ReadAllowances returns the limits that a reply's headers describe, and whether there are any.
func ReadAllowances(h http.Header, now time.Time) (a [NumAllowances]Allowance, found bool) {
	for i := range a {
		a[i] = noAllowance
	}
	if !mentionsLimits(h) {
		return a, false
	}
	for i := range allowanceForms {
		f := &allowanceForms[i]
		// Beside limits on input and output, Anthropic's on tokens only mirrors the tighter one.
		mirror := f.counts == Tokens && (a[InputTokens].Limit > 0 || a[OutputTokens].Limit > 0)
		if a[f.counts] == noAllowance && !mirror {
			a[f.counts] = f.read(h, now)
			found = found || a[f.counts] != noAllowance
		}
	}
	return a, found
}

func mentionsLimits(h http.Header) bool {
	for name := range h {
		if strings.HasPrefix(name, "X-Ratelimit-") || strings.HasPrefix(name, "Anthropic-Ratelimit-") {
			return true
		}
	}
	return false
}

func (f *allowanceForm) read(h http.Header, now time.Time) Allowance {
	a := Allowance{Remaining: number(first(h, f.remaining))}
	if limit := first(h, f.limit); limit != "" {
		if a.Limit = number(limit); a.Limit < 1 || a.Limit > maxLimit {
			return noAllowance // what comes with a nonsense limit is no better
		}
		a.Remaining = min(a.Remaining, a.Limit)
	} else if a.Remaining == absent || a.Remaining > maxLimit {
		return noAllowance
	}
	a.Reset = reset(first(h, f.reset), h, now)
	return a
}
