package weir_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func (r *rig) as(client, body string, header ...string) reply {
	return do(r, request(weir.WithClient(context.Background(), client), chatPath, body, header...))
}

func withClients(n int, p weir.Policy, clients map[string]weir.Client) weir.Config {
	c := pair(p, n)
	c.Clients = clients
	return c
}

func priced(c weir.Config, model string, p weir.Price) weir.Config {
	m := c.Models[model]
	m.Price = &p
	c.Models[model] = m
	return c
}

func TestClients(t *testing.T) {
	virtual(t, "limits are its own, count a call once, and are refunded if it is never sent", func(t *testing.T) {
		c := withClients(1, weir.Policy{Queue: weir.Queue{MaxWait: new(second)}}, map[string]weir.Client{"k": {Limits: weir.Limits{RPM: new(2), Burst: new(2)}}})
		c.Providers["a"] = weir.Provider{API: weir.Anthropic, BaseURL: "http://a/v1"}
		r := rigFor(t, c, weirtest.New(weirtest.Config{Script: weirtest.Always(weirtest.Status(503)).First(2)}))
		r.as("k", with(plain, `"seed":1`)).want(t, 400)
		r.as("k", plain).want(t, 200, "X-Weir-Attempts", "3")
		r.as("k", plain).want(t, 200)
		refused := r.as("k", plain)
		refused.want(t, 429, "X-Weir-Reason", "rate_limited")
		wait, _ := time.ParseDuration(refused.header.Get("Retry-After") + "s")
		between(t, "told to wait until", time.Since(r.began)+wait, minute, 62*second)
		r.as("another", plain).want(t, 200)
		equal(t, "the event's client", r.eventsOf(weir.EventCall)[4].Client, "another")
		equal(t, "in flight", r.Snapshot().Clients[0].InFlight, 0)
	})
	virtual(t, "routes", func(t *testing.T) {
		r := rigFor(t, withClients(2, weir.Policy{}, map[string]weir.Client{"k": {Routes: []string{"b"}}}), healthy())
		r.as("k", named(plain, "b")).want(t, 200)
		for _, name := range []string{"chat", "a", "unknown"} {
			r.as("k", named(plain, name)).want(t, 403, "X-Weir-Reason", "forbidden")
		}
	})
	virtual(t, "shares are in tokens, and a priority above the top does not count", func(t *testing.T) {
		r := rigFor(t, withClients(1, weir.Policy{Limits: weir.Limits{RPM: new(600), Burst: new(1)}}, map[string]weir.Client{
			"large": {Share: 3}, "pushy": {TopPriority: weir.Normal},
		}), weirtest.New(weirtest.Config{FirstToken: ms})) // all are queued before an answer changes the estimate
		var wg sync.WaitGroup
		for range 200 {
			wg.Go(func() { r.as("large", plain) })
			wg.Go(func() { r.as("pushy", plain, "X-Weir-Priority", "high") })
		}
		wg.Wait()
		served := map[string]int{}
		for _, e := range r.eventsOf(weir.EventCall)[:200] {
			served[e.Client]++
		}
		between(t, "of the first 200, for three shares in four", served["large"], 140, 160)
	})
}

func TestBudget(t *testing.T) {
	// A call costs 16 cents, and sets aside 20.
	capped := with(plain, `"max_tokens":20`)
	budgeted := func(n int, b weir.Budget) weir.Config {
		return priced(withClients(n, weir.Policy{}, map[string]weir.Client{"k": {Budget: &b}}), "a", weir.Price{Output: 10_000})
	}
	virtual(t, "it holds under concurrency, tells its levels, and renews", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{FirstToken: second})
		r := rigFor(t, budgeted(1, weir.Budget{USD: 10, Per: weir.Day}), p)
		for range 5 {
			var wg sync.WaitGroup
			for range 100 {
				wg.Go(func() { r.as("k", capped) })
			}
			wg.Wait()
		}
		status := r.Snapshot().Clients[0].Budget
		equal(t, "spent", status.Spent.String(), "$9.92")
		equal(t, "answers", p.Stats().Answered, 62)
		r.as("k", capped).want(t, 429, "X-Weir-Reason", "budget_exceeded", "X-Should-Retry", "false", "Retry-After", fmt.Sprint(time.Until(status.Renews).Seconds()))
		time.Sleep(24 * time.Hour)
		r.as("k", capped).want(t, 200)
		var levels []int
		for _, e := range r.eventsOf(weir.EventBudget) {
			levels = append(levels, e.Budget.Level)
		}
		equal(t, "levels", fmt.Sprint(levels), "[80 100 0]")
	})
	virtual(t, "an unpriced model is refused unless it is allowed, and is never free", func(t *testing.T) {
		got := rigFor(t, budgeted(2, weir.Budget{USD: 1, Per: weir.Month}), healthy()).as("k", named(plain, "b"))
		got.want(t, 429, "X-Weir-Reason", "budget_exceeded")
		contains(t, "the error", got.body, "has no price")
		r := rigFor(t, budgeted(2, weir.Budget{USD: 0.1, Per: weir.Month, AllowUnpriced: true}), healthy())
		r.as("k", capped).want(t, 200, "X-Weir-Model", "b", "X-Weir-Reason", "budget_exceeded")
		equal(t, "usage", r.eventsOf(weir.EventCall)[0].Usage, weir.Usage{Input: 2, Output: 16, Unpriced: true})
	})
	virtual(t, "a failure that is not billed costs nothing", func(t *testing.T) {
		r := rigFor(t, budgeted(1, weir.Budget{USD: 1, Per: weir.Day}), faulty(weirtest.Status(503)))
		for range 10 {
			r.as("k", capped).want(t, 503)
		}
		equal(t, "spent", r.Snapshot().Clients[0].Budget.Spent, 0)
	})
}

