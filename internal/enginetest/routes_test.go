package enginetest

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

type routes = map[string]weir.Route

func inOrder(order weir.Order, names string) weir.Route {
	return weir.Route{Models: strings.Fields(names), Order: order}
}

func listed(names string) weir.Route { return inOrder(weir.OrderListed, names) }

func shared(names string) weir.Route { return inOrder(weir.OrderBalanced, names) }

// four returns a configuration of the models "a" to "d", each on a host of its name. Each is cheaper than
// the one before, and is tried once in a call.
func four(r routes) weir.Config {
	c := Pair(weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}, Breaker: weir.Breaker{Disabled: new(true)}}, 2)
	for i, name := range []string{"a", "b", "c", "d"} {
		c.Providers[name] = weir.Provider{BaseURL: "http://" + name + "/v1", APIKey: "key-of-" + name}
		c.Models[name] = weir.Model{Provider: name, Price: &weir.Price{Input: float64(4 - i)}}
	}
	c.Routes = r
	return c
}

func change(c weir.Config, name string, f func(*weir.Model)) {
	m := c.Models[name]
	f(&m)
	c.Models[name] = m
}

func setDisabled(c weir.Config, name string, disabled bool) {
	change(c, name, func(m *weir.Model) { m.Disabled = disabled })
}

func setWeight(c weir.Config, name string, weight float64) {
	change(c, name, func(m *weir.Model) { m.Weight = &weight })
}

func (r *Rig) statusOf(model string) weir.ModelStatus {
	models := r.Snapshot().Models
	return models[slices.IndexFunc(models, func(m weir.ModelStatus) bool { return m.Model == model })]
}

func TestRoutesWithinRoutes(t *testing.T) {
	for _, tt := range []struct {
		name   string
		routes routes
		asked  string
		want   string // every order in which the models are tried
	}{
		{"balanced in listed", routes{"chat": listed("pair c"), "pair": shared("a b")}, "chat", "abc bac"},
		{"listed in balanced", routes{"chat": shared("x y"), "x": listed("a b"), "y": listed("c d")}, "chat", "abcd cdab"},
		{"cheapest in listed", routes{"chat": listed("a x"), "x": inOrder(weir.OrderCheapest, "b c d")}, "chat", "adcb"},
		{"listed in cheapest", routes{"chat": inOrder(weir.OrderCheapest, "x a c"), "x": listed("b d")}, "chat", "cbda"},
		{"reached twice", routes{"chat": shared("x y"), "x": listed("a b c"), "y": listed("b a")}, "chat", "abc bac"},
		{"the model wins within", routes{"a": listed("b a")}, "a", "ba"},
		{"as a fallback", routes{"chat": listed("pair a"), "pair": shared("b c d")}, "d", "dbca dcba"},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			c := four(tt.routes)
			if tt.asked == "d" {
				change(c, "d", func(m *weir.Model) { m.Fallback = "chat" })
			}
			var orders []string
			for conversation := range 16 {
				r := RigFor(t, c, Canned(503, "{}"))
				r.Chat(Named(turn(conversation, 0), tt.asked))
				orders = append(orders, r.Hosts())
			}
			slices.Sort(orders)
			orders = slices.Compact(orders)
			Equal(t, "orders", strings.Join(orders, " "), tt.want)
			Equal(t, "ModelsFor", strings.Join(c.ModelsFor(tt.asked), ""), orders[0])
		})
	}
	Virtual(t, "a client reaches what lies within its route, but not by name", func(t *testing.T) {
		c := four(routes{"chat": listed("inner b"), "inner": listed("a")})
		c.Clients = map[string]weir.Client{"app": {Routes: []string{"chat"}}}
		r := RigFor(t, c, Healthy())
		r.As("app", Plain).Want(t, 200, "X-Weir-Model", "a")
		r.As("app", Named(Plain, "inner")).Want(t, 403)
		Equal(t, "status", fmt.Sprint(r.Snapshot().Routes), "[{chat listed [inner b] [a b]} {inner listed [a] [a]}]")
	})
}

func TestBadRoutes(t *testing.T) {
	chain := func(length int, last string) routes {
		r := routes{fmt.Sprint("r", length): listed(last)}
		for i := 1; i < length; i++ {
			r[fmt.Sprint("r", i)] = listed(fmt.Sprint("r", i+1))
		}
		return r
	}
	doubling := routes{"x40": listed("a"), "y40": listed("b")}
	for i := range 40 {
		next := listed(fmt.Sprintf("x%d y%[1]d", i+1))
		doubling[fmt.Sprint("x", i)] = next
		doubling[fmt.Sprint("y", i)] = next
	}
	for want, r := range map[string]routes{
		"routes.x.models: a route must not lie within itself: x → y → x": {"x": listed("a y"), "y": listed("x")},
		"itself: x → x":                {"x": listed("x")},
		"r9 → r10 → r1":                chain(10, "r1"),
		"here they lie 9 deep":         chain(9, "a"),
		"more than 1000 names":         doubling,
		`"c-*" cannot be part of`:      {"x": listed("c-*"), "c-*": listed("a")},
		`"piar"; did you mean "pair"?`: {"x": listed("piar"), "pair": listed("a")},
	} {
		_, err := four(r).Resolve()
		Contains(t, "the error", fmt.Sprint(err), want)
	}
	if _, err := four(chain(8, "a")).Resolve(); err != nil {
		t.Error(err)
	}
}

