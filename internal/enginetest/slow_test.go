package enginetest

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

// hangingRig returns a rig whose model "a" has been healthy, and from now on meets calls with a fault.
func hangingRig(t *testing.T, c weir.Config, body string, f weirtest.Fault) (*Rig, *weirtest.Provider) {
	primary := Healthy()
	r := RigFor(t, c, primary, Healthy())
	r.Crowd(20, second/10, body)
	primary.SetScript(weirtest.Always(f))
	return r, primary
}

// shareOf returns the share of the replies that came from a model.
func shareOf(model string, replies []Reply) float64 {
	n := 0
	for _, r := range replies {
		if r.Model() == model {
			n++
		}
	}
	return float64(n) / float64(len(replies))
}

func TestAHungModelIsLeftAndTakenBack(t *testing.T) {
	for name, tt := range map[string]struct {
		body  string
		fault weirtest.Fault
	}{
		"no reply":         {Plain, weirtest.BlackHole()},
		"only keep-alives": {Streamed, weirtest.StallAfter(0, second/2)},
	} {
		Virtual(t, name, func(t *testing.T) {
			c := Pair(weir.Policy{}, 2)
			c.Models["a"] = weir.Model{Provider: "a", Price: &weir.Price{Input: 1}}
			r, primary := hangingRig(t, c, tt.body, tt.fault)
			replies := r.Crowd(300, second/10, tt.body)
			WantAllWhole(t, replies)
			replies[0].Want(t, 200, "X-Weir-Model", "b", "X-Weir-Reason", "slow", "X-Weir-Attempts", "2")
			replies[40].Want(t, 200, "X-Weir-Model", "b", "X-Weir-Reason", "slow", "X-Weir-Attempts", "1")
			Between(t, "the first caller's wait", replies[0].Took, 2*second, 3*second)
			Between(t, "calls to the hung model", primary.Stats().Calls-20, 24, 28)
			Equal(t, "slow in the snapshot", r.Snapshot().Models[0].Slow, true)
			Equal(t, "reason of a fallback", r.EventsOf(weir.EventFallback)[0].Reason, "slow")
			for _, e := range r.EventsOf(weir.EventAttempt) {
				if e.Verdict == weir.Abandoned {
					Equal(t, "the loser's number", e.Attempt, 1)
					Equal(t, "the loser is billed", e.Usage.Cost > 0, true)
				}
			}

			primary.SetScript(nil)
			Equal(t, "share once mended", shareOf("a", r.Crowd(400, second/10, tt.body)[60:]), 1)
			Equal(t, "slow events", len(r.EventsOf(weir.EventSlow)), 1)
			Equal(t, "recovered events", len(r.EventsOf(weir.EventRecovered)), 1)
			Equal(t, "slots held", r.Snapshot().Models[0].InFlight, 0)
		})
	}
}

