package schedule

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/weirtest"
)

// These headers tell a provider the length of a call's answer, and its time in nanoseconds when all is well.
// They are then the same whichever client sends the call, and neither client can know them beforehand.
const (
	answerTokensHeader = "Answer-Tokens"
	usualTimeHeader    = "Usual-Time"
)

// The network takes from one to two times its latency each way, so calls arrive unevenly and refusals come late.
const (
	internetLatency = 20 * time.Millisecond
	localLatency    = time.Millisecond
)

// A behaviour is how a provider treats calls. The zero value is a healthy one with no limit.
type behaviour struct {
	quota  weirtest.Quota
	script weirtest.Script
	// slowdown, unless zero, multiplies the time of the calls that arrive in the middle third of span.
	slowdown time.Duration
	// workers, unless zero, is how many calls it works on at once. The others wait inside it, with no error.
	workers int
	// local puts it on the caller's own network, as a self-hosted server is.
	local bool
}

// A provider is a simulator with a behaviour, and the network that leads to it.
type provider struct {
	behaviour
	simulator *weirtest.Provider
	random    *retry.Source
	working   chan struct{} // holds an element for each busy worker; nil if there is no bound on them
	billed    atomic.Int64  // the calls that were not turned away with an error status
}

func newProvider(b behaviour, random *retry.Source) *provider {
	p := &provider{behaviour: b, random: random}
	p.simulator = weirtest.New(weirtest.Config{Quota: b.quota, Script: b.script, Plan: p.plan})
	if b.workers > 0 {
		p.working = make(chan struct{}, b.workers)
	}
	return p
}

// plan gives a call the length that it asks for, and its usual time unless the provider is slow.
func (p *provider) plan(c weirtest.Call, plan weirtest.Plan) weirtest.Plan {
	plan.OutputTokens = int(numberIn(c.Header, answerTokensHeader))
	plan.FirstToken = firstToken
	plan.Duration = time.Duration(numberIn(c.Header, usualTimeHeader))
	if p.slowdown > 0 && inMiddleThird(c.Elapsed) {
		plan.FirstToken *= p.slowdown
		plan.Duration *= p.slowdown
	}
	return plan
}

func numberIn(h http.Header, name string) int64 {
	n, err := strconv.ParseInt(h.Get(name), 10, 64)
	if err != nil {
		panic(name + " did not reach the provider")
	}
	return n
}

func inMiddleThird(at time.Duration) bool { return at >= span/3 && at < 2*span/3 }

// RoundTrip bills every call that is not turned away, even one whose caller leaves before work on it begins.
func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	if !p.travel(r.Context()) {
		return nil, r.Context().Err()
	}
	resp, err := p.serve(r)
	turnedAway := err == nil && resp.StatusCode != http.StatusOK
	if !turnedAway {
		p.billed.Add(1)
	}
	p.travel(r.Context())
	return resp, err
}

// travel waits for one way across the network, and reports whether the caller is still there.
func (p *provider) travel(ctx context.Context) bool {
	latency := internetLatency
	if p.local {
		latency = localLatency
	}
	var virtual clock.Clock
	return virtual.Sleep(ctx, time.Duration((1+p.random.Float64())*float64(latency)))
}

// serve waits for a worker, which then stays with the call until its reply is closed.
func (p *provider) serve(r *http.Request) (*http.Response, error) {
	if p.working == nil {
		return p.simulator.RoundTrip(r)
	}
	select {
	case p.working <- struct{}{}:
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	release := sync.OnceFunc(func() { <-p.working })
	resp, err := p.simulator.RoundTrip(r)
	if err != nil {
		release()
		return nil, err
	}
	resp.Body = workerBody{ReadCloser: resp.Body, release: release}
	return resp, nil
}

// workerBody frees a worker when it is closed.
type workerBody struct {
	io.ReadCloser
	release func()
}

func (b workerBody) Close() error {
	b.release()
	return b.ReadCloser.Close()
}

// A network sends each request to the provider of its host.
type network map[string]*provider

func (n network) RoundTrip(r *http.Request) (*http.Response, error) {
	return n[r.URL.Host].RoundTrip(r)
}

func (n network) billed() int {
	total := 0
	for _, p := range n {
		total += int(p.billed.Load())
	}
	return total
}
