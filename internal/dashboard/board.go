// Package dashboard keeps the gateway's recent history, works out the figures that /status and the
// dashboard give, and serves the page that draws them.
package dashboard

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
)

// Board is all that the dashboard remembers. It is fed the engine's events, and samples the engine's
// state at intervals. From these it keeps two things: totals since the start (tally.go), and the last few
// minutes (history.go). Each has room for all that is configured, and for a bounded number of the names
// that callers bring.
//
// It is safe for concurrent use.
type Board struct {
	mu      sync.Mutex // guards the rest
	tallies tallies
	history history
}

// New returns a Board that has seen nothing.
func New() *Board {
	now := time.Now()
	return &Board{tallies: newTallies(now), history: newHistory(now)}
}

// SetModels tells the Board which models are configured.
func (b *Board) SetModels(models map[string]weir.Model) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.tallies.listed = models
	b.history.listed = models
}

// Observe takes note of an event. It is meant for weir.Config.OnEvent.
func (b *Board) Observe(ctx context.Context, e weir.Event) {
	// An attempt is also abandoned when another of its call wins, and then the caller is still there.
	callerGone := e.Verdict == weir.Abandoned && (ctx.Err() != nil || e.Reason == errcode.Deadline)

	b.mu.Lock()
	defer b.mu.Unlock()
	switch e.Kind {
	case weir.EventAttempt:
		b.tallies.add(&e)
		b.history.addAttempt(&e, callerGone)
	case weir.EventCall:
		b.tallies.add(&e)
		b.history.addCall(&e)
	case weir.EventFallback:
		b.history.noteWanted(&e)
	}
}

// TurnedAway takes note of a model call that the gateway has refused before the engine saw it. reason is
// that of the reply, and client is empty if it is not known.
func (b *Board) TurnedAway(client, reason string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.history.calls.add(unansweredKind{outcome: outcomeOfRefusal(reason), reason: reason, client: client})
}

// Totals returns a copy of the tallies.
func (b *Board) Totals() Totals {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.tallies.totals()
}

// Run samples t until ctx ends.
func (b *Board) Run(ctx context.Context, t *weir.Transport) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for {
		s := t.Snapshot() // It takes the engine's locks, so it comes before ours.
		models := mergeKeys(s.Models)
		b.mu.Lock()
		b.history.sample(s.Time, models)
		b.mu.Unlock()
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
