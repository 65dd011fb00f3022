package drill

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/weirtest"
)

const sdkRetries = 2 // what the official SDKs do without Weir

// hosts sends each request to the provider of its host.
type hosts map[string]*weirtest.Provider

func (h hosts) RoundTrip(r *http.Request) (*http.Response, error) { return h[r.URL.Host].RoundTrip(r) }

// drill plays one scenario twice over: straight to the first model, and through the engine.
func (p *Plan) drill(ctx context.Context, c clock.Clock, s *scenario) (Result, error) {
	// Only models and routes are carried over, so there is no key, address, alert or store to touch.
	config := weir.Config{Defaults: p.Config.Defaults, Providers: map[string]weir.Provider{}, Models: maps.Clone(p.Config.Models), Routes: p.Config.Routes}
	behind, priced := hosts{}, map[*weirtest.Provider]*weir.Price{}
	for name, m := range config.Models {
		host, actual := fmt.Sprint("model", len(behind)), p.Config.Providers[m.Provider]
		config.Providers[host] = weir.Provider{BaseURL: "http://" + host + "/v1", API: actual.API, Vendor: actual.Vendor, StreamUsage: actual.StreamUsage}
		m.Provider, behind[host] = host, p.simulate(name, s)
		config.Models[name], priced[behind[host]] = m, m.Price
	}
	seen := newSymptoms()
	config.Base, config.OnEvent = Timed{behind, c}, seen.observe
	engine, err := weir.New(config)
	if err != nil {
		return Result{}, err
	}
	defer engine.Close()

	r, arrivals, alone := Result{Name: s.name, Story: s.story}, s.traffic(p.Trace, p.Rate, p.Duration), p.simulate(p.chain[0], s)
	var wg sync.WaitGroup
	wg.Go(func() {
		outcome := Play(ctx, c, Plain{alone, sdkRetries}, p.Model, arrivals, p.Patience)
		r.Without = p.figures(&outcome, map[*weirtest.Provider]*weir.Price{alone: p.Config.Models[p.chain[0]].Price})
	})
	outcome := Play(ctx, c, engine, p.Model, arrivals, p.Patience)
	wg.Wait()
	r.With, r.Findings, r.Missed = p.figures(&outcome, priced), p.diagnose(s, seen, &outcome), []string{}
	if r.With.Answered < p.MinAnswered {
		r.Missed = append(r.Missed, fmt.Sprintf("%.1f%% were answered, under %v%%", r.With.Answered, p.MinAnswered))
	}
	if p95 := outcome.Latency(0.95); p.MaxP95 > 0 && (p95 > p.MaxP95 || outcome.Answered == 0) {
		r.Missed = append(r.Missed, fmt.Sprintf("the p95 was %v, over %v", p95.Round(100*time.Millisecond), p.MaxP95))
	}
	return r, nil
}

// simulate returns a provider for a model, whose quota is the model's configured limits.
func (p *Plan) simulate(name string, s *scenario) *weirtest.Provider {
	l := p.Config.Models[name].Limits
	c := weirtest.Config{
		Quota:        weirtest.Quota{RPM: setting(l.RPM), RPD: setting(l.RPD), TPM: setting(l.TPM), Concurrency: setting(l.Concurrency)},
		OutputTokens: maxTraceTokens, // each call's cap is its length
		FirstToken:   500 * time.Millisecond, TokensPerSecond: 80, Spread: 0.3,
	}
	if name == p.chain[0] {
		s.apply(&c, p.Rate, p.Duration)
	}
	return weirtest.New(c)
}

// figures counts calls and cost as the providers saw them.
func (p *Plan) figures(o *Outcome, providers map[*weirtest.Provider]*weir.Price) Figures {
	f := Figures{
		Calls: len(o.calls), Answered: 100 * float64(o.Answered) / float64(len(o.calls)), Broken: o.Silent,
		P50: o.Latency(0.5).Seconds(), P95: o.Latency(0.95).Seconds(), Wasted: -o.Answered, Timeline: make([]Slice, timelineSlices),
	}
	for provider, price := range providers {
		stats := provider.Stats()
		if f.Wasted += stats.Calls; price != nil {
			f.Cost += price.Cost(weir.Usage{Input: stats.InputTokens, Output: stats.OutputTokens})
		} else if stats.InputTokens > 0 {
			f.Unpriced = true
		}
	}
	for _, c := range o.calls {
		s := &f.Timeline[min(int(c.at*timelineSlices/p.Duration), timelineSlices-1)]
		if c.answered {
			s.Answered, s.Slowest = s.Answered+1, max(s.Slowest, c.took.Seconds())
		} else {
			s.Failed++
		}
	}
	return f
}
