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
	// Routes has the configured routes, sorted by name.
	Routes []RouteStatus `json:"routes,omitempty"`
	// Prefixes has the configured models that stand for many names, such as "claude-*", sorted.
	Prefixes []PrefixStatus `json:"prefixes,omitempty"`
}

// PrefixStatus is the settings of one prefix. It has no state: each name that is called has its own, in
// [Snapshot.Models].
type PrefixStatus struct {
	Prefix string `json:"prefix"`
	// Provider is empty if each request goes to its own URL.
	Provider string `json:"provider"`
	// Priced is set if it has a price, or the price list has one for any name that it stands for.
	Priced   bool         `json:"priced"`
	Disabled bool         `json:"disabled,omitempty"`
	Params   ParamsStatus `json:"params,omitzero"`
}

// RouteStatus is one route in force.
type RouteStatus struct {
	Route string `json:"route"`
	Order Order  `json:"order"`
	// Members are the models and routes that it lists.
	Members []string `json:"members"`
	// Models are those that its calls may go to, as from [Config.ModelsFor].
	Models []string `json:"models"`
}

// ParamsStatus is a model's [Params], without the values that they set.
type ParamsStatus struct {
	Drop      []string `json:"drop,omitempty"`
	Set       []string `json:"set,omitempty"`
	MaxOutput int      `json:"max_output,omitempty"`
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
	// Per is the period that Spent covers, and Since is when the present one began.
	Per   Period    `json:"per"`
	Since time.Time `json:"since"`
}

// ModelStatus is the state of one model under one key.
type ModelStatus struct {
	Model string `json:"model"`
	// Provider is the model's provider, or its host if it has none.
	Provider string `json:"provider"`
	// Key is the start of a digest of the caller's key. It is empty under a configured key.
	Key     string       `json:"key,omitempty"`
	Breaker BreakerState `json:"breaker"`
	// Slow is set while the model is far slower than its own recent past.
	Slow bool `json:"slow"`
	// Priced is set if it has a price of its own or in the price list, or its provider has reported a cost.
	Priced bool `json:"priced"`
	// PriceEntry is its key in the price list, if that is where its price is from.
	PriceEntry string `json:"price_entry,omitempty"`

	// Prefix is the key of Config.Models that stands for the model, such as "claude-*", if it is not listed.
	Prefix string `json:"prefix,omitempty"`
	// Disabled, Weight and Params are as configured. Weight is zero if the model has none.
	Disabled bool         `json:"disabled,omitempty"`
	Weight   float64      `json:"weight,omitempty"`
	Params   ParamsStatus `json:"params,omitzero"`

	// OwnInFlight counts the model's attempts in flight, and OwnWaiting its calls that wait for quota or its
	// breaker. Unlike InFlight and Waiting, they leave out the others of its Group.
	OwnInFlight int `json:"own_in_flight"`
	OwnWaiting  int `json:"own_waiting"`
	// Overdue counts the attempts in flight that have had no content for ten seconds, and for twice as long as
	// any of the model's last few hundred answers went without. Before its first answer of their kind, streamed
	// or whole, they have a minute. Silence is the longest of those waits.
	Overdue int           `json:"overdue"`
	Silence time.Duration `json:"silence_ns"`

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
	// Used is how much has been spent in the last Period or, for concurrency, is in flight. Tokens count as
	// reserved until their attempt ends. It can be above Limit, where a full bucket was spent and then its refill.
	Used float64 `json:"used"`
	// Shared says that Used counts all the replicas that share a [Store], as of a few seconds ago.
	Shared bool `json:"shared,omitempty"`
}

// The sources of a limit.
const (
	sourceConfigured = "configured"
	sourceStated     = "stated"
	sourceGuessed    = "guessed"
)

var unitNames = [admit.NumUnits]string{"requests", "requests", "tokens", "input_tokens", "output_tokens"}

// Snapshot returns the present state of every model and client.
func (t *Transport) Snapshot() Snapshot {
	now := t.clock.Now()
	s := Snapshot{Time: now, Models: []ModelStatus{}}
	cat := t.catalog.Load()
	for _, l := range t.allLanes() {
		if !l.key.counting {
			s.Models = append(s.Models, l.status(now, cat))
		}
	}
	slices.SortFunc(s.Models, func(a, b ModelStatus) int {
		return cmp.Or(cmp.Compare(a.Model, b.Model), cmp.Compare(a.Provider, b.Provider), cmp.Compare(a.Key, b.Key))
	})

	s.Prefixes = cat.prefixStatus()
	for _, r := range cat.routeStatus {
		r.Members = slices.Clone(r.Members)
		r.Models = slices.Clone(r.Models)
		s.Routes = append(s.Routes, r)
	}

	for _, k := range cat.clients {
		quota := k.gate.Status(now)
		status := ClientStatus{Client: k.name, InFlight: quota.InFlight, Waiting: quota.Waiting}
		if k.hasBudget() {
			status.Budget = k.budgetStatus(now, t.store, 0)
		}
		s.Clients = append(s.Clients, status)
	}
	slices.SortFunc(s.Clients, func(a, b ClientStatus) int { return cmp.Compare(a.Client, b.Client) })
	return s
}

