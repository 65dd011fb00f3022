package enginetest

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestBudget(t *testing.T) {
	// A call costs 16 cents, and sets aside 20.
	capped := With(Plain, `"max_tokens":20`)
	budgeted := func(n int, b weir.Budget) weir.Config {
		return priced(withClients(n, weir.Policy{}, map[string]weir.Client{"k": {Budget: &b}}), "a", weir.Price{Output: 10_000})
	}
	Virtual(t, "it holds under concurrency, tells its levels, and renews", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{FirstToken: second})
		r := RigFor(t, budgeted(1, weir.Budget{USD: 10, Per: weir.Day}), p)
		for range 5 {
			var wg sync.WaitGroup
			for range 100 {
				wg.Go(func() { r.As("k", capped) })
			}
			wg.Wait()
		}
		status := r.Snapshot().Clients[0].Budget
		Equal(t, "spent", status.Spent.String(), "$9.92")
		Equal(t, "answers", p.Stats().Answered, 62)
		refused := r.As("k", capped)
		renewal := fmt.Sprint(time.Until(status.Renews).Seconds())
		refused.Want(t, 429, "X-Weir-Reason", "budget_exceeded", "X-Should-Retry", "false", "Retry-After", renewal)
		time.Sleep(24 * time.Hour)
		r.As("k", capped).Want(t, 200)
		var levels []int
		for _, e := range r.EventsOf(weir.EventBudget) {
			levels = append(levels, e.Budget.Level)
		}
		Equal(t, "levels", fmt.Sprint(levels), "[80 100 0]")
	})
	Virtual(t, "an unpriced model is refused unless it is allowed, and is never free", func(t *testing.T) {
		got := RigFor(t, budgeted(2, weir.Budget{USD: 1, Per: weir.Month}), Healthy()).As("k", Named(Plain, "b"))
		got.Want(t, 429, "X-Weir-Reason", "budget_exceeded")
		Contains(t, "the error", got.Body, "has no price")
		r := RigFor(t, budgeted(2, weir.Budget{USD: 0.1, Per: weir.Month, AllowUnpriced: true}), Healthy())
		r.As("k", capped).Want(t, 200, "X-Weir-Model", "b", "X-Weir-Reason", "budget_exceeded")
		Equal(t, "usage", r.EventsOf(weir.EventCall)[0].Usage, weir.Usage{Input: 2, Output: 16, Unpriced: true})
	})
	Virtual(t, "a failure that is not billed costs nothing", func(t *testing.T) {
		r := RigFor(t, budgeted(1, weir.Budget{USD: 1, Per: weir.Day}), Faulty(weirtest.Status(503)))
		for range 10 {
			r.As("k", capped).Want(t, 503)
		}
		Equal(t, "spent", r.Snapshot().Clients[0].Budget.Spent, 0)
	})
}