func TestWeights(t *testing.T) {
	// The bounds are four standard deviations of the draw.
	Virtual(t, "shares go by weight and not by quota, and conversations stay", func(t *testing.T) {
		c := balanced(600, 6000)
		setWeight(c, "a", 3)
		r := RigFor(t, c, Healthy())
		Between(t, "of 600, with 3/4 of the weight", r.spread(600, second), 408, 492)
		Equal(t, "status", r.statusOf("a").Weight, 3)
		homes := r.Hosts()
		setWeight(c, "a", 0.1)
		r.MustReload(t, c)
		for i := range 50 {
			Equal(t, "a later turn", r.Chat(turn(i, 1)).Model(), homes[i:i+1])
			time.Sleep(second)
		}
	})
	Virtual(t, "an inner route has the shares of the models that would serve", func(t *testing.T) {
		c := four(routes{"chat": shared("x y"), "x": shared("a b"), "y": listed("c d")})
		setWeight(c, "a", 2)
		setWeight(c, "d", 100)
		r := RigFor(t, c, Healthy())
		Between(t, "of 600, with half of the weight", r.spread(600, 0), 251, 349)
		Between(t, "with a quarter", strings.Count(r.Hosts(), "c"), 108, 192)
		Equal(t, "behind a model at hand", strings.Count(r.Hosts(), "d"), 0)
	})
	Virtual(t, "nobody waits for a full model", func(t *testing.T) {
		c := balanced()
		setWeight(c, "a", 1_000_000)
		change(c, "a", func(m *weir.Model) { m.Limits.Concurrency = new(2) })
		r := RigFor(t, c, weirtest.New(weirtest.Config{FirstToken: 10 * second}))
		for i := range 10 {
			go r.Chat(turn(i, 0))
			time.Sleep(10 * ms)
		}
		Equal(t, "hosts", r.Hosts(), "aabbbbbbbb")
		time.Sleep(time.Minute)
	})
	for _, weight := range []float64{0, -1, 1e7} {
		c := balanced()
		setWeight(c, "a", weight)
		_, err := c.Resolve()
		Contains(t, "the error", fmt.Sprint(err), "models.a.weight: must be above 0")
	}
}

func TestDisabled(t *testing.T) {
	Virtual(t, "routes and names pass it over", func(t *testing.T) {
		c := Pair(weir.Policy{}, 2)
		c.Providers["b"] = weir.Provider{BaseURL: "http://b/v1"}
		c.Models["a"] = weir.Model{Provider: "a", Fallback: "chat", Disabled: true}
		r := RigFor(t, c, Healthy())
		r.Chat(Plain, "Authorization", "Bearer meant-for-a").Want(t, 200, "X-Weir-Model", "b")
		Equal(t, "the key that b got", r.Sent()[0].Header.Get("Authorization"), "")
		r.Chat(Named(Plain, "a")).Want(t, 200, "X-Weir-Model", "b")
		Equal(t, "fallbacks", len(r.EventsOf(weir.EventFallback)), 0)

		setDisabled(c, "b", true)
		r.MustReload(t, c)
		reply := r.Chat(Plain)
		reply.Want(t, 503, "X-Weir-Reason", "model_disabled")
		Contains(t, "the error", reply.Body, `could serve \"chat\" is disabled`)
		r.Post("/v1/audio/speech", `{"model":"a"}`).Want(t, 503, "X-Weir-Reason", "model_disabled")
		Equal(t, "hosts", r.Hosts(), "bb")
	})
	Virtual(t, "a stream finishes, and the queue moves on at once", func(t *testing.T) {
		c := Pair(weir.Policy{Queue: weir.Queue{SpillAfter: new(time.Minute)}}, 2)
		change(c, "a", func(m *weir.Model) { m.Limits.Concurrency = new(1) })
		r := RigFor(t, c, weirtest.New(weirtest.Config{OutputTokens: 11, TokensPerSecond: 1}), Healthy())
		time.AfterFunc(second, func() { r.MustReload(t, c) })
		time.AfterFunc(2*second, func() {
			disabled := Pair(weir.Policy{}, 2)
			setDisabled(disabled, "a", true)
			r.MustReload(t, disabled)
		})
		replies := r.Crowd(3, ms, Streamed)
		WantAllWhole(t, replies)
		Equal(t, "hosts", r.Hosts(), "abb")
		replies[1].Want(t, 200, "X-Weir-Reason", "model_disabled")
		Equal(t, "moved at", r.Sent()[2].At, 2*second)
		Equal(t, "slots held", r.statusOf("a").InFlight, 0)
	})
	Virtual(t, "a backoff ends, with no retry", func(t *testing.T) {
		c := Pair(weir.Policy{Retry: weir.Retry{BaseDelay: new(time.Minute), Jitter: weir.JitterNone}}, 1)
		r := RigFor(t, c, Canned(500, "{}"))
		time.AfterFunc(second, func() {
			setDisabled(c, "a", true)
			r.MustReload(t, c)
		})
		reply := r.Chat(Plain)
		reply.Want(t, 500)
		Equal(t, "took", reply.Took, second)
		Equal(t, "hosts", r.Hosts(), "a")
	})
	for _, key := range []string{"a", "a*"} {
		Virtual(t, "what was learned survives", func(t *testing.T) {
			c := Pair(weir.Policy{}, 1)
			c.Routes = nil
			c.Models = map[string]weir.Model{key: {Provider: "a"}}
			r := RigFor(t, c, weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 600}}))
			r.Chat(Named(Plain, "a")).Want(t, 200)
			for _, disabled := range []bool{true, true, false} {
				setDisabled(c, key, disabled)
				r.MustReload(t, c)
				Equal(t, "disabled", r.statusOf("a").Disabled, disabled)
				Equal(t, "the stated limit", r.statusOf("a").Limits[0].Limit, 600)
				Equal(t, "served", r.Chat(Named(Plain, "a")).Whole(), !disabled)
			}
		})
	}
}

