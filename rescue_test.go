package weir_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func wholeRoute(p weir.Policy, n int) weir.Config {
	c := pair(p, n)
	c.Routes["chat"] = weir.Route{Models: c.Routes["chat"].Models, Stream: weir.StreamWhole}
	return c
}

func TestWholeStreams(t *testing.T) {
	for name, fault := range map[string]weirtest.Fault{
		"reset": weirtest.ResetAfter(9), "torn": weirtest.TearAfter(9), "ended": weirtest.EndAfter(9),
		"error": weirtest.ErrorAfter(9), "stalled": weirtest.StallAfter(9, second),
	} {
		virtual(t, name, func(t *testing.T) {
			r := rigFor(t, wholeRoute(weir.Policy{}, 2), faulty(fault), healthy())
			got := r.chat(streamed)
			got.want(t, 200, "X-Weir-Model", "b")
			equal(t, "text", got.text(), weirtest.Text(16))
			equal(t, "sent afresh, with no prefill", r.sent[len(r.sent)-1].body, named(streamed, "b"))
			equal(t, "the broken attempts are counted", r.eventsOf(weir.EventCall)[0].Usage.Estimated, true)
		})
	}
	virtual(t, "if all break, the error is a real status", func(t *testing.T) {
		rigFor(t, wholeRoute(weir.Policy{}, 1), faulty(weirtest.EndAfter(9))).chat(streamed).want(t, 502, "X-Weir-Attempts", "4")
	})
	virtual(t, "the deadline does not end an answer under way", func(t *testing.T) {
		r := rigFor(t, wholeRoute(weir.Policy{Deadline: new(5 * second)}, 1), faulty(weirtest.Drip(second)))
		got := r.chat(streamed)
		equal(t, "whole", got.whole(), true)
		equal(t, "took", got.took, 15*second)
	})
	virtual(t, "past the bound it goes on live", func(t *testing.T) {
		piece := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("x", 1<<20) + `"}}]}` + "\n\n"
		r := rigFor(t, wholeRoute(weir.Policy{}, 1), sse(strings.Repeat(piece, 40)))
		got := r.chat(streamed)
		if got.status != 200 || got.err == nil || strings.Count(got.body, "\n\n") != 41 || r.hosts() != "a" {
			t.Errorf("status %d and error %v after attempts %q", got.status, got.err, r.hosts())
		}
	})
}

// timed returns a provider whose calls take these times, in order.
func timed(times ...time.Duration) *weirtest.Provider {
	return weirtest.New(weirtest.Config{Plan: func(c weirtest.Call, p weirtest.Plan) weirtest.Plan {
		p.FirstToken = times[(c.Seq-1)%len(times)]
		p.Duration = p.FirstToken
		return p
	}})
}

func TestHedging(t *testing.T) {
	hedged := weir.Policy{Hedge: weir.Hedge{After: new(2 * second)}}
	for _, body := range []string{plain, streamed} {
		for name, tt := range map[string]struct {
			first, second, took time.Duration
			winner              weir.Role
		}{"the hedge wins": {minute, second, 3 * second, weir.RoleHedge}, "the first wins": {4 * second, minute, 4 * second, weir.RoleFirst}} {
			virtual(t, name, func(t *testing.T) {
				c, p := pair(hedged, 1), timed(tt.first, tt.second)
				c.Models["a"] = weir.Model{Provider: "a", Price: &weir.Price{Input: 1}}
				r := rigFor(t, c, p)
				got := r.chat(body)
				got.want(t, 200, "X-Weir-Attempts", "2")
				equal(t, "text", got.text(), weirtest.Text(16))
				equal(t, "took", got.took, tt.took)
				call, loser := r.eventsOf(weir.EventCall)[0], r.eventsOf(weir.EventAttempt)[0]
				equal(t, "winner", call.Role, tt.winner)
				equal(t, "the loser is billed, as an estimate", loser.Usage.Estimated && loser.Usage.Cost > 0 && call.Usage.Cost > loser.Usage.Cost, true)
				equal(t, "cancelled", p.Stats().Cancelled, 1)
				equal(t, "slots held", r.Snapshot().Models[0].InFlight, 0)
			})
		}
	}
	virtual(t, "a hedge that fails leaves the first to go on", func(t *testing.T) {
		p := timed(5 * second)
		p.SetScript(weirtest.Always(weirtest.Status(503)).During(second, minute))
		equal(t, "took", newRig(t, hedged, p).chat(plain).took, 5*second)
	})
	virtual(t, "only with spare quota", func(t *testing.T) {
		policy := hedged
		policy.Limits.Concurrency = new(1)
		newRig(t, policy, timed(minute, second)).chat(plain).want(t, 200, "X-Weir-Attempts", "1")
	})
	virtual(t, "not once a held stream has content", func(t *testing.T) {
		rigFor(t, wholeRoute(hedged, 1), faulty(weirtest.Drip(second))).chat(streamed).want(t, 200, "X-Weir-Attempts", "1")
	})
	virtual(t, "within the budget", func(t *testing.T) {
		r := newRig(t, hedged, timed(5*second))
		wantAllWhole(t, r.crowd(200, second, plain))
		between(t, "hedges", len(r.hosts())-200, 19, 21)
	})
}

// The figures in docs/behaviour.md come from this test, run with -v.
func TestHedgingCutsTheTail(t *testing.T) {
	var p99 []time.Duration
	for _, after := range []time.Duration{0, second} {
		virtual(t, after.String(), func(t *testing.T) {
			const calls = 4000
			r := newRig(t, weir.Policy{Hedge: weir.Hedge{After: &after}}, weirtest.New(weirtest.Config{FirstToken: 500 * ms, Spread: 0.3, Tail: 0.03, Seed: 1}))
			var times []time.Duration
			for _, got := range r.crowd(calls, 100*ms, streamed) {
				times = append(times, got.took)
			}
			slices.Sort(times)
			p99 = append(p99, times[calls*99/100])
			t.Logf("median %v, p99 %v, %.1f%% more attempts", times[calls/2], times[calls*99/100], 100*float64(len(r.hosts())-calls)/calls)
		})
	}
	between(t, "p99 with hedges", p99[1], 0, p99[0]/4)
}
