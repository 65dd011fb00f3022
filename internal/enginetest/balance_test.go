package enginetest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func balanced(rpm ...int) weir.Config {
	c := Pair(weir.Policy{}, 2)
	c.Routes["chat"] = weir.Route{Models: []string{"a", "b"}, Order: weir.OrderBalanced}
	for i, name := range []string{"a", "b"}[:len(rpm)] {
		c.Models[name] = weir.Model{Provider: name, Policy: weir.Policy{Limits: weir.Limits{RPM: &rpm[i]}}}
	}
	return c
}

// turn returns the request for a turn of a conversation. All share a system prompt.
func turn(conversation, n int) string {
	const opening = `{"role":"system","content":"Be brief."},{"role":"user","content":"Topic %d"}`
	const exchange = `,{"role":"assistant","content":"So."},{"role":"user","content":"Go on."}`
	return fmt.Sprintf(`{"model":"chat","messages":[`+opening+`%s]}`, conversation, strings.Repeat(exchange, n))
}

// spread begins n conversations, and returns how many went to "a".
func (r *Rig) spread(n int, gap time.Duration) (a int) {
	for i := range n {
		if r.Chat(turn(i, 0)).Model() == "a" {
			a++
		}
		time.Sleep(gap)
	}
	return a
}

func TestBalance(t *testing.T) {
	Virtual(t, "conversations spread, and each stays", func(t *testing.T) {
		c := balanced()
		c.Providers["c"] = weir.Provider{BaseURL: "http://c/v1"}
		c.Models["c"] = weir.Model{Provider: "c"}
		c.Routes["chat"] = weir.Route{Models: []string{"a", "b", "c"}, Order: weir.OrderBalanced}
		r := RigFor(t, c, Healthy())
		homes := map[int]string{}
		load := map[string]int{}
		for n := range 20 {
			for conversation := range 20 {
				model := r.Chat(turn(conversation, n)).Model()
				if n == 0 {
					homes[conversation] = model
					load[model]++
				}
				Equal(t, "model", model, homes[conversation])
			}
		}
		for _, model := range []string{"a", "b", "c"} {
			Between(t, "conversations on "+model, load[model], 3, 11)
		}
		Equal(t, "fallbacks", len(r.EventsOf(weir.EventFallback)), 0)
	})
	Virtual(t, "by free quota", func(t *testing.T) {
		r := RigFor(t, balanced(300, 100), Healthy())
		Between(t, "calls on the model with 3/4 of the quota", r.spread(1000, second), 700, 800)
	})
	Virtual(t, "the whole of both quotas is used", func(t *testing.T) {
		r := RigFor(t, balanced(60, 120), Healthy())
		WantAllWhole(t, r.Crowd(360, 100*ms, Plain))
		Between(t, "time for two minutes' worth", time.Since(r.Began), 115*second, 130*second)
	})
	Virtual(t, "by health", func(t *testing.T) {
		flaky := weirtest.New(weirtest.Config{Script: weirtest.Always(weirtest.Status(503)).Share(0.4, 1)})
		r := RigFor(t, balanced(), flaky, Healthy())
		r.spread(1000, second)
		first := 0
		for _, e := range r.EventsOf(weir.EventAttempt) {
			if e.Role == weir.RoleFirst && e.Model == "a" {
				first++
			}
		}
		Between(t, "first attempts on the flaky model", first, 150, 350)
	})
	Virtual(t, "the header or the context names a conversation", func(t *testing.T) {
		r := RigFor(t, balanced(), Healthy())
		home := r.Chat(turn(0, 0), "X-Weir-Affinity", "thread-7").Model()
		for i := range 20 {
			Equal(t, "by header", r.Chat(turn(i, 0), "X-Weir-Affinity", "thread-7").Model(), home)
			Equal(t, "by context", Do(r, Request(weir.WithAffinity(context.Background(), "thread-7"), ChatPath, turn(i, 0))).Model(), home)
		}
		Equal(t, "forwarded", r.Sent()[0].Header.Get("X-Weir-Affinity"), "")
	})
	Virtual(t, "a conversation moves when its model fails, and then stays", func(t *testing.T) {
		providers := map[string]*weirtest.Provider{"a": Healthy(), "b": Healthy()}
		r := RigFor(t, balanced(), providers["a"], providers["b"])
		home := r.Chat(turn(1, 0)).Model()
		providers[home].SetScript(weirtest.Always(weirtest.Status(503)))
		moved := r.Chat(turn(1, 1))
		providers[home].SetScript(nil)
		again := r.Chat(turn(1, 2)).Model()
		if !moved.Whole() || moved.Model() == home || again != moved.Model() {
			t.Errorf("the turns went to %s, %s and %s", home, moved.Model(), again)
		}
	})
}
