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
	"slices"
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

// These are the limits that the soak checks are never passed.
const (
	soakSlots = 3    // of the model "narrow"
	soakRPM   = 1200 // of the model "paced"
	soakBurst = 20
)

// soakConfig returns version 0 or 1 of a file. The provider p has no key, so each caller's key has state
// of its own. The short timeouts end the provider's stalls. A healthy attempt that misses one on a busy
// machine is retried or fails openly, and the soak allows both.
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
	weirtest.Status(400), weirtest.Status(500), weirtest.Status(503), weirtest.Status(529),
	weirtest.Status(429), weirtest.Status(429).WithHeader("Retry-After-Ms", "2"),
	weirtest.Drop(), weirtest.BlackHole(), weirtest.NoDone(), weirtest.Drip(time.Millisecond),
	weirtest.ResetAfter(0), weirtest.ResetAfter(5), weirtest.TearAfter(5),
	weirtest.EndAfter(0), weirtest.EndAfter(5), weirtest.ErrorAfter(0), weirtest.ErrorAfter(5),
	weirtest.StallAfter(0, 50*time.Millisecond), weirtest.StallAfter(5, 0),
}

// newNameFaults adds the faults that park a model. Only names that are never used again get them.
var newNameFaults = slices.Concat(soakFaults, []weirtest.Fault{weirtest.Status(401), weirtest.NoCredit()})

// soak is a gateway on real sockets, and what has been seen on either side of it.
type soak struct {
	*testing.T
	url    string
	client *http.Transport

	arrived, ended            atomic.Int64 // at the gateway
	whole, failed, left       atomic.Int64 // for the callers
	narrow, narrowPeak, paced atomic.Int64 // at the provider
}

// script is the provider's: it counts what the limits should bound, and gives one call in ten a fault.
func (s *soak) script(c weirtest.Call) weirtest.Fault {
	faults := newNameFaults
	switch c.Model {
	case "narrow":
		// It has no faults: a call that Weir gave up on would linger here, and look like one too many.
		n := s.narrow.Add(1)
		s.narrowPeak.Store(max(s.narrowPeak.Load(), n))
		time.Sleep(2 * time.Millisecond)
		s.narrow.Add(-1)
		return weirtest.Fault{}
	case "paced":
		s.paced.Add(1)
		faults = soakFaults
	case "a", "b":
		faults = soakFaults
	}
	rng := rand.New(rand.NewPCG(1, uint64(c.Seq)))
	if rng.IntN(10) == 0 {
		return faults[rng.IntN(len(faults))]
	}
	return weirtest.Fault{}
}

// call makes request number n, and checks that what looks whole is.
func (s *soak) call(n int, model string) {
	rng := rand.New(rand.NewPCG(2, uint64(n)))
	ctx, cancel := context.WithCancel(s.Context())
	defer cancel()
	if rng.IntN(30) == 0 && model != "narrow" {
		defer time.AfterFunc(time.Duration(rng.IntN(5000))*time.Microsecond, cancel).Stop()
	}
	size := rng.IntN(2000)
	if rng.IntN(200) == 0 {
		size = 300_000
	}
	body := fmt.Sprintf(`{"model":%q,"stream":%t,"messages":[{"role":"user","content":"%d %s"}]}`,
		model, rng.IntN(2) == 0, n, strings.Repeat("x", size))
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.url+chatPath, strings.NewReader(body))
	if rng.IntN(4) == 0 {
		req.Header.Set("Authorization", fmt.Sprint("Bearer key-", n))
	}
	resp, err := s.client.RoundTrip(req)
	var reply []byte
	if err == nil {
		if rng.IntN(50) == 0 {
			time.Sleep(30 * time.Millisecond)
		}
		reply, err = io.ReadAll(resp.Body)
		resp.Body.Close()
	}

	text := []byte(gjson.GetBytes(reply, "choices.0.message.content").Str)
	for line := range strings.Lines(string(reply)) {
		text = append(text, gjson.Get(strings.TrimPrefix(line, "data:"), "choices.0.delta.content").Str...)
	}
	told := strings.Contains(string(reply), `{"error":`)
	switch {
	case err != nil && ctx.Err() != nil:
		s.left.Add(1)
	case told && (err != nil) == (resp.StatusCode == http.StatusOK):
		// A failure that comes too late for its status must end the body short.
		s.failed.Add(1)
	case err == nil && resp.StatusCode == http.StatusOK && string(text) == weirtest.Text(16):
		s.whole.Add(1)
	default:
		s.Errorf("request %d to %s: error %v, or a broken answer that looks whole: %s", n, model, err, reply)
	}
}

