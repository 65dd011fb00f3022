package enginetest

import (
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/weirtest"
)

func saying(text string) string { return strings.Replace(Plain, "Hello.", text, 1) }

// allergic answers in 300 ms, unless the request holds the word "poison".
func allergic(f weirtest.Fault) *weirtest.Provider {
	return weirtest.New(weirtest.Config{FirstToken: 300 * ms, Script: func(c weirtest.Call) weirtest.Fault {
		if bytes.Contains(c.Body, []byte("poison")) {
			return f
		}
		return weirtest.Fault{}
	}})
}

// every makes n calls, one in each gap, and returns the replies.
func every(gap time.Duration, n int, call func(i int) Reply) []Reply {
	replies := make([]Reply, n)
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { replies[i] = call(i) })
		time.Sleep(gap)
	}
	wg.Wait()
	return replies
}

func TestBadRequestsCostOthersNothing(t *testing.T) {
	for _, status := range []int{500, 502, 401} {
		for _, tt := range []struct {
			name      string
			badClient string
			varied    bool
			soundGap  time.Duration
		}{
			{"another client's", "bad", true, 500 * ms},
			{"another client's, beside a rare caller", "bad", true, 2 * minute},
			{"the same client's one request", "good", false, 2 * minute},
			{"the same client's many", "good", true, 500 * ms},
		} {
			if status == 401 && tt.varied && tt.badClient == "good" {
				continue // Nothing tells that from a key that has been revoked.
			}
			Virtual(t, fmt.Sprint(status, " for ", tt.name), func(t *testing.T) {
				r := NewRig(t, weir.Policy{}, allergic(weirtest.Status(status)))
				r.As("good", Plain).Want(t, 200)
				var wg sync.WaitGroup
				wg.Go(func() {
					every(tt.soundGap/10, 200, func(i int) Reply {
						if !tt.varied {
							i = 0
						}
						return r.As(tt.badClient, saying(fmt.Sprint("poison ", i)))
					})
				})
				for _, reply := range every(tt.soundGap, 20, func(int) Reply { return r.As("good", Plain) }) {
					reply.Want(t, 200, "X-Weir-Waited-Ms", "0")
				}
				wg.Wait()
			})
		}
	}
}

func TestADeadModelIsStillFoundOut(t *testing.T) {
	for name, client := range map[string]func(int) string{
		"by a lone caller": func(int) string { return "only" },
		"by many":          func(i int) string { return fmt.Sprint("client ", i%7) },
	} {
		Virtual(t, name, func(t *testing.T) {
			a := Healthy()
			r := NewRig(t, weir.Policy{}, a, Healthy())
			call := func(i int) Reply { return r.As(client(i), saying(fmt.Sprint("question ", i))) }
			every(100*ms, 50, call)
			a.SetScript(weirtest.Always(weirtest.Status(500)))
			WantAllWhole(t, every(100*ms, 300, call))
			Between(t, "attempts wasted in 30 s", a.Stats().Faulted, 10, 30)
		})
	}
}

func TestAStrayRefusalOfTheKeyParksNothing(t *testing.T) {
	for _, status := range []int{401, 403} {
		Virtual(t, fmt.Sprint(status), func(t *testing.T) {
			r := NewRig(t, weir.Policy{}, FaultyAtFirst(1, weirtest.Status(status)), Healthy())
			r.Chat(Plain).Want(t, 200, "X-Weir-Model", "b")
			r.Chat(Plain).Want(t, 200, "X-Weir-Model", "a")
		})
	}
	Virtual(t, "but a key that is always refused does", func(t *testing.T) {
		r := NewRig(t, weir.Policy{}, Keyed("another"), Healthy())
		WantAllWhole(t, r.Crowd(5, 100*ms, Plain))
		Equal(t, "hosts", r.Hosts(), "abababbb")
	})
}

