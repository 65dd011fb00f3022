package enginetest

import (
	"slices"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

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
	for _, body := range []string{Plain, Streamed} {
		for name, tt := range map[string]struct {
			first, second, took time.Duration
			winner              weir.Role
		}{
			"the hedge wins": {minute, second, 3 * second, weir.RoleHedge},
			"the first wins": {4 * second, minute, 4 * second, weir.RoleFirst},
		} {
			Virtual(t, name, func(t *testing.T) {
				p := timed(tt.first, tt.second)
				c := Pair(hedged, 1)
				c.Models["a"] = weir.Model{Provider: "a", Price: &weir.Price{Input: 1}}
				r := RigFor(t, c, p)
				got := r.Chat(body)
				got.Want(t, 200, "X-Weir-Attempts", "2")
				Equal(t, "text", got.Text(), weirtest.Text(16))
				Equal(t, "took", got.Took, tt.took)
				call := r.EventsOf(weir.EventCall)[0]
				loser := r.EventsOf(weir.EventAttempt)[0]
				Equal(t, "winner", call.Role, tt.winner)
				Equal(t, "the loser's usage is an estimate", loser.Usage.Estimated, true)
				Equal(t, "the loser is billed", loser.Usage.Cost > 0, true)
				Equal(t, "the call costs more than the loser", call.Usage.Cost > loser.Usage.Cost, true)
				Equal(t, "cancelled", p.Stats().Cancelled, 1)
				Equal(t, "slots held", r.Snapshot().Models[0].InFlight, 0)
			})
		}
	}
	Virtual(t, "a hedge that fails leaves the first to go on", func(t *testing.T) {
		p := timed(5 * second)
		p.SetScript(weirtest.Always(weirtest.Status(503)).During(second, minute))
		Equal(t, "took", NewRig(t, hedged, p).Chat(Plain).Took, 5*second)
	})
	Virtual(t, "only with spare quota", func(t *testing.T) {
		policy := hedged
		policy.Limits.Concurrency = new(1)
		NewRig(t, policy, timed(minute, second)).Chat(Plain).Want(t, 200, "X-Weir-Attempts", "1")
	})
	Virtual(t, "not once a held stream has content", func(t *testing.T) {
		RigFor(t, wholeRoute(hedged, 1), Faulty(weirtest.Drip(second))).Chat(Streamed).Want(t, 200, "X-Weir-Attempts", "1")
	})
	Virtual(t, "within the budget", func(t *testing.T) {
		r := NewRig(t, hedged, timed(5*second))
		WantAllWhole(t, r.Crowd(200, second, Plain))
		Between(t, "hedges", len(r.Hosts())-200, 19, 21)
	})
}

// The figures in docs/behaviour.md come from this test, run with -v.
func TestHedgingCutsTheTail(t *testing.T) {
	testenv.Simulation(t)
	var p99 []time.Duration
	for _, after := range []time.Duration{0, second} {
		Virtual(t, after.String(), func(t *testing.T) {
			const calls = 4000
			p := weirtest.New(weirtest.Config{FirstToken: 500 * ms, Spread: 0.3, Tail: 0.03, Seed: 1})
			r := NewRig(t, weir.Policy{Hedge: weir.Hedge{After: &after}}, p)
			var times []time.Duration
			for _, got := range r.Crowd(calls, 100*ms, Streamed) {
				times = append(times, got.Took)
			}
			slices.Sort(times)
			p99 = append(p99, times[calls*99/100])
			t.Logf("median %v, p99 %v, %.1f%% more attempts", times[calls/2], times[calls*99/100], 100*float64(len(r.Hosts())-calls)/calls)
		})
	}
	Between(t, "p99 with hedges", p99[1], 0, p99[0]/4)
}
