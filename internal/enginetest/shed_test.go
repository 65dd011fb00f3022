package enginetest

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// In these tests the quota is 5 calls a second, an answer takes 4 s, and hurried callers wait 20 s.
const (
	answerTime = 4 * second
	patience   = 20 * second
)

func rationed() *weirtest.Provider {
	return weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 300, Burst: 5}, FirstToken: answerTime})
}

// A habit is a way of making one call.
type habit func(*Rig) Reply

func patiently(r *Rig) Reply { return r.Chat(Plain) }

func withDeadline(r *Rig) Reply {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	return Do(r, Request(ctx, ChatPath, Plain))
}

func announcing(r *Rig) Reply { return r.Chat(Plain, "X-Stainless-Timeout", "20") }

func hangingUp(r *Rig) Reply {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	defer time.AfterFunc(patience, cancel).Stop()
	return Do(r, Request(ctx, ChatPath, Plain))
}

func under(key string) habit {
	return func(r *Rig) Reply { return r.Chat(Plain, "Authorization", "Bearer "+key) }
}

// offer makes so many calls a second for five minutes, and returns the replies in order.
func offer(r *Rig, perSecond float64, call habit) []Reply {
	gap := time.Duration(float64(second) / perSecond)
	return every(gap, int(300*perSecond), func(int) Reply { return call(r) })
}

func withStatus(replies []Reply, status int) []Reply {
	return slices.DeleteFunc(slices.Clone(replies), func(r Reply) bool { return r.Status != status })
}

func medianTook(replies []Reply) time.Duration {
	slices.SortFunc(replies, func(a, b Reply) int { return int(a.Took - b.Took) })
	return replies[len(replies)/2].Took
}

func TestAStandingQueueServesThoseWhoCanUseIt(t *testing.T) {
	for name, call := range map[string]habit{"a deadline": withDeadline, "an SDK's timeout": announcing, "hang-ups": hangingUp} {
		Virtual(t, name, func(t *testing.T) {
			p := rationed()
			replies := offer(NewRig(t, weir.Policy{}, p), 8, call)
			answered := withStatus(replies, 200)
			Between(t, "answered, of a quota of 1,500", len(answered), 1450, 1600)
			Between(t, "billed in vain", p.Stats().Cancelled, 0, 25)
			Between(t, "median time", medianTook(answered), answerTime, answerTime+second)

			// Hang-ups take a while to be sure of. From then on, nobody is left to wait in vain.
			settled := replies[len(replies)/2:]
			refused := withStatus(settled, 429)
			Equal(t, "answered or refused", len(withStatus(settled, 200))+len(refused), len(settled))
			Between(t, "median time to a refusal", medianTook(refused), 0, patience*6/10)
			for _, reply := range refused {
				Equal(t, "lacks Retry-After", reply.Header.Get("Retry-After") == "", false)
			}
		})
	}
}

func TestAQueueThatDrainsInTimeIsFirstComeFirstServed(t *testing.T) {
	Virtual(t, "with a deadline", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Limits: weir.Limits{RPM: new(300), Burst: new(1)}}, rationed())
		var wg sync.WaitGroup
		replies := make([]Reply, 50)
		for i := range replies {
			wg.Go(func() { replies[i] = withDeadline(r) })
			time.Sleep(ms)
		}
		wg.Wait()
		WantAllWhole(t, replies)
		Equal(t, "in order", slices.IsSortedFunc(replies, func(a, b Reply) int { return int(a.Took - b.Took) }), true)
	})
}

func TestPatientCallersAreAllAnswered(t *testing.T) {
	testenv.Simulation(t)
	for _, tt := range []struct {
		name             string
		hurried, patient habit
		perSecond        float64
	}{
		{"beside their own calls with a deadline", withDeadline, patiently, 4},
		{"beside their own calls that hang up", hangingUp, patiently, 1},
		{"beside another caller who hangs up", hangingUp, under("another"), 2},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			r := NewRig(t, weir.Policy{}, rationed())
			var wg sync.WaitGroup
			wg.Go(func() { offer(r, 6, tt.hurried) })
			WantAllWhole(t, offer(r, tt.perSecond, tt.patient))
			wg.Wait()
		})
	}
}

func TestACallThatNeedNotQueueIsAlwaysSent(t *testing.T) {
	Virtual(t, "however soon its peers hang up", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, weirtest.New(weirtest.Config{FirstToken: patience + second}))
		offer(r, 0.2, hangingUp)
		patiently(r).Want(t, 200, "X-Weir-Waited-Ms", "0")
		Equal(t, "sent", len(r.Sent()), 61)
	})
}

func TestWaitingOutA429CountsTowardsMaxWait(t *testing.T) {
	Virtual(t, "with no hint", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Queue: weir.Queue{MaxWait: new(3 * second)}}, Faulty(weirtest.Status(429)))
		reply := r.Chat(Plain)
		reply.Want(t, 429)
		Between(t, "took", reply.Took, 500*ms, 3*second)
	})
}

func TestHangUpsTellOnlyOfCallsOfTheirOwnKind(t *testing.T) {
	for name, header := range map[string][]string{
		"another priority": {"X-Weir-Priority", "low"},
		"another deadline": {"X-Weir-Deadline", "1m"},
		"another key":      {"Authorization", "Bearer another"},
	} {
		Virtual(t, name, func(t *testing.T) {
			r := NewRig(t, weir.Policy{Limits: weir.Limits{Concurrency: new(1)}}, timed(15*second, ms))
			var holder sync.WaitGroup
			defer holder.Wait()
			holder.Go(func() { patiently(r) })
			time.Sleep(ms)
			every(second/10, 40, func(int) Reply {
				ctx, hangUp := context.WithCancel(t.Context())
				defer time.AfterFunc(2*second, hangUp).Stop()
				return Do(r, Request(ctx, ChatPath, Plain))
			})
			r.Chat(Plain).Want(t, 429) // It is taken to be as hurried as those.
			r.Chat(Plain, header...).Want(t, 200)
		})
	}
}
