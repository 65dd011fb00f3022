package enginetest

import (
	"context"
	"io"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestQueue(t *testing.T) {
	slow := weirtest.Config{FirstToken: 30 * second}
	Virtual(t, "too late is refused at once", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Limits: weir.Limits{RPM: new(6)}, Queue: weir.Queue{MaxWait: new(35 * second)}}, Healthy())
		replies := r.Crowd(5, ms, Plain)
		WantAllWhole(t, replies[:4])
		replies[4].Want(t, 429, "X-Weir-Reason", "rate_limited", "Retry-After", "41")
		Equal(t, "took", replies[4].Took, 0)
	})
	Virtual(t, "full", func(t *testing.T) {
		policy := weir.Policy{Limits: weir.Limits{Concurrency: new(1)}, Queue: weir.Queue{MaxRequests: new(2)}}
		r := NewRig(t, policy, weirtest.New(slow))
		replies := r.Crowd(4, ms, Plain)
		WantAllWhole(t, replies[:3])
		replies[3].Want(t, 429, "X-Weir-Reason", "queue_full", "Retry-After", "1")
	})
	Virtual(t, "a long wait spills to the next model", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Limits: weir.Limits{Concurrency: new(1)}}, weirtest.New(slow), weirtest.New(slow))
		replies := r.Crowd(4, ms, Plain)
		WantAllWhole(t, replies)
		replies[1].Want(t, 200, "X-Weir-Model", "b", "X-Weir-Waited-Ms", "3000", "X-Weir-Reason", "throttled")
		Between(t, "with both in use, took", time.Since(r.Began), 63*second, 66*second)
	})
	Virtual(t, "priority", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Limits: weir.Limits{RPM: new(60)}}, Healthy())
		go r.Crowd(30, 0, Plain)
		time.Sleep(2 * second)
		Between(t, "by header", r.Chat(Plain, "X-Weir-Priority", "high").Took, 0, 1100*ms)
		Between(t, "by context", Do(r, Request(weir.WithPriority(t.Context(), weir.High), ChatPath, Plain)).Took, 0, 1100*ms)
		Between(t, "low", r.Chat(Plain, "X-Weir-Priority", "low").Took, 15*second, 30*second)
		time.Sleep(minute)
	})
}

func TestASlotIsHeldUntilTheBodyEnds(t *testing.T) {
	one := weir.Policy{
		Limits: weir.Limits{Concurrency: new(1)},
		Queue:  weir.Queue{MaxWait: new(5 * second)},
		Retry:  weir.Retry{BaseDelay: new(minute), Jitter: weir.JitterNone},
	}
	Virtual(t, "open", func(t *testing.T) {
		r := NewRig(t, one, weirtest.New(weirtest.Config{TokensPerSecond: 10}))
		open, _ := r.RoundTrip(Request(t.Context(), ChatPath, Streamed))
		r.Chat(Plain).Want(t, 429, "X-Weir-Reason", "rate_limited")

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(second, cancel)
		Equal(t, "leaving the queue", Do(r, Request(ctx, ChatPath, Plain)).Err, context.Canceled)
		_, _ = io.Copy(io.Discard, open.Body)
		r.Chat(Plain).Want(t, 200, "X-Weir-Waited-Ms", "0")
	})
	for name, fault := range map[string]weirtest.Fault{
		"in backoff": weirtest.Status(503), "before headers": weirtest.BlackHole(), "mid-stream": weirtest.StallAfter(3, 0),
	} {
		Virtual(t, "leaving "+name, func(t *testing.T) {
			a := FaultyAtFirst(1, fault)
			r := NewRig(t, one, a)
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(second, cancel)
			Equal(t, "error", Do(r, Request(ctx, ChatPath, Streamed)).Err, context.Canceled)
			r.Chat(Plain).Want(t, 200, "X-Weir-Waited-Ms", "0")
			time.Sleep(time.Hour)
			Equal(t, "sent", r.Hosts(), "aa")
			Equal(t, "in flight upstream", a.Stats().InFlight, 0)
		})
	}
}

func TestFairness(t *testing.T) {
	Virtual(t, "a bulk caller does not starve the others", func(t *testing.T) {
		c := Pair(weir.Policy{Limits: weir.Limits{RPM: new(600)}}, 1)
		r := RigFor(t, c, Healthy())
		for range 500 {
			go r.Chat(Plain, "Authorization", "Bearer bulk")
		}
		time.Sleep(5 * second)
		Between(t, "another caller's wait", r.Chat(Plain, "Authorization", "Bearer other").Took, 0, 250*ms)
		urgent := Request(weir.WithPriority(context.Background(), weir.High), ChatPath, Plain, "Authorization", "Bearer bulk")
		Between(t, "an urgent wait", Do(r, urgent).Took, 0, 150*ms)
		time.Sleep(minute)
	})
}