// load makes the requests numbered from+1 to to, 64 at a time.
func (s *soak) load(from, to int, model func(n int) string) {
	var next atomic.Int64
	var wg sync.WaitGroup
	for range 64 {
		wg.Go(func() {
			for !s.Failed() {
				n := from + int(next.Add(1))
				if n > to {
					return
				}
				s.call(n, model(n))
			}
		})
	}
	wg.Wait()
}

func newName(n int) string { return fmt.Sprint("model-", n) }

// usualModel returns what request number n asks for, in a mix of all the models and routes.
func usualModel(n int) string {
	switch {
	case n%100 == 0:
		return "paced"
	case n%20 == 1:
		return "narrow"
	}
	return []string{"chat", "chat", "whole", newName(n)}[n%4]
}

type footprint struct{ heapMB, goroutines, files int }

func measure() footprint {
	var m runtime.MemStats
	runtime.GC()
	runtime.GC() // which also empties the pools
	runtime.ReadMemStats(&m)
	files, _ := os.ReadDir("/dev/fd")
	return footprint{heapMB: int(m.HeapAlloc >> 20), goroutines: runtime.NumGoroutine(), files: len(files)}
}

func TestSoak(t *testing.T) {
	s := &soak{T: t, client: &http.Transport{MaxIdleConnsPerHost: 64}}
	provider := httptest.NewServer(weirtest.New(weirtest.Config{Script: s.script}))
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
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.arrived.Add(1)
		g.ServeHTTP(w, r)
	}))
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

	// The heap is meant to stay where it is once the bounded tables are full. New names fill those of names and
	// keys. The usual traffic, for a tenth of the run's length, fills the record of calls and the dashboard's.
	const names = 4500
	warmUp := names + *soakRequests/10
	began := time.Now()
	s.load(0, names, newName)
	s.load(names, warmUp, usualModel)
	warm := rest()

	ctx, stop := context.WithCancel(t.Context())
	var reloading sync.WaitGroup
	reloads := 0
	reloading.Go(func() {
		for ctx.Err() == nil {
			reloads++
			g.Reload(func() (config.File, error) { return soakConfig(provider.URL, reloads%2) })
			time.Sleep(100 * time.Millisecond)
		}
	})
	s.load(warmUp, warmUp+*soakRequests, usualModel)
	stop()
	reloading.Wait()
	end := rest()
	took := time.Since(began)

	whole, failed, left := s.whole.Load(), s.failed.Load(), s.left.Load()
	t.Logf("%d whole, %d failed openly and %d left by their callers, in %v with %d reloads",
		whole, failed, left, took.Round(time.Second), reloads)
	t.Logf("at the start %+v, warm %+v, at the end %+v", idle, warm, end)
	if sent := int64(warmUp + *soakRequests); whole+failed+left != sent {
		t.Errorf("%d requests were sent, and %d had an outcome", sent, whole+failed+left)
	}
	if s.arrived.Load() != s.ended.Load() {
		t.Errorf("%d requests arrived, and %d ended", s.arrived.Load(), s.ended.Load())
	}
	if whole < failed {
		t.Error("more requests failed than were answered")
	}
	if peak := s.narrowPeak.Load(); peak > soakSlots {
		t.Errorf("%d calls at once, of %d allowed", peak, soakSlots)
	}
	if most := soakBurst + int64(soakRPM*took.Minutes()); s.paced.Load() > most {
		t.Errorf("%d paced calls, of %d allowed", s.paced.Load(), most)
	}
	if err := g.reloadFailed.err(); err != nil {
		t.Errorf("a reload was refused: %v", err)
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
