package fault

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"github.com/weir/weir/internal/wire/headers"
)

const day = 24 * time.Hour

// waitPhrase captures a duration in Go's syntax, or else a number and its unit.
var waitPhrase = re(`(?:try again|retry) (?:in|after) ` +
	`(?:((?:[\d.]+(?:ms|s|m|h))+)\b|([\d.]+) ?(ms|milli|s\b|sec|min|hour|day))`)

var waitUnits = map[string]time.Duration{
	"ms": time.Millisecond, "milli": time.Millisecond, "s": time.Second, "sec": time.Second,
	"min": time.Minute, "hour": time.Hour, "day": day,
}

// wait returns the delay that an error asks for, from the most direct source that gives one, or 0.
// The x-ratelimit-reset-* headers are no source: they say when a limit will be full, not usable.
func (p *Problem) wait(status int, h http.Header, now time.Time) time.Duration {
	if d := retryAfter(h, now); d > 0 {
		return d
	}
	if d := p.waitInBody(status); d > 0 {
		return d
	}
	if status != http.StatusTooManyRequests {
		return 0
	}
	azureTokens := headers.Duration(headers.First(h, "X-Rate-Limit-Reset-Tokens"))
	azureRequests := headers.Duration(headers.First(h, "X-Rate-Limit-Reset-Requests"))
	return max(0, azureTokens, azureRequests, p.windowEnd(h, now))
}

// retryAfter reads Retry-After-Ms or, failing that, Retry-After.
func retryAfter(h http.Header, now time.Time) time.Duration {
	if d := headers.Units(headers.First(h, "Retry-After-Ms"), time.Millisecond); d > 0 {
		return d
	}
	v := headers.First(h, "Retry-After")
	if t, err := http.ParseTime(v); err == nil {
		return headers.Until(t, h, now)
	}
	return headers.Duration(v)
}

// waitInBody returns the longest delay that the body gives. Gemini rounds its RetryInfo down, and has
// the exact figure in the message.
func (p *Problem) waitInBody(status int) time.Duration {
	gemini := headers.Duration(p.Object.Get("details.#.retryDelay|0").Str)
	openRouter := headers.Duration(p.Object.Get("availability.retry_after").String())
	// The message of a 500 may quote the prompt in any way. Other statuses are trusted up to a quotation.
	quoted := status != http.StatusTooManyRequests && !waitPhrase.MatchString(p.beforeQuotation())
	if status == http.StatusInternalServerError || quoted {
		return max(gemini, openRouter)
	}
	return max(gemini, openRouter, p.waitInMessage())
}

// waitInMessage reads "try again in 9m38.016s", "retry after 6 seconds" and the like.
func (p *Problem) waitInMessage() time.Duration {
	match := waitPhrase.FindStringSubmatch(p.opening())
	if match == nil {
		return headers.Absent
	}
	if duration := match[1]; duration != "" {
		return headers.Duration(strings.ToLower(duration))
	}
	number, unit := match[2], match[3]
	return headers.Units(number, waitUnits[strings.ToLower(unit)])
}

// windowEnd reads OpenRouter's reset time, which it repeats in the body. Other servers send a header
// of that name with every reply, so it counts only when nothing is known to remain.
func (p *Problem) windowEnd(h http.Header, now time.Time) time.Duration {
	if headers.Number(headers.First(h, "X-Ratelimit-Remaining")) > 0 {
		return headers.Absent
	}
	reset := headers.First(h, "X-Ratelimit-Reset")
	for name, value := range p.Object.Get("metadata.headers").ForEach {
		if strings.EqualFold(name.Str, "X-Ratelimit-Reset") {
			reset = cmp.Or(reset, value.String())
		}
	}
	return headers.Reset(reset, h, now)
}
