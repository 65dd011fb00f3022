// Package ratelimit reads what a reply's headers say of the provider's rate limits.
package ratelimit

import (
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/wire/headers"
)

// Allowance is one rate limit, as a reply's headers describe it. A server may give any part of it
// without the others.
type Allowance struct {
	// Limit is 0 if it is absent or nonsense.
	Limit float64
	// Remaining is -1 if absent, and never above a known Limit. Some servers send it with no limit.
	Remaining float64
	// Reset is the time until the allowance is full again, or -1.
	Reset time.Duration
}

// What an allowance counts. These are the indices of Allowances.
const (
	Requests = iota
	Tokens
	ProjectTokens
	InputTokens
	OutputTokens
	NumAllowances
)

// Allowances is all the limits that one reply can describe.
type Allowances = [NumAllowances]Allowance

// maxLimit is beyond any real limit. Servers use such figures to say that there is none.
const maxLimit = 1e12

// A form names the three headers of one allowance, in canonical form.
type form struct {
	counts                  int
	limit, remaining, reset string
}

// forms is searched in order: the first that is present for an allowance gives it.
var forms = [...]form{
	newForm(Requests, "x-ratelimit-*-requests"), // OpenAI, Azure, Groq
	newForm(Tokens, "x-ratelimit-*-tokens"),
	newForm(ProjectTokens, "x-ratelimit-*-project-tokens"),
	newForm(Requests, "anthropic-ratelimit-requests-*"),
	newForm(InputTokens, "anthropic-ratelimit-input-tokens-*"),
	newForm(OutputTokens, "anthropic-ratelimit-output-tokens-*"),
	newForm(Tokens, "anthropic-ratelimit-tokens-*"),
	newForm(Requests, "x-ratelimit-*-req-minute"), // Mistral
	newForm(Requests, "x-ratelimit-*-req-60-second"),
	newForm(Requests, "x-ratelimit-*-requests-minute"), // Cerebras
	newForm(Tokens, "x-ratelimit-*-tokens-minute"),     // Mistral, Cerebras
	newForm(Requests, "x-ratelimit-*"),                 // OpenRouter, Mistral
}

// newForm makes a form from a pattern in which * stands for "limit", "remaining" and "reset".
func newForm(counts int, pattern string) form {
	name := func(part string) string {
		return http.CanonicalHeaderKey(strings.Replace(pattern, "*", part, 1))
	}
	return form{counts: counts, limit: name("limit"), remaining: name("remaining"), reset: name("reset")}
}

// unknown returns the allowance of which nothing is said.
func unknown() Allowance { return Allowance{Remaining: headers.Absent, Reset: headers.Absent} }

// Read returns the limits that a reply's headers describe, and whether there are any.
func Read(h http.Header, now time.Time) (all Allowances, found bool) {
	for i := range all {
		all[i] = unknown()
	}
	if !mentionsLimits(h) || perSecond(h) {
		return all, false
	}
	for i := range forms {
		f := &forms[i]
		// Beside limits on input and output, Anthropic's on tokens only mirrors the tighter one.
		mirror := f.counts == Tokens && (all[InputTokens].Limit > 0 || all[OutputTokens].Limit > 0)
		if mirror || all[f.counts] != unknown() {
			continue
		}
		all[f.counts] = f.read(h, now)
		if all[f.counts] != unknown() {
			found = true
		}
	}
	return all, found
}

// mentionsLimits saves looking up every form in a reply that has none.
func mentionsLimits(h http.Header) bool {
	for name := range h {
		if strings.HasPrefix(name, "X-Ratelimit-") || strings.HasPrefix(name, "Anthropic-Ratelimit-") {
			return true
		}
	}
	return false
}

// perSecond reports whether the limits are Together's, which pairs a bare limit on requests with one on
// tokens, or with a header named X-Ratelimit. They are by the second, and would let a sixtieth of the
// traffic through if taken for a minute's. So they are left to be learned from refusals.
func perSecond(h http.Header) bool {
	has := func(name string) bool { return headers.First(h, name) != "" }
	bareLimit := has("X-Ratelimit-Limit") && !has("X-Ratelimit-Limit-Requests")
	return bareLimit && (has("X-Ratelimit") || has("X-Ratelimit-Limit-Tokens") || has("X-Tokenlimit-Limit"))
}

func (f *form) read(h http.Header, now time.Time) Allowance {
	a := Allowance{Remaining: headers.Number(headers.First(h, f.remaining))}
	if limit := headers.First(h, f.limit); limit != "" {
		a.Limit = headers.Number(limit)
		if a.Limit < 1 || a.Limit > maxLimit {
			return unknown() // What comes with a nonsense limit is no better.
		}
		a.Remaining = min(a.Remaining, a.Limit)
	} else if a.Remaining == headers.Absent || a.Remaining > maxLimit {
		return unknown()
	}
	a.Reset = headers.Reset(headers.First(h, f.reset), h, now)
	return a
}
