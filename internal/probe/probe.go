// Package probe finds out whether the models of a configuration really answer. It makes one tiny call to
// each through the engine, so that it meets the same keys, clouds, proxies and params as a call in service.
// Every defence that would hide a failure is off.
package probe

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/ping"
)

const (
	// atOnce bounds the models that are being called at one time.
	atOnce = 8
	// maxReply is how much of a reply is kept. Only an error's text is wanted.
	maxReply = 64 << 10
)

// Probe is the models of one configuration, and an engine on which to call them.
type Probe struct {
	targets []target // sorted by name
	engine  *weir.Transport
}

// New returns a probe of c, which is yet to call anything. It must be closed.
func New(c weir.Config) (*Probe, error) {
	c, err := c.Resolve()
	if err != nil {
		return nil, err
	}
	var targets []target
	for _, name := range slices.Sorted(maps.Keys(c.Models)) {
		m := c.Models[name]
		targets = append(targets, target{name: name, model: m, provider: c.Providers[m.Provider]})
	}
	engine, err := weir.New(undefended(c, targets))
	if err != nil {
		return nil, err
	}
	return &Probe{targets: targets, engine: engine}, nil
}

// Close releases the probe's connections.
func (p *Probe) Close() error { return p.engine.Close() }

// undefended returns c with each model that is to be called on its own: no route, retry, hedge or limit,
// and no store. What shapes a request or judges its reply is kept.
func undefended(c weir.Config, targets []target) weir.Config {
	c.Models = map[string]weir.Model{}
	for _, t := range targets {
		if t.whySkipped() != "" {
			continue
		}
		m := t.model
		m.Name = t.providersName()
		m.Fallback = ""
		m.Policy = weir.Policy{Deadline: m.Deadline, Timeouts: m.Timeouts, Rules: m.Rules}
		c.Models[t.alias()] = m
	}
	c.Defaults = weir.Policy{Retry: weir.Retry{MaxRetries: new(0), MaxThrottled: new(0)}}
	c.Routes = nil
	c.Clients = nil
	c.Store = nil
	c.OnEvent = noteEnd
	return c
}

// Calls returns how many models Run would call.
func (p *Probe) Calls() (n int) {
	for _, t := range p.targets {
		if t.whySkipped() == "" {
			n++
		}
	}
	return n
}

// Run calls the models, giving each at most timeout. It returns an error only if ctx ends first.
func (p *Probe) Run(ctx context.Context, timeout time.Duration) (Report, error) {
	report := make(Report, len(p.targets))
	slots := make(chan struct{}, atOnce)
	var running sync.WaitGroup
	for i, t := range p.targets {
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			ctx, cancel := context.WithTimeout(ctx, timeout)
			defer cancel()
			report[i] = p.probe(ctx, t)
		})
	}
	running.Wait()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}

	limits := map[string][]weir.LimitStatus{}
	for _, status := range p.engine.Snapshot().Models {
		limits[status.Model] = status.Limits
	}
	for i, t := range p.targets {
		report[i].addLimits(limits[t.alias()], t.model.Limits)
	}
	return report, nil
}

// probe calls one model.
func (p *Probe) probe(ctx context.Context, t target) Result {
	result := Result{Model: t.name, Provider: t.model.Provider}
	if why := t.whySkipped(); why != "" {
		return result.skipped(why)
	}

	o := p.ask(ctx, t)
	switch {
	case o.answered():
		result.State = Answered
		result.Took = o.end.Duration
		result.Notes = t.notesOn(o.question)
	case o.refusesKey() && !t.holdsKey():
		return result.skipped(needsCallersKey)
	default:
		d := diagnose(&o)
		result.State = Failed
		result.Finding = d.finding
		result.Notes = []string{t.withoutSecrets(o.evidence()), d.remedy}
	}
	return result
}

// ask puts a question to the model. Nothing in a configuration says what kind of model it is, so a refusal
// of the question's form, which is not billed, is followed by another form.
func (p *Probe) ask(ctx context.Context, t target) outcome {
	var first outcome
	for i, op := range t.operations() {
		o := p.call(ctx, t, ping.Question{Operation: op, OutputCap: t.firstCap()})
		if o.refusesCap() && o.question.OutputCap == ping.TinyCap {
			o = p.call(ctx, t, ping.Question{Operation: op, OutputCap: t.roomyCap()})
		}
		if !o.refusesOperation() {
			return o
		}
		if i == 0 {
			first = o
		}
	}
	return first // The likeliest form has the most telling refusal.
}

// call makes one call through the engine.
func (p *Probe) call(ctx context.Context, t target, q ping.Question) outcome {
	ended := make(chan weir.Event, 1) // A call has exactly one last event.
	resp, err := p.engine.RoundTrip(q.Request(context.WithValue(ctx, endKey{}, ended), t.alias()))
	if err != nil {
		// The engine returns an error only when the context has ended.
		return outcome{question: q, end: <-ended}
	}
	body, _ := io.ReadAll(io.LimitReader(resp.Body, maxReply)) // The event says whether it broke off.
	resp.Body.Close()

	o := outcome{question: q, end: <-ended}
	if resp.StatusCode >= http.StatusBadRequest {
		o.readError(resp, body)
	}
	return o
}

// endKey is the key in a call's context of the channel for its last event.
type endKey struct{}

func noteEnd(ctx context.Context, e weir.Event) {
	if ended, ok := ctx.Value(endKey{}).(chan weir.Event); ok && e.Kind == weir.EventCall {
		ended <- e
	}
}
