package weir_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func (r *rig) reload(t *testing.T, c weir.Config) {
	t.Helper()
	if err := r.Reload(c); err != nil {
		t.Fatal(err)
	}
}

func TestReload(t *testing.T) {
	virtual(t, "streams and the queue carry on, under the new limits", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{OutputTokens: 11, TokensPerSecond: 1})
		r := newRig(t, weir.Policy{Limits: weir.Limits{Concurrency: new(1)}}, p)
		time.AfterFunc(5*second, func() { r.reload(t, pair(weir.Policy{Limits: weir.Limits{Concurrency: new(4)}}, 1)) })
		wantAllWhole(t, r.crowd(8, 0, streamed))
		equal(t, "took", time.Since(r.began), 25*second)
		equal(t, "peak", p.Stats().PeakInFlight, 4)
	})
	for _, model := range []string{"a", "unlisted"} {
		virtual(t, "learned limits and breakers carry over, and a bad Config changes nothing", func(t *testing.T) {
			config := func(p weir.Policy) weir.Config {
				c := pair(p, 1)
				c.Models["*"], p.Breaker.ConsecutiveFailures = weir.Model{Provider: "a"}, new(1)
				c.Defaults = p
				return c
			}
			p := weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 600}})
			r := rigFor(t, config(weir.Policy{}), p)
			r.chat(named(plain, model))
			p.SetScript(weirtest.Always(weirtest.Status(503)))
			r.chat(named(plain, model))
			r.reload(t, config(weir.Policy{Limits: weir.Limits{TPM: new(9000)}}))
			if r.Reload(weir.Config{Routes: map[string]weir.Route{"chat": {}}}) == nil {
				t.Error("a bad Config was taken")
			}
			r.chat(named(plain, model)).want(t, 503, "X-Weir-Reason", "circuit_open")
			models := r.Snapshot().Models
			if limits := models[len(models)-1].Limits; len(limits) != 2 || limits[0].Limit != 9000 || limits[1].Limit != 600 {
				t.Errorf("limits %+v", limits)
			}
		})
	}
	virtual(t, "a new key is tried at once", func(t *testing.T) {
		c := pair(weir.Policy{}, 1)
		r := rigFor(t, c, keyed("new"))
		r.chat(plain).want(t, 502)
		c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", APIKey: "new"}
		r.reload(t, c)
		r.chat(plain).want(t, 200)
		changes := r.eventsOf(weir.EventBreaker)
		equal(t, "the end of the trouble is told", changes[len(changes)-1].Breaker, weir.BreakerClosed)
	})
	virtual(t, "under load nothing is lost or left held", func(t *testing.T) {
		r := rigFor(t, pair(weir.Policy{}, 2), weirtest.New(weirtest.Config{FirstToken: 300 * ms}))
		var wg sync.WaitGroup
		wg.Go(func() {
			for i := range 100 {
				c := pair(weir.Policy{Limits: weir.Limits{Concurrency: new(i % 3 * 10), Group: []string{"", "g"}[i%2]}}, 1+i%2)
				c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1"}
				r.reload(t, c)
				time.Sleep(100 * ms)
			}
		})
		for range 400 {
			wg.Go(func() { r.chat(streamed, "Authorization", "k").want(t, 200) })
			time.Sleep(25 * ms)
		}
		wg.Wait()
		probes, lanes := r.Held()
		equal(t, "held", probes+lanes, 0)
	})
}

func TestTheProvidersKeyStaysWithWeir(t *testing.T) {
	const key = "sk-planted-0123456789"
	c := pair(weir.Policy{}, 1)
	c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", APIKey: key, Passthrough: []string{"/audio"}}
	for name, echo := range map[string]roundTripper{
		"an answer": canned(200, `{"choices":[{"message":{"content":"`+key+`"}}]}`, "X-Echo", "Bearer "+key),
		"a stream":  sse(`data: {"choices":[{"delta":{"content":"` + key + `"},"finish_reason":"stop"}]}` + "\n\n"),
		"an error":  canned(400, `{"error":{"message":"`+key+`"}}`, "X-Echo", key),
	} {
		virtual(t, "echoed in "+name, func(t *testing.T) {
			got := rigFor(t, c, echo).chat(plain)
			if all := got.body + got.header.Get("X-Echo"); strings.Contains(all, key) || !strings.Contains(all, "[redacted]") {
				t.Error(all)
			}
		})
	}
	virtual(t, "an error that passes through is asked for in the clear", func(t *testing.T) {
		r := rigFor(t, c, canned(401, key))
		equal(t, "body", r.post("/v1/audio/speech", "", "Accept-Encoding", "br").body+r.sent[0].header.Get("Accept-Encoding"), "[redacted]")
	})
	virtual(t, "it opens only the paths allowed", func(t *testing.T) {
		r := rigFor(t, c, canned(200, "{}"))
		for target, want := range map[string]int{
			"POST /v1/audio/speech": 200, "GET /v1/models/m": 200, "DELETE /v1/models/m": 403, "GET /v1/files": 403,
			"GET /v1/audio/../files": 403, "GET /v1/audiofiles": 403, "GET /v1/responses/resp_1": 403,
		} {
			method, path, _ := strings.Cut(target, " ")
			req, _ := http.NewRequest(method, path, nil)
			equal(t, target, do(r, req).status, want)
		}
	})
}
