package weir_test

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
	virtual(t, "a flaky provider stays in service", func(t *testing.T) {
		r := newRig(t, weir.Policy{Retry: weir.Retry{MaxRetries: new(12)}}, weirtest.New(weirtest.Config{Script: down.Share(0.2, 1), FirstToken: 20 * second}))
		wantAllWhole(t, r.crowd(1000, 10*ms, plain))
		equal(t, "changes", len(r.eventsOf(weir.EventBreaker)), 0)
	})
	virtual(t, "an outage costs few calls", func(t *testing.T) {
		a := weirtest.New(weirtest.Config{Script: down.During(0, 20*second)})
		r := newRig(t, weir.Policy{}, a, healthy())
		replies := r.crowd(400, 100*ms, plain)
		wantAllWhole(t, replies)
		between(t, "wasted", a.Stats().Faulted, 10, 15)
		replies[100].want(t, 200, "X-Weir-Model", "b", "X-Weir-Attempts", "1", "X-Weir-Reason", "circuit_open")
		replies[399].want(t, 200, "X-Weir-Model", "a")
	})
	virtual(t, "a blip is ridden out, even with slow answers", func(t *testing.T) {
		a := weirtest.New(weirtest.Config{Script: down.During(0, 2500*ms), FirstToken: 20 * second})
		r := newRig(t, weir.Policy{Retry: weir.Retry{Jitter: weir.JitterNone}}, a)
		wantAllWhole(t, r.crowd(400, 25*ms, plain))
	})
	virtual(t, "a dead provider fails fast", func(t *testing.T) {
		r := newRig(t, weir.Policy{}, weirtest.New(weirtest.Config{Script: down}))
		replies := r.crowd(1000, 25*ms, plain)
		between(t, "attempts", len(r.sent), 10, 18)
		for _, got := range replies[140:] {
			got.want(t, 503)
			equal(t, "took", got.took, 0)
		}
		got := r.chat(plain)
		got.want(t, 503, "X-Weir-Reason", "circuit_open")
		equal(t, "a time to return", got.header.Get("Retry-After") != "", true)
	})
}

func TestAProbeNeverSticks(t *testing.T) {
	for name, tt := range map[string]struct {
		fault weirtest.Fault
		probe func(*testing.T, *rig)
	}{
		"cancelled": {weirtest.BlackHole(), func(t *testing.T, r *rig) {
			ctx, cancel := context.WithTimeout(t.Context(), second)
			defer cancel()
			do(r, request(ctx, chatPath, plain))
		}},
		"a 400": {weirtest.Status(400), func(_ *testing.T, r *rig) { r.chat(plain) }},
		"never read": {weirtest.Fault{}, func(t *testing.T, r *rig) {
			if _, err := r.RoundTrip(request(t.Context(), chatPath, streamed)); err != nil {
				t.Error(err)
			}
		}},
	} {
		virtual(t, name, func(t *testing.T) {
			a := faulty(weirtest.Status(503))
			r := newRig(t, weir.Policy{Breaker: weir.Breaker{ConsecutiveFailures: new(1)}}, a, healthy())
			r.chat(plain)
			time.Sleep(30 * second)
			a.SetScript(weirtest.Always(tt.fault).First(1))
			tt.probe(t, r)
			r.chat(plain).want(t, 200, "X-Weir-Model", "a")
			equal(t, "sent", r.hosts(), "aabaa")
			equal(t, "state", r.Snapshot().Models[0].Breaker, weir.BreakerClosed)
		})
	}
}

func TestCutStreamsCountAgainstTheBreaker(t *testing.T) {
	for name, tt := range map[string]struct {
		breaker weir.Breaker
		cuts    int
	}{"default": {weir.Breaker{}, 10}, "textbook": {weir.Breaker{FailureRate: new(0.5), Window: new(4)}, 4}} {
		virtual(t, name, func(t *testing.T) {
			r := newRig(t, weir.Policy{Breaker: tt.breaker}, weirtest.New(weirtest.Config{Script: weirtest.Always(weirtest.EndAfter(3)), TokensPerSecond: 100}), healthy())
			for range tt.cuts + 1 {
				r.chat(streamed)
			}
			equal(t, "sent", r.hosts(), strings.Repeat("a", tt.cuts)+"b")
		})
	}
}
