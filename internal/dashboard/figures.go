package dashboard

import (
	"fmt"
	"time"

	"github.com/weir/weir"
)

// Figures is all that the dashboard tells, as /status gives it too. Its numbers and codes are for programs
// as well as people. Its sentences may be reworded.
type Figures struct {
	Time time.Time `json:"time"`
	// Scope says whose figures these are, if there may be other replicas.
	Scope    string   `json:"scope,omitempty"`
	Headline Headline `json:"headline"`
	Calls    Calls    `json:"calls"`
	// Models has all that are configured and the others in recent use, sorted by name.
	Models []Model `json:"models"`
	Spend  Spend   `json:"spend"`
	// Caveats say what the figures lack. It is empty if they are whole and fresh.
	Caveats []string `json:"caveats"`
}

// Gateway is what the figures need to know of the program that they describe.
type Gateway struct {
	// Snapshot returns the engine's present state.
	Snapshot func() weir.Snapshot
	// Replica names this process among those that share a Redis. It is empty without one.
	Replica string
	// InFlight counts the calls that it is serving.
	InFlight int
}

// frozenAfter is how long samples must have stopped for that to be said.
const frozenAfter = 5 * sampleInterval

func (v *view) frozen() bool { return v.now.Sub(v.sampled) >= frozenAfter }

// Figures works out the present figures. It also returns the snapshot that they agree with.
func (b *Board) Figures(g Gateway) (Figures, weir.Snapshot) {
	figures, s, _ := b.figures(g)
	return figures, s
}

func (b *Board) figures(g Gateway) (Figures, weir.Snapshot, *view) {
	b.mu.Lock()
	v := b.history.view(time.Now())
	totals := b.tallies.totals()
	b.mu.Unlock()
	// The snapshot comes second, so that a budget has counted all the cost that the tallies have.
	s := g.Snapshot()

	replicated := g.Replica != ""
	f := Figures{
		Time:    v.now,
		Calls:   sumCalls(v.calls, v.span(longestSpan)),
		Models:  []Model{},
		Spend:   v.spend(&totals, &s, replicated),
		Caveats: []string{},
	}
	if replicated {
		const scope = "Quotas, budgets and usage history count all replicas. The other figures are this replica's alone (%s)."
		f.Scope = fmt.Sprintf(scope, g.Replica)
	}

	var omitted, omittedOut int
	for _, m := range mergeKeys(s.Models) {
		if past := v.pastOf(&m); past != nil {
			f.Models = append(f.Models, v.model(&m, past, replicated))
			continue
		}
		omitted++
		if m.Breaker != weir.BreakerClosed {
			omittedOut++
		}
	}
	f.Headline = v.headline(&s, f.Models, g.InFlight)

	if omitted > 0 {
		const caveat = "Models that are not configured and have no figures here: %d, of which out of service: %d. /status lists them all."
		f.Caveats = append(f.Caveats, fmt.Sprintf(caveat, omitted, omittedOut))
	}
	if v.frozen() {
		f.Caveats = append(f.Caveats, "The charts are frozen: the gateway last sampled itself "+duration(v.now.Sub(v.sampled))+" ago.")
	}
	return f, s, v
}

// pastOf returns what is remembered of a model, or nil if there has been no room for that.
func (v *view) pastOf(m *modelStatus) *modelPast {
	past := v.models[m.Model]
	if past == nil && (m.Prefix == "" || !v.crowded) {
		return &modelPast{listed: m.Prefix == ""} // It is so new that nothing has happened to it.
	}
	return past
}