func (cat *catalog) prefixStatus() (prefixes []PrefixStatus) {
	for _, m := range cat.models {
		if m.isPrefix() {
			prefixes = append(prefixes, PrefixStatus{
				Prefix:   m.key,
				Provider: m.provider.name,
				Priced:   m.pricesAnyName(),
				Disabled: m.Disabled,
				Params:   paramsStatus(m.params),
			})
		}
	}
	slices.SortFunc(prefixes, func(a, b PrefixStatus) int { return cmp.Compare(a.Prefix, b.Prefix) })
	return prefixes
}

// allLanes returns the cached lanes and those of the listed models.
func (t *Transport) allLanes() []*lane {
	lanes := t.lanes.Values()
	for _, m := range t.catalog.Load().models {
		if m.lane != nil {
			lanes = append(lanes, m.lane)
		}
	}
	return lanes
}

func (l *lane) status(now time.Time, cat *catalog) ModelStatus {
	state, _ := l.breaker.Status()
	quota := l.gate.Status(now)
	flights := l.flights.Status(now)
	status := ModelStatus{
		Model:       l.key.model,
		Provider:    l.providerName(),
		Key:         l.keyName,
		Breaker:     BreakerState(state),
		Slow:        l.isSlow(now),
		OwnInFlight: flights.InFlight,
		Overdue:     flights.Overdue,
		Silence:     flights.Silence,
		Group:       l.model.Limits.Group,
		InFlight:    quota.InFlight,
		Waiting:     quota.Waiting,
		Paused:      quota.Closed,
		Limits:      limitsInForce(now, l.gate, &quota),
	}
	// A cached lane has the model of its last call, which may have come before a reload.
	m := cat.successorOf(l.model)
	status.Priced, status.PriceEntry = l.priceStatus(cmp.Or(m, l.model))
	if m != nil && !m.unlisted {
		status.Disabled = m.Disabled
		status.Weight = value(m.Weight)
		status.Params = paramsStatus(m.params)
		if m.isPrefix() {
			status.Prefix = m.key
		}
	}
	if l.ceiling != nil {
		ceiling := l.ceiling.Status(now)
		status.InFlight = ceiling.InFlight
		status.Waiting += ceiling.Waiting
		status.Paused = max(status.Paused, ceiling.Closed)
		if gateLacksThem := l.ownGate; gateLacksThem {
			status.Limits = append(limitsInForce(now, l.ceiling, &ceiling), status.Limits...)
		}
	}
	// A call may be asking without having to wait, and one that waits may be for another model of the group.
	status.OwnWaiting = min(int(l.asking.Load()), status.Waiting) + int(l.breakerWaiters.Load())
	return status
}

func limitsInForce(now time.Time, gate *admit.Gate, quota *admit.Status) (limits []LimitStatus) {
	inUse := gate.InUse(now, quota.Rules)
	if slots := quota.Rules.Slots(); slots > 0 {
		source := sourceConfigured
		if slots != quota.Rules.Concurrency {
			source = sourceGuessed
		}
		limits = append(limits, LimitStatus{
			Unit:      "concurrency",
			Source:    source,
			Limit:     float64(slots),
			Remaining: float64(max(0, slots-quota.InFlight)),
			Used:      float64(inUse.Slots),
			Shared:    inUse.Shared,
		})
	}
	for meter, rule := range quota.Rules.Meters {
		if rule.Limit > 0 {
			limits = append(limits, LimitStatus{
				Unit:      unitNames[rule.Unit],
				Source:    sourceOf(meter),
				Limit:     rule.Limit,
				Period:    rule.Period,
				Remaining: max(0, rule.Burst-quota.Used[meter]),
				Used:      inUse.Of(meter, &rule),
				Shared:    inUse.Shared,
			})
		}
	}
	return limits
}

// sourceOf relies on the order of a gate's meters: configured, guessed, stated.
func sourceOf(meter int) string {
	switch {
	case meter >= admit.Stated:
		return sourceStated
	case meter >= admit.GuessedRequests:
		return sourceGuessed
	}
	return sourceConfigured
}