func TestCost(t *testing.T) {
	event := func(members string) string { return "data: {" + members + "}\n\n" }
	const input = `"input_tokens":6,"cache_creation_input_tokens":159217,`
	start := event(`"type":"message_start","message":{"usage":{` + input + `"output_tokens":1}}`)
	delta := event(`"type":"content_block_delta","delta":{"text":"Twelve bytes"}`)
	cost := func(t *testing.T, stream string) weir.Usage {
		c := priced(speaking(weir.Anthropic), "a", weir.Price{Input: 5, CacheWrite: new(6.25), Output: 25})
		c.Defaults.Retry.MaxRetries = new(0)
		r := rigFor(t, c, sse(stream))
		r.post(messagesPath, with(message, `"stream":true`))
		return r.eventsOf(weir.EventCall)[0].Usage
	}
	virtual(t, "cumulative counts and cache writes", func(t *testing.T) {
		u := cost(t, start+delta+event(`"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{`+input+`"output_tokens":2745}`))
		equal(t, "cost", fmt.Sprint(u.Cost, u.Estimated), "$1.06376125 false")
	})
	virtual(t, "a cut stream keeps what was reported, and estimates the rest", func(t *testing.T) {
		u := cost(t, start+delta+delta)
		equal(t, "usage", fmt.Sprint(u.CacheWrite, u.Output, u.Estimated), "159217 6 true")
	})
	virtual(t, "a refusal before any output is not billed", func(t *testing.T) {
		equal(t, "cost", cost(t, start+event(`"type":"message_delta","delta":{"stop_reason":"refusal"}`)).Cost, 0)
	})
	virtual(t, "a caller who leaves is charged an estimate, and an explicit zero stays zero", func(t *testing.T) {
		c := priced(pair(weir.Policy{}, 1), "a", weir.Price{Input: 1, Output: 1})
		r := rigFor(t, c, weirtest.New(weirtest.Config{OutputTokens: 60, TokensPerSecond: 1}))
		ctx, cancel := context.WithTimeout(t.Context(), 19500*ms)
		defer cancel()
		do(r, request(ctx, chatPath, streamed))
		time.Sleep(second)
		u := r.eventsOf(weir.EventCall)[0].Usage
		equal(t, "estimated", u.Estimated && u.Output > 10 && u.Cost > 0, true)

		r = rigFor(t, c, canned(200, `{"choices":[{"message":{"content":"Free."}}],"usage":{"prompt_tokens":0,"completion_tokens":0}}`))
		r.chat(plain)
		equal(t, "usage", r.eventsOf(weir.EventCall)[0].Usage, weir.Usage{})
	})
}

func TestUSD(t *testing.T) {
	for text, amount := range map[string]weir.USD{"0.00": 0, "0.00000000001": 1, "-1.50": -3 * weir.Dollar / 2, "90000000.00": 9e7 * weir.Dollar} {
		var back weir.USD
		if written, _ := json.Marshal(amount); string(written) != text || json.Unmarshal(written, &back) != nil || back != amount {
			t.Errorf("%d is written as %s, and read as %d", amount, written, back)
		}
	}
	price := weir.Price{Input: 0.1, CacheWrite1h: new(0.2)}
	var sum weir.USD
	for range 1_000_000 {
		sum += price.Cost(weir.Usage{Input: 1, CacheWrite: 2, CacheWrite1h: 1})
	}
	equal(t, "a million small costs", sum.String(), "$0.40")
}
