// Package dashboard keeps the gateway's recent history, and serves the page that shows it.
package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir"
)

// Board is all that the dashboard remembers. It is fed the engine's events, and samples the engine's
// state at intervals. From these it keeps two things: totals since the start (tally.go), and the last few
// minutes for the charts (history.go). Each is bounded, whatever names callers make up.
//
// It is safe for concurrent use.
type Board struct {
	mu      sync.Mutex // guards the rest
	since   time.Time
	all     Tally
	models  tallies
	routes  tallies
	clients tallies
	history history
}

// New returns a Board that has seen nothing.
func New() *Board {
	return &Board{
		since:   time.Now(),
		models:  newTallies(),
		routes:  newTallies(),
		clients: newTallies(),
		history: history{models: map[string]*track{}},
	}
}

// Observe takes note of an event. It is meant for weir.Config.OnEvent.
func (b *Board) Observe(_ context.Context, e weir.Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if e.Kind == weir.EventAttempt || e.Kind == weir.EventCall {
		b.all.add(&e)
		b.models.add(e.Model, &e)
		b.routes.add(e.Route, &e)
		b.clients.add(e.Client, &e)
	}
	if e.Kind == weir.EventAttempt {
		b.history.addAttempt(&e)
	}
}

// Totals is the tallies since the process began, all taken at one moment.
type Totals struct {
	Since   time.Time        `json:"since"`
	All     Tally            `json:"all"`
	Models  map[string]Tally `json:"models"`
	Routes  map[string]Tally `json:"routes"`
	Clients map[string]Tally `json:"clients"`
}

// Totals returns a copy of the tallies.
func (b *Board) Totals() Totals {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Totals{
		Since:   b.since,
		All:     b.all,
		Models:  b.models.snapshot(),
		Routes:  b.routes.snapshot(),
		Clients: b.clients.snapshot(),
	}
}

// Run samples t for the charts until ctx ends.
func (b *Board) Run(ctx context.Context, t *weir.Transport) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		s := t.Snapshot() // It takes the engine's locks, so it comes before ours.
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
