package enginetest

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestBackoff(t *testing.T) {
	Virtual(t, "doubles", func(t *testing.T) {
		policy := weir.Policy{Retry: weir.Retry{Jitter: weir.JitterNone, MaxRetries: new(4), MaxDelay: new(3 * second)}}
		r := NewRig(t, policy, Faulty(weirtest.Status(503)))
		r.Chat(Plain).Want(t, 503, "X-Weir-Attempts", "5", "X-Weir-Waited-Ms", "6500")
		for i, want := range []time.Duration{500 * ms, second, 2 * second, 3 * second} {
			e := r.EventsOf(weir.EventRetry)[i]
			Equal(t, "wait", e.Wait, want)
			Equal(t, "gap", r.Sent()[i+1].At-r.Sent()[i].At, want)
			Equal(t, "cause", strings.HasPrefix(e.Cause, "status 503"), true)
		}
	})
	Virtual(t, "zero retries", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}}, Faulty(weirtest.Status(503)), Faulty(weirtest.Status(502)))
		r.Chat(Plain).Want(t, 502)
		Equal(t, "sent", r.Hosts(), "ab")
	})
	Virtual(t, "no wait outlasts the deadline", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Retry: weir.Retry{Jitter: weir.JitterNone}}, Faulty(weirtest.Status(503)))
		got := r.Chat(Plain, "X-Weir-Deadline", "1200ms")
		got.Want(t, 503)
		Equal(t, "took", got.Took, 500*ms)
	})
	Virtual(t, "budget", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Breaker: weir.Breaker{Disabled: new(true)}}, Faulty(weirtest.Status(503)))
		r.Crowd(2000, 10*ms, Plain)
		Between(t, "attempts", len(r.Sent()), 2800, 3200)
	})
	Virtual(t, "an operator's rule", func(t *testing.T) {
		rules := []weir.Rule{{Status: 400, Text: "warming up", Verdict: weir.Transient}}
		r := NewRig(t, weir.Policy{Rules: rules}, Until(ms, Canned(400, `{"error":"Warming up."}`)))
		r.Chat(Plain).Want(t, 200)
	})
}

func TestWaitHints(t *testing.T) {
	const limited = `{"error":{"code":"rate_limit_exceeded"}}`
	failed := "event: response.created\ndata: {\"type\":\"response.created\"}\n\nevent: response.failed\n" +
		`data: {"type":"response.failed",` +
		`"response":{"error":{"code":"rate_limit_exceeded","message":"Try again in 2 seconds."}}}` + "\n\n"
	const retryInfo = `{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"2s"}`
	for name, refusal := range map[string]RoundTripFunc{
		"seconds":      Canned(429, limited, "Retry-After", "2"),
		"date":         Canned(429, limited, "Retry-After", "Sat, 01 Jan 2000 00:00:02 GMT"),
		"milliseconds": Canned(429, limited, "Retry-After-Ms", "2000"),
		"azure":        Canned(429, limited, "X-Rate-Limit-Reset-Tokens", "2"),
		"body":         Canned(429, `[{"error":{"code":429,"details":[`+retryInfo+`]}}]`),
		"on a 503":     Canned(503, limited, "Retry-After", "2"),
		"in a stream":  SSE(failed),
	} {
		Virtual(t, name, func(t *testing.T) {
			r := NewRig(t, weir.Policy{}, Until(2*second, refusal))
			call := func() {
				Do(r, Request(t.Context(), "/v1/responses", `{"model":"chat","stream":true,"input":"Hi"}`)).Want(t, 200)
			}
			time.AfterFunc(second, call)
			call()
			time.Sleep(minute)
			Equal(t, "sent", r.Hosts(), "aaa")
			Between(t, "the first after the pause", r.Sent()[1].At, 2*second, 2200*ms)
		})
	}
	Virtual(t, "garbage", func(t *testing.T) {
		steady := weir.Policy{Retry: weir.Retry{Jitter: weir.JitterNone}}
		r := NewRig(t, steady, Until(2*second, Canned(429, limited, "Retry-After", "soon")))
		r.Chat(Plain).Want(t, 200)
		Equal(t, "the first retry, by the backoff", r.Sent()[1].At, 500*ms)
		r = NewRig(t, steady, Until(2*second, Canned(503, limited, "Retry-After", "soon")))
		Equal(t, "took", r.Chat(Plain).Took, 3500*ms)
	})
	Virtual(t, "a group is paused together", func(t *testing.T) {
		shared := Until(3*second, Canned(429, limited, "Retry-After", "3"))
		r := NewRig(t, weir.Policy{Limits: weir.Limits{Group: "org"}}, shared, shared)
		r.Chat(Plain).Want(t, 200, "X-Weir-Attempts", "2")
	})
	Virtual(t, "the caller is told the earliest", func(t *testing.T) {
		p := weir.Policy{Deadline: new(10 * second), Retry: weir.Retry{Jitter: weir.JitterNone}}
		r := NewRig(t, p, Canned(429, limited, "Retry-After", "30"), Canned(429, limited, "Retry-After-Ms", "45000"))
		got := r.Chat(Plain)
		got.Want(t, 429, "Retry-After", "30", "Retry-After-Ms", "", "X-Weir-Reason", "throttled")
		Equal(t, "took", got.Took, 0)
		time.Sleep(5 * second)
		r.Chat(Plain).Want(t, 429, "Retry-After", "25", "X-Weir-Reason", "rate_limited", "X-Should-Retry", "")
		Equal(t, "sent", r.Hosts(), "ab")
	})
	Virtual(t, "back to the first when the fallback fails", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, Until(second, Canned(429, limited, "Retry-After", "20")), Faulty(weirtest.Status(503)))
		r.Chat(Plain).Want(t, 200, "X-Weir-Model", "a", "X-Weir-Reason", "")
		Equal(t, "sent", r.Hosts(), "abbbba")
	})
}

func TestTheSDKKeepsTheRetriesThatWeirDoesNotMake(t *testing.T) {
	for _, tt := range []struct {
		name, path string
		provider   http.RoundTripper
		header     []string
		status     int
		advice     string
	}{
		{"not a model call", "http://a/v1/moderations", Canned(429, "{}"), nil, 429, ""},
		{"unless the provider says so", "http://a/v1/moderations", Canned(429, "{}", "X-Should-Retry", "false"), nil, 429, "false"},
		{"its own timeout", ChatPath, Faulty(weirtest.BlackHole()), []string{"X-Stainless-Read-Timeout", "20"}, 504, ""},
		{"but not Weir's deadline", ChatPath, Faulty(weirtest.BlackHole()), []string{"X-Weir-Deadline", "20s"}, 504, "false"},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			got := Do(NewRig(t, weir.Policy{}, tt.provider), Request(t.Context(), tt.path, Plain, tt.header...))
			got.Want(t, tt.status, "X-Weir-Attempts", "1", "X-Should-Retry", tt.advice)
		})
	}
}
