package enginetest

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestDefaultBreaker(t *testing.T) {
	down := weirtest.Always(weirtest.Status(503))
	Virtual(t, "a flaky provider stays in service", func(t *testing.T) {
		flaky := weirtest.New(weirtest.Config{Script: down.Share(0.2, 1), FirstToken: 20 * second})
		r := NewRig(t, weir.Policy{Retry: weir.Retry{MaxRetries: new(12)}}, flaky)
		WantAllWhole(t, r.Crowd(1000, 10*ms, Plain))
		Equal(t, "changes", len(r.EventsOf(weir.EventBreaker)), 0)
	})
	Virtual(t, "an outage costs few calls", func(t *testing.T) {
		a := weirtest.New(weirtest.Config{Script: down.During(0, 20*second)})
		r := NewRig(t, weir.Policy{}, a, Healthy())
		replies := r.Crowd(400, 100*ms, Plain)
		WantAllWhole(t, replies)
		Between(t, "wasted", a.Stats().Faulted, 10, 15)
		replies[100].Want(t, 200, "X-Weir-Model", "b", "X-Weir-Attempts", "1", "X-Weir-Reason", "circuit_open")
		replies[399].Want(t, 200, "X-Weir-Model", "a")
	})
	Virtual(t, "a blip is ridden out, even with slow answers", func(t *testing.T) {
		a := weirtest.New(weirtest.Config{Script: down.During(0, 2500*ms), FirstToken: 20 * second})
		r := NewRig(t, weir.Policy{Retry: weir.Retry{Jitter: weir.JitterNone}}, a)
		WantAllWhole(t, r.Crowd(400, 25*ms, Plain))
	})
	Virtual(t, "a dead provider fails fast", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, weirtest.New(weirtest.Config{Script: down}))
		replies := r.Crowd(1000, 25*ms, Plain)
		Between(t, "attempts", len(r.Sent()), 10, 18)
		for _, got := range replies[140:] {
			got.Want(t, 503)
			Equal(t, "took", got.Took, 0)
		}
		got := r.Chat(Plain)
		got.Want(t, 503, "X-Weir-Reason", "circuit_open")
		Equal(t, "a time to return", got.Header.Get("Retry-After") != "", true)
	})
}

func TestAProbeNeverSticks(t *testing.T) {
	for name, tt := range map[string]struct {
		fault weirtest.Fault
		probe func(*testing.T, *Rig)
	}{
		"cancelled": {weirtest.BlackHole(), func(t *testing.T, r *Rig) {
			ctx, cancel := context.WithTimeout(t.Context(), second)
			defer cancel()
			Do(r, Request(ctx, ChatPath, Plain))
		}},
		"a 400": {weirtest.Status(400), func(_ *testing.T, r *Rig) { r.Chat(Plain) }},
		"never read": {weirtest.Fault{}, func(t *testing.T, r *Rig) {
			if _, err := r.RoundTrip(Request(t.Context(), ChatPath, Streamed)); err != nil {
				t.Error(err)
			}
		}},
	} {
		Virtual(t, name, func(t *testing.T) {
			a := Faulty(weirtest.Status(503))
			r := NewRig(t, weir.Policy{Breaker: weir.Breaker{ConsecutiveFailures: new(1)}}, a, Healthy())
			r.Chat(Plain)
			time.Sleep(30 * second)
			a.SetScript(weirtest.Always(tt.fault).First(1))
			tt.probe(t, r)
			r.Chat(Plain).Want(t, 200, "X-Weir-Model", "a")
			Equal(t, "sent", r.Hosts(), "aabaa")
			Equal(t, "state", r.Snapshot().Models[0].Breaker, weir.BreakerClosed)
		})
	}
}

func TestCutStreamsCountAgainstTheBreaker(t *testing.T) {
	for name, tt := range map[string]struct {
		breaker weir.Breaker
		cuts    int
	}{
		"default":  {weir.Breaker{}, 10},
		"textbook": {weir.Breaker{FailureRate: new(0.5), Window: new(4)}, 4},
	} {
		Virtual(t, name, func(t *testing.T) {
			cutting := weirtest.New(weirtest.Config{Script: weirtest.Always(weirtest.EndAfter(3)), TokensPerSecond: 100})
			r := NewRig(t, weir.Policy{Breaker: tt.breaker}, cutting, Healthy())
			for range tt.cuts + 1 {
				r.Chat(Streamed)
			}
			Equal(t, "sent", r.Hosts(), strings.Repeat("a", tt.cuts)+"b")
		})
	}
}
