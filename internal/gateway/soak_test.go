package gateway

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

var soakRequests = flag.Int("soak", 6000, "the number of requests in the soak")

const soakSlots, soakRPM, soakBurst = 3, 1200, 20

// soakConfig is two versions of a file. The providers have no keys, so each caller's has state of its own.
func soakConfig(url string, version int) (config.File, error) {
	return parse(fmt.Sprintf(`
defaults:
  timeouts: {first_token: 300ms, idle: 300ms, attempt: 600ms}
  retry: {base_delay: 1ms, max_retries: %d}
  queue: {max_wait: 200ms, spill_after: 20ms}
providers:
  p: {base_url: %q, pool: {idle_connections: %d}}
  q: {base_url: %[2]q, api: anthropic, api_key: key}
models:
  a: {provider: p, price: {input: 1, output: 2}, hedge: {after: 100ms}}
  b: {provider: q}
  narrow: {provider: p, limits: {concurrency: %[4]d}, timeouts: {first_token: 0s, idle: 0s, attempt: 0s}}
  paced: {provider: p, limits: {rpm: %d, burst: %d}}
  "*": {provider: p}
routes:
  chat: {models: [a, b]}
  whole: {models: [a, b], stream: whole, order: balanced}
`, 2+version, url, 100+version, soakSlots, soakRPM, soakBurst))
}

var soakFaults = []weirtest.Fault{
	weirtest.Status(400), weirtest.Status(500), weirtest.Status(503), weirtest.Status(529), weirtest.Status(429),
	weirtest.Status(429).WithHeader("Retry-After-Ms", "2"), weirtest.Drop(), weirtest.BlackHole(), weirtest.NoDone(), weirtest.Drip(time.Millisecond),
	weirtest.ResetAfter(0), weirtest.ResetAfter(5), weirtest.TearAfter(5), weirtest.EndAfter(0), weirtest.EndAfter(5),
	weirtest.ErrorAfter(0), weirtest.ErrorAfter(5), weirtest.StallAfter(0, 50*time.Millisecond), weirtest.StallAfter(5, 0),
	weirtest.Status(401), weirtest.NoCredit(), // these park a model, so only new names get them
}

// soak is a gateway on real sockets, and what has been seen on either side of it.
type soak struct {
	*testing.T
	url    string
	client *http.Transport

	arrived, ended            atomic.Int64 // at the gateway
	whole, failed, left       atomic.Int64 // for the callers
	narrow, narrowPeak, paced atomic.Int64 // at the provider
}

func (s *soak) provider() http.Handler {
	provider := weirtest.New(weirtest.Config{Script: func(c weirtest.Call) (f weirtest.Fault) {
		dice, faults := rand.New(rand.NewPCG(1, uint64(c.Seq))), soakFaults
		switch c.Model {
		case "narrow": // a call that Weir gives up on would linger here, and look like one too many
			n := s.narrow.Add(1)
			s.narrowPeak.Store(max(s.narrowPeak.Load(), n))
			time.Sleep(2 * time.Millisecond)
			s.narrow.Add(-1)
			return f
		case "paced":
			s.paced.Add(1)
			fallthrough
		case "a", "b":
			faults = faults[:len(faults)-2]
		}
		if dice.IntN(10) == 0 {
			return faults[dice.IntN(len(faults))]
		}
		return f
	}})
	return provider
}

// call makes request number n, and checks that what looks whole is.
func (s *soak) call(n int, model string) {
	dice := rand.New(rand.NewPCG(2, uint64(n)))
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	if dice.IntN(30) == 0 && model != "narrow" {
		defer time.AfterFunc(time.Duration(dice.IntN(5000))*time.Microsecond, cancel).Stop()
	}
	size := map[bool]int{true: 300_000, false: dice.IntN(2000)}[dice.IntN(200) == 0]
	body := fmt.Sprintf(`{"model":%q,"stream":%t,"messages":[{"role":"user","content":"%d %s"}]}`, model, dice.IntN(2) == 0, n, strings.Repeat("x", size))
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.url+chatPath, strings.NewReader(body))
	if dice.IntN(4) == 0 {
		req.Header.Set("Authorization", fmt.Sprint("Bearer key-", n))
	}
	resp, err := s.client.RoundTrip(req)
	var reply []byte
	if err == nil {
		if dice.IntN(50) == 0 {
			time.Sleep(30 * time.Millisecond)
		}
		reply, err = io.ReadAll(resp.Body)
		resp.Body.Close()
	}

	text := []byte(gjson.GetBytes(reply, "choices.0.message.content").Str)
	for line := range strings.Lines(string(reply)) {
		text = append(text, gjson.Get(strings.TrimPrefix(line, "data:"), "choices.0.delta.content").Str...)
	}
	switch told := strings.Contains(string(reply), `{"error":`); {
	case err != nil && ctx.Err() != nil:
		s.left.Add(1)
	case err == nil && told:
		s.failed.Add(1)
	case err == nil && resp.StatusCode == http.StatusOK && string(text) == weirtest.Text(16):
		s.whole.Add(1)
	default:
		s.Errorf("request %d to %s: error %v, or a broken answer that looks whole: %s", n, model, err, reply)
	}
}

