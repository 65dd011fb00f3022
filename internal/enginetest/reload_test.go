package enginetest

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestReload(t *testing.T) {
	Virtual(t, "streams and the queue carry on, under the new limits", func(t *testing.T) {
		p := weirtest.New(weirtest.Config{OutputTokens: 11, TokensPerSecond: 1})
		r := NewRig(t, weir.Policy{Limits: weir.Limits{Concurrency: new(1)}}, p)
		time.AfterFunc(5*second, func() { r.MustReload(t, Pair(weir.Policy{Limits: weir.Limits{Concurrency: new(4)}}, 1)) })
		WantAllWhole(t, r.Crowd(8, 0, Streamed))
		Equal(t, "took", time.Since(r.Began), 25*second)
		Equal(t, "peak", p.Stats().PeakInFlight, 4)
	})
	for _, model := range []string{"a", "unlisted"} {
		Virtual(t, "learned limits and breakers carry over, and a bad Config changes nothing", func(t *testing.T) {
			config := func(p weir.Policy) weir.Config {
				c := Pair(p, 1)
				c.Models["*"] = weir.Model{Provider: "a"}
				c.Defaults.Breaker.ConsecutiveFailures = new(1)
				return c
			}
			p := weirtest.New(weirtest.Config{Quota: weirtest.Quota{RPM: 600}})
			r := RigFor(t, config(weir.Policy{}), p)
			r.Chat(Named(Plain, model))
			p.SetScript(weirtest.Always(weirtest.Status(503)))
			r.Chat(Named(Plain, model))
			r.MustReload(t, config(weir.Policy{Limits: weir.Limits{TPM: new(9000)}}))
			if r.Reload(weir.Config{Routes: map[string]weir.Route{"chat": {}}}) == nil {
				t.Error("a bad Config was taken")
			}
			r.Chat(Named(Plain, model)).Want(t, 503, "X-Weir-Reason", "circuit_open")
			models := r.Snapshot().Models
			if limits := models[len(models)-1].Limits; len(limits) != 2 || limits[0].Limit != 9000 || limits[1].Limit != 600 {
				t.Errorf("limits %+v", limits)
			}
		})
	}
	Virtual(t, "a new key is tried at once", func(t *testing.T) {
		c := Pair(weir.Policy{}, 1)
		r := RigFor(t, c, Keyed("new"))
		for range 3 {
			r.Chat(Plain).Want(t, 502)
		}
		c.Providers["a"] = weir.Provider{BaseURL: "http://a/v1", APIKey: "new"}
		r.MustReload(t, c)
		r.Chat(Plain).Want(t, 200)
		changes := r.EventsOf(weir.EventBreaker)
		Equal(t, "the end of the trouble is told", changes[len(changes)-1].Breaker, weir.BreakerClosed)
	})
}

func TestAReloadUnderTheWildcard(t *testing.T) {
	limited := func(rpm int) weir.Config {
		c := Pair(weir.Policy{}, 1)
		c.Routes = nil
		c.Models = map[string]weir.Model{"*": {Provider: "a", Policy: weir.Policy{Limits: weir.Limits{RPM: new(rpm)}}}}
		return c
	}
	Virtual(t, "reaches the calls that wait", func(t *testing.T) {
		r := RigFor(t, limited(30), Healthy())
		time.AfterFunc(second, func() { r.MustReload(t, limited(6000)) })
		WantAllWhole(t, r.Crowd(20, 0, Plain))
		Between(t, "took", time.Since(r.Began), second, 2*second)
	})
	Virtual(t, "is not undone by a slow upload, which keeps its own configuration", func(t *testing.T) {
		r := RigFor(t, limited(30), Healthy())
		body, upload := io.Pipe()
		req, _ := http.NewRequest(http.MethodPost, ChatPath, body)
		replied := make(chan Reply)
		go func() { replied <- Do(r, req) }()
		time.Sleep(second)

		next := limited(6000)
		next.Providers["a"] = weir.Provider{BaseURL: "http://a/v2"}
		r.MustReload(t, next)
		r.Chat(Plain).Want(t, 200)
		_, _ = io.WriteString(upload, Plain)
		upload.Close()
		(<-replied).Want(t, 200)
		Equal(t, "its path", r.Sent()[1].Path, ChatPath)
		Equal(t, "the limit", r.Snapshot().Models[0].Limits[0].Limit, 6000)
	})
}
