package enginetest

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestVerdicts(t *testing.T) {
	for _, tt := range []struct {
		name   string
		fault  weirtest.Fault
		alone  string // the hosts tried with no fallback
		status int    // and what the caller then gets
		paired string // the hosts tried with one
		reason string
	}{
		{"503", weirtest.Status(503), "aaaa", 503, "aab", "transient"},
		{"reset", weirtest.Drop(), "aaaa", 502, "aab", "transient"},
		{"half a reply", weirtest.TearAfter(3), "aaaa", 502, "aab", "transient"},
		{"redirect", weirtest.Status(307).WithHeader("Location", "http://b/"), "aaaa", 502, "aab", "transient"},
		{"500", weirtest.Status(500), "aaa", 500, "aab", "server_fault"},
		{"silence", weirtest.BlackHole(), "aaaa", 504, "ab", "stalled"},
		{"a long 429", weirtest.Status(429).WithHeader("Retry-After", "5"), "aaaaaaaaaaa", 429, "ab", "throttled"},
		{"no credit", weirtest.NoCredit(), "a", 429, "ab", "exhausted"},
		{"the configured key", weirtest.Status(401), "a", 502, "ab", "exhausted"},
		{"context length", weirtest.Status(400).WithError("context_length_exceeded", "Too long."), "a", 400, "ab", "too_large"},
		{"400", weirtest.Status(400), "a", 400, "a", "caller_fault"},
		{"409", weirtest.Status(409), "a", 409, "a", "caller_fault"},
		{"501", weirtest.Status(501), "a", 501, "a", "caller_fault"},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			p := weir.Policy{Timeouts: weir.Timeouts{Attempt: new(10 * second)}}
			r := NewRig(t, p, Faulty(tt.fault))
			r.Chat(Plain).Want(t, tt.status, "X-Should-Retry", "false", "X-Weir-Model", "a", "Location", "")
			Equal(t, "alone", r.Hosts(), tt.alone)

			r = NewRig(t, p, Faulty(tt.fault), Healthy())
			got := r.Chat(Plain)
			Equal(t, "paired", r.Hosts(), tt.paired)
			Equal(t, "reason", got.Header.Get("X-Weir-Reason"), tt.reason)
			Equal(t, "answered", got.Whole(), strings.HasSuffix(tt.paired, "b"))
			if tt.paired == "aab" {
				Between(t, "time to fall back", got.Took, 0, 100*ms)
				got.Want(t, 200, "X-Weir-Attempts", "3", "X-Weir-Model", "b")
			}
		})
	}
}

func TestTheProvidersOwnErrorSurvives(t *testing.T) {
	Virtual(t, "no credit", func(t *testing.T) {
		const body = `{"error":{"code":"insufficient_quota","message":"Top up."}}`
		r := NewRig(t, weir.Policy{}, Until(minute, Canned(429, body)))
		for range 3 { // the later ones find it parked
			got := r.Chat(Plain)
			got.Want(t, 429, "X-Weir-Reason", "exhausted", "Retry-After", "5")
			Equal(t, "body", got.Body, body)
		}
		Equal(t, "sent", r.Hosts(), "a")
		Equal(t, "event", r.EventsOf(weir.EventBreaker)[0].Breaker, weir.BreakerParked)
		time.Sleep(minute)
		WantAllWhole(t, r.Crowd(3, ms, Plain))
	})
}

func TestA403MayBeAboutOnePrompt(t *testing.T) {
	const (
		page        = "<!DOCTYPE html><title>Blocked</title>"
		unexplained = `{"error":{"message":"No."}}`
	)
	suspect := With(Plain, `"user":"suspect"`)
	guarded := func(refusal string) RoundTripFunc {
		behind := Healthy()
		return func(r *http.Request) (*http.Response, error) {
			if r.ContentLength > int64(len(Plain)) {
				return Canned(403, refusal)(r)
			}
			return behind.RoundTrip(r)
		}
	}
	for _, refusal := range []string{page, unexplained} {
		Virtual(t, "while others are answered it parks nothing", func(t *testing.T) {
			r := NewRig(t, weir.Policy{}, guarded(refusal))
			for range 10 {
				r.Chat(Plain).Want(t, 200)
				got := r.Chat(suspect)
				got.Want(t, 403, "X-Weir-Attempts", "1", "X-Weir-Reason", "caller_fault")
				Equal(t, "body", got.Body, refusal)
			}
			Equal(t, "breaker events", len(r.EventsOf(weir.EventBreaker)), 0)
		})
		Virtual(t, "the next model is asked, and the fifth in a row parks", func(t *testing.T) {
			r := NewRig(t, weir.Policy{}, guarded(refusal), Healthy())
			r.Chat(Plain).Want(t, 200)
			for range 7 {
				r.Chat(suspect).Want(t, 200, "X-Weir-Model", "b")
			}
			Equal(t, "hosts", r.Hosts(), "a"+strings.Repeat("ab", 5)+"bb")
		})
	}
	Virtual(t, "before any answer, only a web page is in doubt", func(t *testing.T) {
		NewRig(t, weir.Policy{}, guarded(page)).Chat(suspect).Want(t, 403)
		NewRig(t, weir.Policy{}, guarded(unexplained)).Chat(suspect).Want(t, 502, "X-Weir-Reason", "provider_credentials")
	})
	Virtual(t, "a known reason leaves no doubt", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, guarded(`{"error":{"code":"unsupported_country_region_territory"}}`))
		r.Chat(Plain).Want(t, 200)
		r.Chat(suspect).Want(t, 502, "X-Weir-Reason", "provider_credentials")
	})
}