func (s *soak) load(from, to int, model func(n int) string) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for n := from + int(next.Add(1)); n <= to && !s.Failed(); n = from + int(next.Add(1)) {
				s.call(n, model(n))
			}
		})
	}
	wg.Wait()
}

type footprint struct{ heapMB, goroutines, files int }

func measure() footprint {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // which also empties the pools
	runtime.ReadMemStats(&m)
	files, _ := os.ReadDir("/dev/fd")
	return footprint{int(m.HeapAlloc >> 20), runtime.NumGoroutine(), len(files)}
}

func TestSoak(t *testing.T) {
	s := &soak{T: t, client: &http.Transport{MaxIdleConnsPerHost: 64}}
	provider := httptest.NewServer(s.provider())
	defer provider.Close()
	f, err := soakConfig(provider.URL, 0)
	if err != nil {
		t.Fatal(err)
	}
	f.OnEvent = func(_ context.Context, e weir.Event) {
		if e.Kind == weir.EventCall {
			s.ended.Add(1)
		}
	}
	g, err := New(f, slog.New(slog.NewTextHandler(io.Discard, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer g.Close()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.arrived.Add(1); g.ServeHTTP(w, r) }))
	defer server.Close()
	s.url = server.URL
	idle := measure()
	rest := func() (now footprint) {
		testenv.Eventually(t, "goroutines and sockets are as at the start", func() bool {
			s.client.CloseIdleConnections()
			g.engine.Close()
			now = measure()
			return now.goroutines <= idle.goroutines && now.files <= idle.files
		})
		return now
	}

	// The first names fill the bounded tables of names and keys, which is where the heap is meant to stay.
	const warmUp = 4500
	newName, began := func(n int) string { return fmt.Sprint("model-", n) }, time.Now()
	s.load(0, warmUp, newName)
	warm := rest()

	ctx, stop := context.WithCancel(t.Context())
	var reloading sync.WaitGroup
	reloads := 0
	reloading.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			reloads++
			g.Reload(func() (config.File, error) { return soakConfig(provider.URL, reloads%2) })
		}
	})
	s.load(warmUp, warmUp+*soakRequests, func(n int) string {
		switch {
		case n%100 == 0:
			return "paced"
		case n%20 == 1:
			return "narrow"
		}
		return []string{"chat", "chat", "whole", newName(n)}[n%4]
	})
	stop()
	reloading.Wait()
	end, took := rest(), time.Since(began)

	t.Logf("%d whole, %d failed openly and %d left by their callers, in %v with %d reloads; at the start %+v, warm %+v, at the end %+v",
		s.whole.Load(), s.failed.Load(), s.left.Load(), took.Round(time.Second), reloads, idle, warm, end)
	if s.whole.Load()+s.failed.Load()+s.left.Load() != int64(warmUp+*soakRequests) || s.arrived.Load() != s.ended.Load() || s.whole.Load() < s.failed.Load() {
		t.Errorf("%d requests arrived, and %d ended", s.arrived.Load(), s.ended.Load())
	}
	if most := soakBurst + int64(soakRPM*took.Minutes()); s.narrowPeak.Load() > soakSlots || s.paced.Load() > most || g.reloadFailed.Load() != nil {
		t.Errorf("%d at once, of %d allowed; %d paced, of %d", s.narrowPeak.Load(), soakSlots, s.paced.Load(), most)
	}
	for _, m := range g.engine.Snapshot().Models {
		if m.InFlight+m.Waiting > 0 {
			t.Errorf("still held: %+v", m)
		}
	}
	const conversations = 12 // MB, when that table is full
	if end.heapMB > warm.heapMB+conversations {
		t.Error("the heap has grown")
	}
}