func TestWhatARefusedCallReservedComesBack(t *testing.T) {
	for _, status := range []int{400, 500} {
		Virtual(t, fmt.Sprint(status), func(t *testing.T) {
			c := Pair(weir.Policy{Limits: weir.Limits{TPM: new(60_000)}}, 1)
			c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", Vendor: "openai"}
			r := RigFor(t, c, allergic(weirtest.Status(status)))
			r.Chat(With(saying("poison"), `"max_tokens":1000000`)).Want(t, status)
			r.Chat(Prompt(5000)).Want(t, 200, "X-Weir-Waited-Ms", "0")
		})
	}
}

const plainAnswer = `{"choices":[{"message":{"content":"Yes."},"finish_reason":"stop"}]}`

func TestARequestOverTheWholeLimitPausesNobody(t *testing.T) {
	Virtual(t, "though its 429 does not say so", func(t *testing.T) {
		a := func(req *http.Request) (*http.Response, error) {
			if req.ContentLength > 40_000 {
				return Canned(429, `{"error":{"code":"RateLimitReached","message":"Try again."}}`, "Retry-After", "60")(req)
			}
			return Canned(200, plainAnswer, "X-Ratelimit-Limit-Tokens", "10000", "X-Ratelimit-Remaining-Tokens", "10000")(req)
		}
		r := NewRig(t, weir.Policy{}, RoundTripFunc(a), Healthy())
		r.Chat(Plain)
		r.Chat(Prompt(20_000)).Want(t, 200, "X-Weir-Model", "b", "X-Weir-Reason", "too_large")
		r.Chat(Plain).Want(t, 200, "X-Weir-Model", "a", "X-Weir-Waited-Ms", "0")
	})
	Virtual(t, "a cap that may not count does not make it one", func(t *testing.T) {
		busy := weirtest.Status(429).WithHeader("Retry-After", "1").WithHeader("X-Ratelimit-Limit-Tokens", "10000")
		r := NewRig(t, weir.Policy{}, FaultyAtFirst(1, busy))
		r.Chat(With(Plain, `"max_tokens":20000`)).Want(t, 200, "X-Weir-Attempts", "2")
	})
}

func TestACapIsRationedOnlyWhereItCounts(t *testing.T) {
	for remaining, waits := range map[string]bool{"29988": false, "25900": true} {
		Virtual(t, remaining+" remain", func(t *testing.T) {
			c := Pair(weir.Policy{}, 1)
			c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", Vendor: "openai"}
			stating := Canned(200, plainAnswer, "X-Ratelimit-Limit-Tokens", "30000", "X-Ratelimit-Remaining-Tokens", remaining)
			r := RigFor(t, c, far(stating, 100*ms))
			capped := With(Plain, `"max_tokens":4096`)
			r.Chat(capped)
			r.Crowd(40, 0, capped)
			Equal(t, "calls wait", longestWait(r) > 0, waits)
		})
	}
}

func TestCallersKeysAreKeptApartUnderAConfiguredLimit(t *testing.T) {
	limited := func(l weir.Limits) weir.Config {
		return weir.Config{Models: map[string]weir.Model{"chat": {Policy: weir.Policy{Limits: l}}}}
	}
	ask := func(r *Rig, key string) Reply { return r.Post("http://api"+ChatPath, Plain, "Authorization", key) }

	Virtual(t, "one key's pause", func(t *testing.T) {
		r := RigFor(t, limited(weir.Limits{Concurrency: new(10)}), FaultyAtFirst(1, weirtest.Status(429).WithHeader("Retry-After", "600")))
		ask(r, "hasty").Want(t, 429)
		ask(r, "good").Want(t, 200, "X-Weir-Waited-Ms", "0")
		ask(r, "hasty").Want(t, 429, "X-Weir-Attempts", "0")
	})
	Virtual(t, "the room that it is told of is still used", func(t *testing.T) {
		r := RigFor(t, limited(weir.Limits{RPM: new(200)}), weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 500}}))
		ask(r, "key")
		WantAllWhole(t, every(0, 100, func(int) Reply { return ask(r, "key") }))
		Equal(t, "longest wait", longestWait(r), 0)
	})
}