func TestSlowModels(t *testing.T) {
	Virtual(t, "hung from the start, with callers who hang up", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, Faulty(weirtest.BlackHole()), Healthy())
		replies := make([]Reply, 100)
		var wg sync.WaitGroup
		for i := range replies {
			wg.Go(func() {
				ctx, hangUp := context.WithCancel(t.Context())
				defer time.AfterFunc(3*second, hangUp).Stop()
				replies[i] = Do(r, Request(ctx, ChatPath, Plain))
			})
			time.Sleep(second / 5)
		}
		wg.Wait()
		WantAllWhole(t, replies[35:])
	})
	Virtual(t, "one with room for 70% keeps about that", func(t *testing.T) {
		slots := make(chan struct{}, 7)
		worker := weirtest.New(weirtest.Config{FirstToken: second})
		saturated := RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			select {
			case slots <- struct{}{}:
				defer func() { <-slots }()
				return worker.RoundTrip(req)
			case <-req.Context().Done():
				return nil, req.Context().Err()
			}
		})
		replies := NewRig(t, weir.Policy{}, saturated, Healthy()).Crowd(2000, second/10, Plain)
		WantAllWhole(t, replies)
		Between(t, "share", shareOf("a", replies[1000:]), 0.6, 0.75)
	})
	Virtual(t, "a stream that begins at once and then crawls", func(t *testing.T) {
		r, _ := hangingRig(t, Pair(weir.Policy{}, 2), Streamed, weirtest.Drip(second))
		replies := r.Crowd(120, second, Streamed)
		WantAllWhole(t, replies)
		Between(t, "share", shareOf("a", replies[60:]), 0, 0.25)
	})
	Virtual(t, "a slow reader is not a slow model", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, timed(second/10), Healthy())
		r.Crowd(20, second, Streamed)
		for range 10 {
			resp, _ := r.RoundTrip(Request(t.Context(), ChatPath, Streamed))
			time.Sleep(minute)
			_, _ = io.Copy(io.Discard, resp.Body)
			resp.Body.Close()
		}
		Equal(t, "slow events", len(r.EventsOf(weir.EventSlow)), 0)
	})
	for name, backup := range map[string]weirtest.Fault{"refuses": weirtest.Status(400), "fails": weirtest.Status(503)} {
		Virtual(t, "the first attempt goes on if the other model "+name, func(t *testing.T) {
			primary := weirtest.New(weirtest.Config{Plan: func(c weirtest.Call, p weirtest.Plan) weirtest.Plan {
				if c.Seq > 20 {
					p.FirstToken = 20 * second
					p.Duration = p.FirstToken
				}
				return p
			}})
			r := NewRig(t, weir.Policy{}, primary, Faulty(backup))
			r.Crowd(20, second/10, Plain)
			for _, got := range r.Crowd(5, second/10, Plain) {
				got.Want(t, 200, "X-Weir-Model", "a", "X-Weir-Reason", "")
			}
			Between(t, "second attempts", strings.Count(r.Hosts(), "b"), 3, 10)
		})
	}
	for name, c := range map[string]weir.Config{
		"disabled":       Pair(weir.Policy{Slow: weir.Slow{Disabled: new(true)}}, 2),
		"no other model": Pair(weir.Policy{}, 1),
	} {
		Virtual(t, name, func(t *testing.T) {
			r, _ := hangingRig(t, c, Streamed, weirtest.Drip(5*second))
			replies := r.Crowd(200, second, Streamed)
			WantAllWhole(t, replies)
			Equal(t, "hosts", r.Hosts(), strings.Repeat("a", 220))
		})
	}
	Virtual(t, "a hedge has a number of its own", func(t *testing.T) {
		r := NewRig(t, weir.Policy{Hedge: weir.Hedge{After: new(second)}}, timed(minute, second))
		r.Chat(Plain)
		attempts := r.EventsOf(weir.EventAttempt)
		Equal(t, "numbers", [2]int{attempts[0].Attempt, attempts[1].Attempt}, [2]int{1, 2})
	})
}

func TestASecondAttemptThatFindsNoRoomIsNotUsedUp(t *testing.T) {
	Virtual(t, "it is made once the other model is free", func(t *testing.T) {
		const busyFor = 10 * second
		c := Pair(weir.Policy{}, 2)
		change(c, "b", func(m *weir.Model) { m.Limits.Concurrency = new(1) })
		primary := Healthy()
		r := RigFor(t, c, primary, timed(busyFor, ms, ms, ms))
		r.Crowd(20, second/10, Plain)
		primary.SetScript(weirtest.Always(weirtest.BlackHole()))

		go r.Chat(Named(Plain, "b"))
		for _, got := range r.Crowd(3, second/10, Plain) {
			got.Want(t, 200, "X-Weir-Model", "b", "X-Weir-Reason", "slow")
			Between(t, "took", got.Took, busyFor-second, 2*busyFor)
		}
	})
}

func TestAJobInTheBackgroundGetsNoSecondAttempt(t *testing.T) {
	Virtual(t, "though the calls beside it do", func(t *testing.T) {
		r, _ := hangingRig(t, Pair(weir.Policy{Deadline: new(minute)}, 2), Plain, weirtest.BlackHole())
		var job Reply
		var wg sync.WaitGroup
		wg.Go(func() { job = r.Post("/v1/responses", `{"model":"chat","background":true,"input":"Hi"}`) })
		Equal(t, "share of the other model", shareOf("b", r.Crowd(5, second/10, Plain)), 1)
		wg.Wait()
		job.Want(t, 504, "X-Weir-Attempts", "1")
	})
}
