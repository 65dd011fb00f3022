package weirredis

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// These tests play the same traffic through one Transport with no store, and through two that share a Redis.
// They run on virtual time, so a busy machine changes nothing.

const (
	loadSpan       = 6 * time.Minute
	loadGap        = time.Second / 3 // between calls
	loadPatience   = 30 * time.Second
	loadAnswerTime = 2 * time.Second
)

// A load is the providers that the traffic meets. The route tries them in order.
type load []weirtest.Config

// felt is what a load's callers felt.
type felt struct {
	answered float64       // percent of the calls
	inVain   float64       // percent of the accepted calls that gave no caller an answer
	median   time.Duration // of the answered calls
	p95      time.Duration
}

// byHost sends each request to the provider of its host.
type byHost map[string]*weirtest.Provider

func (h byHost) RoundTrip(r *http.Request) (*http.Response, error) { return h[r.URL.Host].RoundTrip(r) }

// config returns a configuration with one route, and the new providers behind it.
func (l load) config() (weir.Config, byHost) {
	providers := byHost{}
	config := weir.Config{Base: providers, Providers: map[string]weir.Provider{}, Models: map[string]weir.Model{}}
	var route weir.Route
	for i, behaviour := range l {
		name := fmt.Sprint("m", i)
		providers[name] = weirtest.New(behaviour)
		config.Providers[name] = weir.Provider{BaseURL: "http://" + name + "/v1"}
		config.Models[name] = weir.Model{Provider: name}
		route.Models = append(route.Models, name)
	}
	config.Routes = map[string]weir.Route{"chat": route}
	return config, providers
}

// play sends the traffic to so many replicas in turn. A single one has no store.
func (l load) play(t *testing.T, replicas int) felt {
	var result felt
	synctest.Test(t, func(t *testing.T) {
		config, providers := l.config()
		redis := newVirtualRedis(t)
		transports := make([]*weir.Transport, replicas)
		for i := range transports {
			if replicas > 1 {
				config.Store = openVirtual(t, redis, Options{OnChange: failIfLost(t)})
			}
			transport, err := weir.New(config)
			if err != nil {
				t.Fatal(err)
			}
			defer transport.Close()
			transports[i] = transport
		}

		result = sumUp(sendTraffic(t.Context(), transports), providers)
		if replicas > 1 && len(redis.Keys()) == 0 {
			t.Error("the replicas kept nothing in Redis")
		}
	})
	return result
}

const loadCalls = int(loadSpan / loadGap)

// sendTraffic returns how long each answered call took, in ascending order.
func sendTraffic(ctx context.Context, transports []*weir.Transport) []time.Duration {
	var (
		callers sync.WaitGroup
		mu      sync.Mutex // guards times
		times   []time.Duration
	)
	for i := range loadCalls {
		callers.Go(func() {
			began := time.Now()
			if answeredInTime(ctx, transports[i%len(transports)], i) {
				mu.Lock()
				defer mu.Unlock()
				times = append(times, time.Since(began))
			}
		})
		time.Sleep(loadGap)
	}
	callers.Wait()
	synctest.Wait()
	slices.Sort(times)
	return times
}

// answeredInTime makes call number n for a caller that states no deadline, and hangs up after loadPatience.
func answeredInTime(ctx context.Context, transport *weir.Transport, n int) bool {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	timer := time.AfterFunc(loadPatience, hangUp)
	defer timer.Stop()

	body := fmt.Sprintf(`{"model":"chat","messages":[{"role":"user","content":"question %d"}]}`, n)
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://gateway/v1/chat/completions", strings.NewReader(body))
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return err == nil && resp.StatusCode == http.StatusOK
}

