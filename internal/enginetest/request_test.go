package enginetest

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weir/weir"
)

func TestBytesPassThrough(t *testing.T) {
	const (
		body = `{ "seed":9007199254740993, "enable_thinking":false,"extra":{"z":1.50,"model":"x","a":"\u00e9"},` + "\n" +
			`"model" : "chat","messages":[]}`
		answer = `{"vendor":{"z":9007199254740993},"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}]}`
	)
	Virtual(t, "but for the model", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, Canned(200, answer, "X-Request-Id", "theirs"))
		for i := range 50 {
			got := r.Chat(body)
			got.Want(t, 200, "X-Request-Id", "theirs")
			Equal(t, "reply", got.Body, answer)
			Equal(t, "request", r.Sent()[i].Body, Named(body, "a"))
		}
	})
	Virtual(t, "and a missing cap", func(t *testing.T) {
		r := NewRig(t, weir.Policy{MaxTokens: new(5)}, Healthy())
		r.Chat(Plain)
		r.Chat(With(Plain, `"max_tokens":9`))
		for i, want := range []int{5, 9} {
			Equal(t, "output", r.EventsOf(weir.EventCall)[i].Usage.Output, want)
		}
	})
	Virtual(t, "and the caller's request is not changed", func(t *testing.T) {
		req := Request(t.Context(), "http://api/v1/chat/completions", Plain, "Authorization", "Bearer mine", "X-Weir-Priority", "low")
		before := fmt.Sprint(req.URL, req.Header)
		Do(NewRig(t, weir.Policy{}, Healthy()), req).Want(t, 200)
		Equal(t, "request", fmt.Sprint(req.URL, req.Header), before)
	})
}

func TestBadRequests(t *testing.T) {
	c := Pair(weir.Policy{}, 2)
	c.MaxBody = 1000
	for _, tt := range []struct {
		name, body string
		header     []string
		status     int
		says       string
	}{
		{"not JSON", `{"model":"chat",`, nil, 400, "invalid_request"},
		{"empty", ``, nil, 400, "invalid_request"},
		{"no model", `{"messages":[]}`, nil, 400, "model"},
		{"two models", `{"model":"a","model":"b"}`, nil, 400, "model"},
		{"a long name", Named(Plain, strings.Repeat("x", 300)), nil, 400, "256"},
		{"an unknown model", Named(Plain, "gpt-9"), nil, 404, "a, b, chat"},
		{"too large", Prompt(1000), nil, 413, "1000 bytes"},
		{"priority", Plain, []string{"X-Weir-Priority", "urgent"}, 400, "high, normal or low"},
		{"deadline", Plain, []string{"X-Weir-Deadline", "30"}, 400, "30s"},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			r := RigFor(t, c, Healthy())
			got := r.Chat(tt.body, tt.header...)
			got.Want(t, tt.status)
			if !strings.HasPrefix(got.Body, `{"error":{`) || !strings.Contains(got.Body, tt.says) || r.Hosts() != "" {
				t.Errorf("sent %q and got %s", r.Hosts(), got.Body)
			}
		})
	}
}

func TestAModelsNameStaysText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got := Do(RigFor(t, weir.Config{}, Healthy()), Request(t.Context(), "http://api"+ChatPath, Named(Plain, `x\r\nSet-Cookie: y`)))
		got.Want(t, 200, "X-Weir-Model", `"x\r\nSet-Cookie: y"`)
	})
}
