// Package dashboard keeps the gateway's recent history, and serves the page that shows it.
package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/label"
)

// maxNames bounds each of the models, routes and clients that are counted apart.
const maxNames = 256

// Board is fed events and snapshots. It is safe for concurrent use.
type Board struct {
	mu                      sync.Mutex // guards the rest
	since                   time.Time
	all                     Tally
	models, routes, clients tallies
	history                 history
	troubles                troubles
}

// New returns a Board that has seen nothing.
func New() *Board {
	b := &Board{since: time.Now()}
	for _, t := range []*tallies{&b.models, &b.routes, &b.clients} {
		*t = tallies{label.Set{Most: maxNames}, map[string]*Tally{}}
	}
	return b
}

// Tally is what has happened since the start, in exact figures.
type Tally struct {
	// Calls leaves out those that the caller spoiled or left. FirstTry counts those answered by a first attempt.
	Calls    int `json:"calls"`
	Answered int `json:"answered"`
	FirstTry int `json:"first_try"`
	Attempts int `json:"attempts"`

	InputTokens      int `json:"input_tokens"`
	CacheReadTokens  int `json:"cache_read_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens"`
	OutputTokens     int `json:"output_tokens"`
	ReasoningTokens  int `json:"reasoning_tokens"`
	UnpricedTokens   int `json:"unpriced_tokens"`

	// Cost includes the others, which overlap.
	Cost          weir.USD `json:"cost"`
	EstimatedCost weir.USD `json:"estimated_cost"`
	RetryCost     weir.USD `json:"retry_cost"`
	FallbackCost  weir.USD `json:"fallback_cost"`
	HedgeCost     weir.USD `json:"hedge_cost"`
}

// counts reports whether a call or an attempt says something about the service that callers get.
func counts(e *weir.Event) bool {
	return e.Verdict != weir.CallerFault && e.Reason != string(weir.Abandoned) && e.Operation != ""
}

func (t *Tally) add(e *weir.Event) {
	if e.Kind == weir.EventCall {
		if !counts(e) {
			return
		}
		if t.Calls++; e.Verdict == weir.OK {
			if t.Answered++; e.Role == weir.RoleFirst {
				t.FirstTry++
			}
		}
		return
	}
	u := &e.Usage
	t.Attempts++
	t.InputTokens += u.Input
	t.CacheReadTokens += u.CacheRead
	t.CacheWriteTokens += u.CacheWrite
	t.OutputTokens += u.Output
	t.ReasoningTokens += u.Reasoning
	if u.Unpriced {
		t.UnpricedTokens += u.Input + u.CacheRead + u.CacheWrite + u.Output
	}
	if t.Cost += u.Cost; u.Estimated {
		t.EstimatedCost += u.Cost
	}
	switch e.Role {
	case weir.RoleRetry:
		t.RetryCost += u.Cost
	case weir.RoleFallback:
		t.FallbackCost += u.Cost
	case weir.RoleHedge:
		t.HedgeCost += u.Cost
	}
}

type tallies struct {
	names label.Set
	of    map[string]*Tally
}

func (ts *tallies) add(name string, e *weir.Event) {
	if name == "" {
		return
	}
	name = ts.names.Of(name)
	t := ts.of[name]
	if t == nil {
		t = new(Tally)
		ts.of[name] = t
	}
	t.add(e)
}

func (ts *tallies) copy() map[string]Tally {
	all := make(map[string]Tally, len(ts.of))
	for name, t := range ts.of {
		all[name] = *t
	}
	return all
}

// Observe takes note of an event. It is meant for weir.Config.OnEvent.
func (b *Board) Observe(_ context.Context, e weir.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.troubles.add(&e)
	if e.Kind == weir.EventAttempt || e.Kind == weir.EventCall {
		b.all.add(&e)
		b.models.add(e.Model, &e)
		b.routes.add(e.Route, &e)
		b.clients.add(e.Client, &e)
		b.history.add(&e)
	}
}

// Totals is the tallies since the process began.
type Totals struct {
	Since   time.Time        `json:"since"`
	All     Tally            `json:"all"`
	Models  map[string]Tally `json:"models"`
	Routes  map[string]Tally `json:"routes"`
	Clients map[string]Tally `json:"clients"`
}

// Totals returns the tallies.
func (b *Board) Totals() Totals {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Totals{b.since, b.all, b.models.copy(), b.routes.copy(), b.clients.copy()}
}

// Run samples t for the charts until ctx ends.
func (b *Board) Run(ctx context.Context, t *weir.Transport) {
	ticker := time.NewTicker(sampleEvery)
	defer ticker.Stop()
	for {
		s := t.Snapshot()
		b.mu.Lock()
		b.history.sample(s, b.all)
		b.mu.Unlock()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
