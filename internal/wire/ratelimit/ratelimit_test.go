package ratelimit

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"
)

var now = time.Date(2026, 12, 1, 12, 0, 0, 0, time.UTC)

const ms, sec = time.Millisecond, time.Second

// header takes names and values in turn.
func header(pairs ...string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

// limits adds the three headers of an allowance to h, leaving out empty values.
func limits(h http.Header, pattern string, values ...string) http.Header {
	for i, part := range []string{"limit", "remaining", "reset"} {
		if values[i] != "" {
			h.Set(strings.Replace(pattern, "*", part, 1), values[i])
		}
	}
	return h
}

func TestRead(t *testing.T) {
	type want = map[int]Allowance
	one := func(pattern string, values ...string) http.Header { return limits(header(), pattern, values...) }
	at := func(d time.Duration) string { return now.Add(d).Format(time.RFC3339) }
	const requests, tokens = "x-ratelimit-*-requests", "x-ratelimit-*-tokens"
	for _, tt := range []struct {
		name string
		h    http.Header
		want want
	}{
		{"none", header("Content-Type", "application/json"), nil},
		{
			"OpenAI", limits(one(requests, "5000", "4999", "12ms"), tokens, "30000", "0", "6m0s"),
			want{Requests: {Limit: 5000, Remaining: 4999, Reset: 12 * ms}, Tokens: {Limit: 30000, Reset: 360 * sec}},
		},
		{
			"OpenAI project", one("x-ratelimit-*-project-tokens", "9", "8", "1s"),
			want{ProjectTokens: {Limit: 9, Remaining: 8, Reset: sec}},
		},
		{"Azure", one(tokens, "100", "50", "10"), want{Tokens: {Limit: 100, Remaining: 50, Reset: 10 * sec}}},
		{"Azure Responses", one(tokens, "-1", "-1", "0"), nil},
		{
			"Groq", one(requests, "14400", "14370", "2m59.56s"),
			want{Requests: {Limit: 14400, Remaining: 14370, Reset: 179560 * ms}},
		},
		{
			"Anthropic requests", one("anthropic-ratelimit-requests-*", "50", "49", at(2*sec)),
			want{Requests: {Limit: 50, Remaining: 49, Reset: 2 * sec}},
		},
		{"Anthropic tokens", one("anthropic-ratelimit-tokens-*", "9", "8", at(-sec)), want{Tokens: {Limit: 9, Remaining: 8}}},
		{
			"Anthropic mirror",
			limits(limits(one("anthropic-ratelimit-tokens-*", "4", "3", ""), "anthropic-ratelimit-input-tokens-*", "9", "8", ""), "anthropic-ratelimit-output-tokens-*", "4", "3", ""),
			want{InputTokens: {Limit: 9, Remaining: 8, Reset: -1}, OutputTokens: {Limit: 4, Remaining: 3, Reset: -1}},
		},
		{
			"skewed clock",
			limits(header("Date", now.Add(-time.Hour).Format(http.TimeFormat)), "anthropic-ratelimit-requests-*", "50", "0", at(-time.Hour+30*sec)),
			want{Requests: {Limit: 50, Reset: 30 * sec}},
		},
		{
			"OpenRouter", one("x-ratelimit-*", "20", "0", fmt.Sprint(now.UnixMilli()+1500)),
			want{Requests: {Limit: 20, Reset: 1500 * ms}},
		},
		{"Unix seconds", one("x-ratelimit-*", "20", "0", fmt.Sprint(now.Unix()+3)), want{Requests: {Limit: 20, Reset: 3 * sec}}},
		{
			"Mistral", limits(one("x-ratelimit-*-req-minute", "60", "59", ""), "x-ratelimit-*-tokens-minute", "9", "8", ""),
			want{Requests: {Limit: 60, Remaining: 59, Reset: -1}, Tokens: {Limit: 9, Remaining: 8, Reset: -1}},
		},
		{"Mistral by seconds", one("x-ratelimit-*-req-60-second", "6", "5", ""), want{Requests: {Limit: 6, Remaining: 5, Reset: -1}}},
		{"Cerebras", one("x-ratelimit-*-requests-minute", "6", "5", ""), want{Requests: {Limit: 6, Remaining: 5, Reset: -1}}},
		{"Together's are by the second", limits(one("x-ratelimit-*", "10", "9", "1"), tokens, "3000", "2900", ""), nil},
		{
			"specific form first", limits(one("x-ratelimit-*", "1", "1", ""), requests, "9", "8", ""),
			want{Requests: {Limit: 9, Remaining: 8, Reset: -1}},
		},
		{"remaining alone", one("x-ratelimit-*", "", "7", ""), want{Requests: {Remaining: 7, Reset: -1}}},
		{"more remains than the limit", one(requests, "5", "9", ""), want{Requests: {Limit: 5, Remaining: 5, Reset: -1}}},
		{"nonsense beside a limit", one(requests, "5", "NaN", "1e30"), want{Requests: {Limit: 5, Remaining: -1, Reset: -1}}},
		{"zero limit", one(requests, "0", "0", "0"), nil},
		{"NaN limit", one(requests, "NaN", "1", ""), nil},
		{"absurd limit", one(requests, "9223372036854775807", "1", ""), nil},
	} {
		got, found := Read(tt.h, now)
		if found != (tt.want != nil) {
			t.Errorf("%s: found is %v", tt.name, found)
		}
		for i, a := range got {
			w, ok := tt.want[i]
			if !ok {
				w = Allowance{Remaining: -1, Reset: -1}
			}
			if a != w {
				t.Errorf("%s: allowance %d is %+v, want %+v", tt.name, i, a, w)
			}
		}
		if n := testing.AllocsPerRun(10, func() { Read(tt.h, now) }); n != 0 {
			t.Errorf("%s: %v allocations", tt.name, n)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	plain := header("Content-Type", "application/json", "Content-Length", "9", "Date", now.Format(http.TimeFormat))
	openAI := limits(limits(plain.Clone(), "x-ratelimit-*-requests", "5000", "4999", "12ms"), "x-ratelimit-*-tokens", "30000", "29000", "2s")
	for name, h := range map[string]http.Header{"none": plain, "OpenAI": openAI} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				Read(h, now)
			}
		})
	}
}
