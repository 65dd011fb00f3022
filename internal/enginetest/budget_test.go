package enginetest

import (
	"fmt"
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