func sumUp(times []time.Duration, providers byHost) felt {
	answers := len(times)
	if answers == 0 {
		return felt{}
	}
	accepted := 0
	for _, p := range providers {
		stats := p.Stats()
		accepted += stats.Calls - stats.Refused
	}
	return felt{
		answered: 100 * float64(answers) / float64(loadCalls),
		inVain:   100 * float64(accepted-answers) / float64(accepted),
		median:   times[answers/2],
		p95:      times[answers*95/100],
	}
}

// playBoth plays a load on one replica and on two, and checks that two answer about as many as one.
func (l load) playBoth(t *testing.T) map[string]felt {
	const tolerance = 2 // percentage points
	one := l.play(t, 1)
	two := l.play(t, 2)
	t.Logf("one replica: %+v; two: %+v", one, two)
	if two.answered < one.answered-tolerance {
		t.Errorf("two replicas answered %.1f%%, and one %.1f%%", two.answered, one.answered)
	}
	return map[string]felt{"one replica": one, "two replicas": two}
}

func TestTwoReplicasShedAsOneDoes(t *testing.T) {
	testenv.Simulation(t)
	// The quota carries two thirds of the calls, and nearly all of it must become answers.
	rationed := weirtest.Config{Quota: weirtest.Quota{RPM: 120, Burst: 30}, FirstToken: loadAnswerTime}
	for who, f := range (load{rationed}).playBoth(t) {
		if f.answered < 65 || f.inVain > 3 || f.median > loadAnswerTime+5*time.Second {
			t.Errorf("%s: %+v", who, f)
		}
	}
}

func TestTwoReplicasLeaveASlowModelAsOneDoes(t *testing.T) {
	testenv.Simulation(t)
	healthy := weirtest.Config{FirstToken: loadAnswerTime}
	inMiddleThird := func(at time.Duration) bool { return at >= loadSpan/3 && at < 2*loadSpan/3 }
	for name, slowdown := range map[string]time.Duration{"crawling": 12, "hung": 10_000} {
		t.Run(name, func(t *testing.T) {
			primary := healthy
			primary.Plan = func(c weirtest.Call, p weirtest.Plan) weirtest.Plan {
				if inMiddleThird(c.Elapsed) {
					p.FirstToken *= slowdown
					p.Duration *= slowdown
				}
				return p
			}
			for who, f := range (load{primary, healthy}).playBoth(t) {
				if f.answered < 99 || f.inVain > 10 || f.p95 > loadAnswerTime+10*time.Second {
					t.Errorf("%s: %+v", who, f)
				}
			}
		})
	}
}

func TestReplicasThatNameAModelDifferentlyKeepToOneLimit(t *testing.T) {
	const rpm, span = 30, 2 * time.Minute
	synctest.Test(t, func(t *testing.T) {
		redis := newVirtualRedis(t)
		provider := weirtest.New(weirtest.Config{})
		ctx, stop := context.WithTimeout(t.Context(), span)
		defer stop()

		var callers sync.WaitGroup
		for _, listedAs := range []string{"before", "after", "real-name"} {
			limits := weir.Policy{Limits: weir.Limits{RPM: new(rpm)}}
			transport, err := weir.New(weir.Config{
				Base:      provider,
				Store:     openVirtual(t, redis, Options{OnChange: failIfLost(t)}),
				Providers: map[string]weir.Provider{"p": {BaseURL: "http://p/v1", APIKey: "key"}},
				Models:    map[string]weir.Model{listedAs: {Provider: "p", Name: "real-name", Policy: limits}},
				Routes:    map[string]weir.Route{"chat": {Models: []string{listedAs}}},
			})
			if err != nil {
				t.Fatal(err)
			}
			callers.Go(func() {
				for answeredInTime(ctx, transport, 0) {
					time.Sleep(time.Millisecond)
				}
			})
		}
		callers.Wait()

		const possible = rpm * int(span/time.Minute)
		if calls := provider.Stats().Calls; calls > possible || calls < possible*9/10 {
			t.Errorf("the provider had %d calls, under a limit of %d", calls, possible)
		}
	})
}