func TestABudgetHolds(t *testing.T) {
	// An answer is 4,000 tokens, and costs 24 cents.
	rig := func(t *testing.T, usd float64, price weir.Price) (*Rig, *weirtest.Provider) {
		p := weirtest.New(weirtest.Config{FirstToken: second, OutputTokens: 4000})
		c := withClients(1, weir.Policy{}, map[string]weir.Client{"k": {Budget: &weir.Budget{USD: usd, Per: weir.Day}}})
		return RigFor(t, priced(c, "a", price), p), p
	}
	price := weir.Price{Output: 60}
	atOnce := func(r *Rig, n int, body string) []Reply {
		return every(0, n, func(int) Reply { return r.As("k", body) })
	}

	Virtual(t, "against callers who hang up", func(t *testing.T) {
		r, p := rig(t, 1, price)
		for range 30 {
			ctx, cancel := context.WithTimeout(weir.WithClient(t.Context(), "k"), 100*ms)
			Do(r, Request(ctx, ChatPath, With(Plain, `"max_tokens":4000`)))
			cancel()
		}
		Equal(t, "calls sent", p.Stats().Calls, 4)
		Equal(t, "marked as an estimate", r.EventsOf(weir.EventCall)[0].Usage.Estimated, true)
	})
	for _, limit := range []string{"null", "0", "-1", "1000000000"} {
		Virtual(t, "with a cap of "+limit, func(t *testing.T) {
			const answer = `{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}],"usage":{"prompt_tokens":1,"completion_tokens":4000}}`
			c := withClients(1, weir.Policy{}, map[string]weir.Client{"k": {Budget: &weir.Budget{USD: 1, Per: weir.Day}}})
			r := RigFor(t, priced(c, "a", price), far(Canned(200, answer), second))
			Equal(t, "answered", len(withStatus(atOnce(r, 30, With(Plain, `"max_tokens":`+limit)), 200)), 4)
		})
	}
	Virtual(t, "where input may be cached for an hour", func(t *testing.T) {
		r, p := rig(t, 1, weir.Price{Input: 100, CacheWrite: new(125.0), CacheWrite1h: new(200.0)})
		atOnce(r, 10, With(Prompt(1200), `"max_tokens":1`))
		Equal(t, "most at once, at about 24 cents each", p.Stats().PeakInFlight, 4)
	})
	Virtual(t, "while calls that fit one after another wait their turn", func(t *testing.T) {
		r, p := rig(t, 10, price)
		WantAllWhole(t, atOnce(r, 8, With(Plain, `"max_tokens":64000`)))
		Equal(t, "most at once, at $3.84 each", p.Stats().PeakInFlight, 2)
		Equal(t, "budget events", len(r.EventsOf(weir.EventBudget)), 0)
	})
	Virtual(t, "and one that cannot wait is not told that it is gone", func(t *testing.T) {
		r, _ := rig(t, 5, price)
		large := With(Plain, `"max_tokens":64000`)
		r.As("k", large).Want(t, 200)
		go r.As("k", large)
		time.Sleep(ms)
		r.As("k", large, "X-Weir-Deadline", "1200ms").Want(t, 429, "X-Weir-Reason", "rate_limited", "Retry-After", "1")
		time.Sleep(second)
	})
}

func TestWhatIsSetAsideIsSettled(t *testing.T) {
	// A call costs 16 cents and sets aside 20, so the budget has room for one at a time.
	capped := With(Plain, `"max_tokens":20`)
	rig := func(t *testing.T, p weir.Policy, provider http.RoundTripper) *Rig {
		c := withClients(1, p, map[string]weir.Client{"k": {Budget: &weir.Budget{USD: 0.3, Per: weir.Day}}})
		return RigFor(t, priced(c, "a", weir.Price{Output: 10_000}), provider)
	}

	for name, tt := range map[string]struct {
		limits  weir.Limits
		refusal http.RoundTripper
	}{
		"when the quota is paused during the wait for money": {weir.Limits{}, Canned(429, "{}", "Retry-After", "600")},
		"when the model is parked during the wait for quota": {weir.Limits{RPM: new(30), Burst: new(1)}, Faulty(weirtest.NoCredit())},
	} {
		Virtual(t, name, func(t *testing.T) {
			r := rig(t, weir.Policy{Limits: tt.limits, Deadline: new(minute)}, Until(minute, far(tt.refusal, second)))
			every(ms, 2, func(int) Reply { return r.As("k", capped) })
			Equal(t, "sent, of two calls", len(r.Sent()), 1)
			time.Sleep(time.Hour)
			r.As("k", capped).Want(t, 200)
		})
	}
	Virtual(t, "in the day on which the attempt began", func(t *testing.T) {
		r := rig(t, weir.Policy{}, timed(2*second))
		time.Sleep(time.Until(r.Snapshot().Clients[0].Budget.Renews) - second)
		r.As("k", capped).Want(t, 200)
		Equal(t, "spent in the new day", r.Snapshot().Clients[0].Budget.Spent, 0)
	})
}
