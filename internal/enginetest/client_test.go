package enginetest

import (
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestClients(t *testing.T) {
	Virtual(t, "limits are its own, count a call once, and are refunded if it is never sent", func(t *testing.T) {
		clients := map[string]weir.Client{"k": {Limits: weir.Limits{RPM: new(2), Burst: new(2)}}}
		c := withClients(1, weir.Policy{Queue: weir.Queue{MaxWait: new(second)}}, clients)
		c.Providers["a"] = weir.Provider{API: weir.Anthropic, BaseURL: "http://a/v1"}
		r := RigFor(t, c, FaultyAtFirst(2, weirtest.Status(503)))
		r.As("k", With(Plain, `"logprobs":true`)).Want(t, 400)
		r.As("k", Plain).Want(t, 200, "X-Weir-Attempts", "3")
		r.As("k", Plain).Want(t, 200)
		refused := r.As("k", Plain)
		refused.Want(t, 429, "X-Weir-Reason", "rate_limited")
		wait, _ := time.ParseDuration(refused.Header.Get("Retry-After") + "s")
		Between(t, "told to wait until", time.Since(r.Began)+wait, minute, 62*second)
		r.As("another", Plain).Want(t, 200)
		Equal(t, "the event's client", r.EventsOf(weir.EventCall)[4].Client, "another")
		Equal(t, "in flight", r.Snapshot().Clients[0].InFlight, 0)
	})
	Virtual(t, "routes", func(t *testing.T) {
		r := RigFor(t, withClients(2, weir.Policy{}, map[string]weir.Client{"k": {Routes: []string{"b"}}}), Healthy())
		r.As("k", Named(Plain, "b")).Want(t, 200)
		for _, name := range []string{"chat", "a", "unknown"} {
			r.As("k", Named(Plain, name)).Want(t, 403, "X-Weir-Reason", "forbidden")
		}
	})
	Virtual(t, "shares are in tokens, and a priority above the top does not count", func(t *testing.T) {
		r := RigFor(t, withClients(1, weir.Policy{Limits: weir.Limits{RPM: new(600), Burst: new(1)}}, map[string]weir.Client{
			"large": {Share: 3}, "pushy": {TopPriority: weir.Normal},
		}), weirtest.New(weirtest.Config{FirstToken: ms})) // all are queued before an answer changes the estimate
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() { r.As("large", Plain) })
			wg.Go(func() { r.As("pushy", Plain, "X-Weir-Priority", "high") })
		}
		wg.Wait()
		served := map[string]int{}
		for _, e := range r.EventsOf(weir.EventCall)[:200] {
			served[e.Client]++
		}
		Between(t, "of the first 200, for three shares in four", served["large"], 140, 160)
	})
}
