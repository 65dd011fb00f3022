package weir

import (
	"cmp"
	"slices"
	"time"

	"github.com/weir/weir/internal/admit"
)

// Snapshot is the state of a [Transport] at one moment.
type Snapshot struct {
	Time time.Time `json:"time"`
	// Models has the listed models and the others in recent use, sorted by name. One that callers
	// use with their own keys appears once for each.
	Models []ModelStatus `json:"models"`
	// Clients has the configured clients, sorted by name.
	Clients []ClientStatus `json:"clients,omitempty"`
}

// ClientStatus is the state of one client.
type ClientStatus struct {
	Client   string `json:"client"`
	InFlight int    `json:"in_flight"`
	// Waiting counts the calls that wait for the client's own limits.
	Waiting int          `json:"waiting"`
	Budget  BudgetStatus `json:"budget,omitzero"`
}

// BudgetStatus is the state of a budget. It is zero for a client that has none.
type BudgetStatus struct {
	Limit USD `json:"limit"`
	Spent USD `json:"spent"`
	// Level is 0, 80 once that percentage is spent, or 100 once all is, or a call past 80 has been refused.
	Level int `json:"level"`
	// Renews is when the next period begins.
	Renews time.Time `json:"renews"`
}

// ModelStatus is the state of one model under one key.
type ModelStatus struct {
	Model string `json:"model"`
	// Provider is the model's provider, or its host if it has none.
	Provider string `json:"provider"`
	// Key is the start of a digest of the caller's key. It is empty under a configured key.
	Key     string       `json:"key,omitempty"`
	Breaker BreakerState `json:"breaker"`
	Priced  bool         `json:"priced"`

	// The rest describes the model's quota, which it shares with the others of its Group.
	Group    string `json:"group,omitempty"`
	InFlight int    `json:"in_flight"`
	Waiting  int    `json:"waiting"`
	// Paused is how long the quota is known to admit nothing.
	Paused time.Duration `json:"paused_ns"`
	Limits []LimitStatus `json:"limits"`
}

// LimitStatus is one limit in force.
type LimitStatus struct {
	// Unit is "concurrency", "requests", "tokens", "input_tokens" or "output_tokens".
	Unit string `json:"unit"`
	// Source is "configured", "stated" by the provider's headers, or "guessed" from its refusals.
	Source string        `json:"source"`
	Limit  float64       `json:"limit"`
	Period time.Duration `json:"period_ns"` // zero for concurrency
	// Remaining is how much could be spent at once.
	Remaining float64 `json:"remaining"`
}

// Snapshot returns the present state of every model and client.
func (t *Transport) Snapshot() Snapshot {
	lanes := slices.DeleteFunc(t.allLanes(), func(l *lane) bool { return l.key.counting })
	s := Snapshot{Time: t.clock.Now(), Models: make([]ModelStatus, len(lanes))}
	for i, l := range lanes {
		s.Models[i] = l.status(s.Time)
	}
	slices.SortFunc(s.Models, func(a, b ModelStatus) int {
		return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Key, b.Key))
	})
	for _, k := range t.catalog.Load().clients {
		q := k.gate.Status(s.Time)
		status := ClientStatus{Client: k.name, InFlight: q.InFlight, Waiting: q.Waiting}
		if k.Budget != nil {
			k.purse.mu.Lock()
			status.Budget = k.budgetLocked(s.Time, t.store, 0)
			k.purse.mu.Unlock()
		}
		s.Clients = append(s.Clients, status)
	}
	slices.SortFunc(s.Clients, func(a, b ClientStatus) int { return cmp.Compare(a.Client, b.Client) })
	return s
}

func (t *Transport) allLanes() []*lane {
	lanes := t.lanes.all()
	for _, m := range t.catalog.Load().models {
		if m.lane != nil {
			lanes = append(lanes, m.lane)
		}
	}
	return lanes
}

func (l *lane) status(now time.Time) ModelStatus {
	state, _ := l.breaker.Status()
	q := l.gate.Status(now)
	s := ModelStatus{
		Model: l.key.model, Provider: l.providerName(), Key: l.keyName, Breaker: BreakerState(state), Priced: l.model.Price != nil,
		Group: l.model.Limits.Group, InFlight: q.InFlight, Waiting: q.Waiting, Paused: q.Closed,
	}
	if slots := q.Rules.Slots(); slots > 0 {
		source := "configured"
		if slots != q.Rules.Concurrency {
			source = "guessed"
		}
		s.Limits = append(s.Limits, LimitStatus{"concurrency", source, float64(slots), 0, float64(max(0, slots-q.InFlight))})
	}
	units := [admit.NumUnits]string{"requests", "requests", "tokens", "input_tokens", "output_tokens"}
	for i, r := range q.Rules.Meters {
		source := "configured"
		if i >= admit.Stated {
			source = "stated"
		} else if i >= admit.GuessedRequests {
			source = "guessed"
		}
		if r.Limit > 0 {
			s.Limits = append(s.Limits, LimitStatus{units[r.Unit], source, r.Limit, r.Period, max(0, r.Burst-q.Used[i])})
		}
	}
	return s
}

func (l *lane) providerName() string { return cmp.Or(l.model.provider.name, l.key.host) }