func TestPrefixes(t *testing.T) {
	config := func() weir.Config {
		c := four(routes{"spare-*": listed("d")})
		c.Models["*"] = weir.Model{Provider: "a"}
		c.Models["claude-*"] = weir.Model{Provider: "b"}
		c.Models["claude-opus-*"] = weir.Model{Provider: "c"}
		c.Models["claude-opus-4"] = weir.Model{Provider: "d"}
		c.Clients = map[string]weir.Client{"app": {Routes: []string{"claude-*"}}}
		return c
	}
	Virtual(t, "the longest wins, and each name has its own state", func(t *testing.T) {
		c := config()
		r := RigFor(t, c, Healthy())
		for i, name := range []string{"claude", "claude-haiku", "claude-sonnet", "claude-opus-5", "claude-opus-4"} {
			r.Chat(Named(Plain, name)).Want(t, 200, "X-Weir-Model", name)
			Contains(t, "the body", r.Sent()[i].Body, `"`+name+`"`)
			Equal(t, "the provider by ModelsFor", c.Models[c.ModelsFor(name)[0]].Provider, r.Sent()[i].Host)
		}
		r.Chat(Named(Plain, "spare-1")).Want(t, 200, "X-Weir-Model", "d")
		Equal(t, "ModelsFor", c.ModelsFor("spare-1")[0], "d")
		Equal(t, "hosts", r.Hosts(), "abbcdd")
		Equal(t, "prefix", r.statusOf("claude-haiku").Prefix, "claude-*")
		Equal(t, "prefix", r.statusOf("claude-sonnet").Prefix, "claude-*")

		delete(c.Models, "claude-opus-*")
		r.MustReload(t, c)
		r.Chat(Named(Plain, "claude-opus-5"))
		Equal(t, "hosts after a reload", r.Hosts(), "abbcddb")
		r.Chat(Named(Plain, "claude-/../files")).Want(t, 400)
	})
	Virtual(t, "they are in the status before any call, and are no models", func(t *testing.T) {
		c := config()
		c.Models["claude-*"] = weir.Model{Provider: "b", Disabled: true, Params: &weir.Params{MaxOutput: 9}}
		s := RigFor(t, c, Healthy()).Snapshot()
		Equal(t, "prefixes", len(s.Prefixes), 3)
		Equal(t, "the second", s.Prefixes[1].Prefix, "claude-*")
		Equal(t, "disabled", s.Prefixes[1].Disabled, true)
		Equal(t, "max_output", s.Prefixes[1].Params.MaxOutput, 9)
		Equal(t, "models", len(s.Models), len(c.Models)-3)
	})
	Virtual(t, "a client is kept to its prefix", func(t *testing.T) {
		r := RigFor(t, config(), Healthy())
		for name, status := range map[string]int{"claude-haiku": 200, "claude-opus-5": 403, "claude-opus-4": 403, "gpt": 403} {
			r.As("app", Named(Plain, name)).Want(t, status)
		}
	})
	Virtual(t, "a request that is not a model call follows it", func(t *testing.T) {
		r := RigFor(t, config(), Canned(200, "{}"))
		const body = `{"model":"claude-voice","input":"Hello."}`
		r.Post("/v1/audio/speech", body).Want(t, 200)
		get, _ := http.NewRequestWithContext(context.Background(), http.MethodGet, "/v1/models/claude-voice", nil)
		Do(r, get).Want(t, 200)
		Equal(t, "hosts", r.Hosts(), "bb")
		Equal(t, "body", r.Sent()[0].Body, body)
		Equal(t, "path", r.Sent()[1].Path, "/v1/models/claude-voice")
	})
}