func TestAFallbacksRefusalNeverEndsTheRoute(t *testing.T) {
	route := func(t *testing.T, byHost map[string]http.RoundTripper) *Rig {
		c := Pair(weir.Policy{}, 2)
		c.Providers["c"] = weir.Provider{BaseURL: "http://c/v1"}
		c.Models["c"] = weir.Model{Provider: "c"}
		c.Routes["chat"] = weir.Route{Models: []string{"a", "b", "c"}}
		return RigFor(t, c, RoundTripFunc(func(req *http.Request) (*http.Response, error) { return byHost[req.URL.Host].RoundTrip(req) }))
	}
	down, refusing := Faulty(weirtest.Status(503)), Faulty(weirtest.Status(400))

	Virtual(t, "the next one answers", func(t *testing.T) {
		r := route(t, map[string]http.RoundTripper{"a": down, "b": refusing, "c": Healthy()})
		r.Chat(Plain).Want(t, 200, "X-Weir-Model", "c")
	})
	Virtual(t, "it does not hide the outage", func(t *testing.T) {
		r := route(t, map[string]http.RoundTripper{"a": down, "b": refusing, "c": refusing})
		r.Chat(Plain).Want(t, 503, "X-Weir-Model", "a")
	})
	Virtual(t, "the chosen model's does", func(t *testing.T) {
		r := route(t, map[string]http.RoundTripper{"a": refusing})
		r.Chat(Plain).Want(t, 400, "X-Weir-Attempts", "1")
	})
}

// overheard is a store that keeps what would have been told to other replicas.
type overheard struct {
	fleet.Alone
	told []breaker.State
}

func (s *overheard) Tell(_ string, c breaker.Change) { s.told = append(s.told, c.To) }

func TestAReplicaKeepsItsOwnTroubleToItself(t *testing.T) {
	failing := func(err error) RoundTripFunc {
		return func(*http.Request) (*http.Response, error) { return nil, &net.OpError{Op: "dial", Err: err} }
	}
	for _, tt := range []struct {
		name     string
		provider http.RoundTripper
		state    weir.BreakerState
		told     bool
	}{
		{"an overload", Faulty(weirtest.Status(503)), weir.BreakerOpen, true},
		{"no credit", Faulty(weirtest.NoCredit()), weir.BreakerParked, true},
		{"one caller's 500s", Faulty(weirtest.Status(500)), weir.BreakerOpen, false},
		{"a stale key", Keyed("newer"), weir.BreakerParked, false},
		{"a dead proxy", failing(syscall.ECONNREFUSED), weir.BreakerOpen, false},
		{"no file descriptors", failing(os.NewSyscallError("socket", syscall.EMFILE)), weir.BreakerClosed, false},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			store := new(overheard)
			c := Pair(weir.Policy{}, 2)
			c.Store = store
			r := RigFor(t, c, tt.provider, Healthy())
			for range 8 {
				r.Chat(Plain).Want(t, 200, "X-Weir-Model", "b")
			}
			Equal(t, "state", r.Snapshot().Models[0].Breaker, tt.state)
			Equal(t, "told", len(store.told) > 0, tt.told)
		})
	}
	Virtual(t, "a stale key, whoever calls and whatever they ask", func(t *testing.T) {
		store := new(overheard)
		c := Pair(weir.Policy{}, 2)
		c.Store = store
		r := RigFor(t, c, Keyed("newer"), Healthy())
		for caller := range strings.FieldsSeq("one two three four five six") {
			r.Chat(saying(caller), "Authorization", "Bearer "+caller).Want(t, 200, "X-Weir-Model", "b")
		}
		Equal(t, "state", r.Snapshot().Models[0].Breaker, weir.BreakerParked)
		Equal(t, "changes told", len(store.told), 0)
	})
}

func TestAClientsTokenLimitMakesWeirAskForUsage(t *testing.T) {
	Virtual(t, "in a stream", func(t *testing.T) {
		c := withClients(1, weir.Policy{}, map[string]weir.Client{"limited": {Limits: weir.Limits{TPM: new(10_000)}}, "free": {}})
		r := RigFor(t, c, Healthy())
		for i, client := range []string{"limited", "free"} {
			r.As(client, Streamed).Want(t, 200)
			Equal(t, "asked for "+client, strings.Contains(r.Sent()[i].Body, "include_usage"), client == "limited")
		}
	})
}
