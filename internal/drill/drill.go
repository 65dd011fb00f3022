package drill

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/weirtest"
)

// The usual pace of a healthy simulated model.
const (
	simulatedFirstToken      = 500 * time.Millisecond
	simulatedTokensPerSecond = 80
)

// simulatedModel is one configured model, with a simulated provider that serves nothing else.
type simulatedModel struct {
	provider *weirtest.Provider
	price    *weir.Price // nil if the configuration gives none
	// planned counts the calls that got as far as the provider's quota.
	planned *atomic.Int64
}

// billed returns the number of calls that the provider began to answer.
func (m simulatedModel) billed() int {
	return int(m.planned.Load()) - m.provider.Stats().Refused
}

// drill plays one scenario twice at the same time: straight to the first model, and through the
// engine. The two share no provider.
func (p *Plan) drill(ctx context.Context, clk clock.Clock, s *scenario) (Result, error) {
	config, network, models := p.sandbox(s)
	seen := newSymptoms()
	config.Base = network
	config.Store = &fleet.Alone{Time: clk}
	config.OnEvent = seen.observe
	engine, err := weir.New(config)
	if err != nil {
		return Result{}, err
	}
	defer engine.Close()

	direct := p.simulate(p.firstModel(), s)
	sdk := Plain{Base: direct.provider}

	arrivals := s.traffic(p.Trace, p.Rate, p.Duration)
	patience := s.patience(p.Patience)
	var without, with Outcome
	var wg sync.WaitGroup
	wg.Go(func() { without = Play(ctx, clk, sdk, p.Format, p.Model, arrivals, patience) })
	wg.Go(func() { with = Play(ctx, clk, engine, p.Format, p.Model, arrivals, patience) })
	wg.Wait()

	result := Result{
		Name:     s.name,
		Story:    s.story,
		Without:  newFigures(&without, p.Duration, direct),
		With:     newFigures(&with, p.Duration, models...),
		Findings: p.diagnose(s, seen, &with),
		Missed:   p.missedThresholds(&with),
	}
	result.Verdict = result.judge()
	return result, nil
}

// sandbox returns a copy of the plan's configuration in which each model has a simulated provider of
// its own, together with the network that reaches those providers. Only the defaults, models and
// routes are carried over, so there is no key, address, alert or store to touch.
func (p *Plan) sandbox(s *scenario) (weir.Config, hosts, []simulatedModel) {
	config := weir.Config{
		Defaults:  p.Config.Defaults,
		Providers: map[string]weir.Provider{},
		Models:    map[string]weir.Model{},
		Routes:    p.Config.Routes,
	}
	network := hosts{}
	var models []simulatedModel
	for name, model := range p.Config.Models {
		host := fmt.Sprint("model", len(models))
		actual := p.Config.Providers[model.Provider]
		config.Providers[host] = weir.Provider{
			BaseURL:     "http://" + host + "/v1",
			API:         actual.API,
			Vendor:      actual.Vendor,
			StreamUsage: actual.StreamUsage,
		}
		model.Provider = host
		config.Models[name] = model

		simulated := p.simulate(name, s)
		network[host] = simulated.provider
		models = append(models, simulated)
	}
	return config, network, models
}

// simulate gives the named model a new provider, whose quota is the model's configured limits. If it
// is the first model, the scenario then makes it misbehave.
func (p *Plan) simulate(name string, s *scenario) simulatedModel {
	model := p.Config.Models[name]
	config := weirtest.Config{
		Quota: weirtest.Quota{
			RPM:         orZero(model.Limits.RPM),
			RPD:         orZero(model.Limits.RPD),
			TPM:         orZero(model.Limits.TPM),
			Concurrency: orZero(model.Limits.Concurrency),
		},
		// No arrival asks for more than this, so each call's own cap decides its length.
		OutputTokens:    maxTraceTokens,
		FirstToken:      simulatedFirstToken,
		TokensPerSecond: simulatedTokensPerSecond,
		Spread:          0.3,
	}
	if name == p.firstModel() {
		s.apply(&config, p.Rate, p.Duration)
	}
	planned := countPlans(&config)
	return simulatedModel{provider: weirtest.New(config), price: model.Price, planned: planned}
}

// countPlans makes a simulator count the answers that it plans, which it does just before it asks its quota.
func countPlans(config *weirtest.Config) *atomic.Int64 {
	count := new(atomic.Int64)
	adjust := config.Plan
	config.Plan = func(call weirtest.Call, plan weirtest.Plan) weirtest.Plan {
		count.Add(1)
		if adjust == nil {
			return plan
		}
		return adjust(call, plan)
	}
	return count
}

// missedThresholds describes each threshold that the outcome missed.
func (p *Plan) missedThresholds(o *Outcome) []string {
	missed := []string{} // The JSON report has an empty list, not null.
	if percent := percentAnswered(o); percent < p.MinAnswered {
		missed = append(missed, fmt.Sprintf("%s were answered, under %v%%", percentCell(percent), p.MinAnswered))
	}
	switch p95 := o.Latency(0.95); {
	case p.MaxP95 == 0:
	case o.Answered == 0:
		missed = append(missed, fmt.Sprintf("no call was answered, within %v or at all", p.MaxP95))
	case p95 > p.MaxP95:
		missed = append(missed, fmt.Sprintf("the p95 was %v, over %v", p95.Round(100*time.Millisecond), p.MaxP95))
	}
	return missed
}
