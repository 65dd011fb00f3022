package weir

import (
	"cmp"
	"math"
	"net/url"
	"slices"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/dialect"
	"github.com/weir/weir/internal/retry"
)

const wildcard = "*"

// catalog is a resolved Config in the form that calls use. It does not change.
type catalog struct {
	providers map[string]*provider
	models    map[string]*model
	routes    map[string]*route // what a request can ask for: routes, and models with their fallbacks
	clients   map[string]*client
	gates     map[string]*admit.Gate // of groups, listed models and clients, by their shared names
	names     []string               // of routes, sorted, without the wildcard
	direct    *route                 // for requests that go to their own URL
	own       *provider              // its provider

	maxBody, maxBuffered, maxReply int64
}

// route is the models that a request tries, in order.
type route struct {
	name   string
	models []*model
	// balanced is the index from which the models may be put in any order, or their number.
	balanced int
	whole    bool
	home     *provider // of the first model listed: whom a caller's key is meant for, if the URL does not say
}

// model is a configured model, or the pattern for those that are not listed.
type model struct {
	Model
	name     string // empty for a pattern
	provider *provider
	retry    retry.Policy
	rules    []dialect.Rule
	gate     *admit.Gate // nil if each lane has its own
	lane     *lane       // nil if the lane depends on the request
}

// newCatalog takes over from old what has not changed, and the state of what has. If it fails, old is untouched.
func (t *Transport) newCatalog(c Config, old *catalog) (*catalog, error) {
	cat := &catalog{
		providers:   map[string]*provider{},
		models:      map[string]*model{},
		routes:      map[string]*route{},
		clients:     map[string]*client{},
		gates:       map[string]*admit.Gate{},
		maxBody:     int64(c.MaxBody),
		maxBuffered: int64(c.MaxBuffered),
		maxReply:    int64(c.MaxReply),
	}
	var err error
	if cat.own, err = newProvider(&c, "", Provider{StreamUsage: new(true), Pool: defaultPool()}, old.own); err != nil {
		return nil, err
	}
	for name, p := range c.Providers {
		if cat.providers[name], err = newProvider(&c, name, p, old.providers[name]); err != nil {
			return nil, err
		}
	}

	gate := func(limits admit.Limits, name ...string) *admit.Gate {
		key := sharedName(name...)
		cat.gates[key] = t.gate(cmp.Or(cat.gates[key], old.gates[key]), key, limits)
		return cat.gates[key]
	}
	for name, m := range c.Models {
		cat.models[name] = t.newModel(name, m, cmp.Or(cat.providers[m.Provider], cat.own), old.models[name], gate)
	}
	for name, settings := range c.Clients {
		k := &client{settings, name, gate(admitLimits(settings.Limits, c.Defaults.Queue), "client", name), new(purse)}
		if before := old.clients[name]; before != nil {
			k.purse = before.purse
		}
		cat.clients[name] = k
	}
	unlisted := t.newModel(wildcard, Model{Policy: c.Defaults}, cat.own, nil, gate)
	cat.direct = &route{models: []*model{unlisted}, balanced: 1}

	for name, m := range cat.models {
		others := slices.DeleteFunc(cat.ordered(c.Routes[m.Fallback]), func(o *model) bool { return o == m })
		cat.routes[name] = newRoute(m.Fallback, c.Routes[m.Fallback], m.provider, []*model{m}, others)
	}
	for name, r := range c.Routes {
		cat.routes[name] = newRoute(name, r, cat.models[r.Models[0]].provider, nil, cat.ordered(r))
	}
	for name := range cat.routes {
		if name != wildcard {
			cat.names = append(cat.names, name)
		}
	}
	slices.Sort(cat.names)
	return cat, nil
}

// newRoute returns the route that tries the model asked for by name, if any, and then the others.
func newRoute(name string, settings Route, home *provider, named, others []*model) *route {
	r := &route{name: name, models: append(named, others...), balanced: len(named), whole: settings.Stream == StreamWhole, home: home}
	if settings.Order != OrderBalanced {
		r.balanced = len(r.models)
	}
	return r
}

func (t *Transport) newModel(name string, settings Model, p *provider, old *model, gate func(admit.Limits, ...string) *admit.Gate) *model {
	m := &model{Model: settings, provider: p, retry: retryPolicy(settings.Retry)}
	if name != wildcard {
		m.name = name
	}
	for _, r := range m.Rules {
		m.rules = append(m.rules, dialect.Rule{Status: r.Status, Code: r.Code, Text: r.Text, Verdict: dialect.Verdict(r.Verdict)})
	}
	host, limits := cmp.Or(p.base, new(url.URL)).Host, admitLimits(m.Limits, m.Queue)
	var own *admit.Gate
	if group := m.Limits.Group; group != "" {
		own = gate(limits, "group", group)
	} else if m.name != "" {
		own = gate(limits, "model", name, host)
	}
	// What an operator sets on a listed model or a group holds whatever keys the callers bring.
	if m.Limits != (Limits{}) {
		m.gate = own
	}
	if m.name != "" && p.base != nil {
		var before *lane
		if old != nil && old.lane != nil && old.lane.key.host == host {
			before = old.lane
		}
		m.lane = t.newLane(m, laneKey{model: name, host: host}, "", own, before)
	}
	return m
}

func (cat *catalog) ordered(r Route) []*model {
	models := make([]*model, len(r.Models))
	for i, name := range r.Models {
		models[i] = cat.models[name]
	}
	if r.Order == OrderCheapest {
		slices.SortStableFunc(models, func(a, b *model) int { return cmp.Compare(a.dearness(), b.dearness()) })
	}
	return models
}

func (m *model) dearness() float64 {
	if m.Price == nil {
		return math.Inf(1)
	}
	return m.Price.Input + m.Price.Output
}

// close releases the idle connections of the providers that next has not taken over.
func (cat *catalog) close(next *catalog) {
	if cat.own != nil && cat.own != next.own {
		cat.own.close()
	}
	for name, p := range cat.providers {
		if p != next.providers[name] {
			p.close()
		}
	}
}

func admitLimits(l Limits, q Queue) admit.Limits {
	return admit.Limits{
		Concurrency: value(l.Concurrency), RPM: value(l.RPM), RPD: value(l.RPD), TPM: value(l.TPM), Burst: value(l.Burst),
		MaxWaiting: *q.MaxRequests, MaxBytes: int64(*q.MaxBytes),
	}
}

func (m *model) breakerSettings() breaker.Settings {
	b := m.Breaker
	return breaker.Settings{
		Disabled: *b.Disabled, Consecutive: value(b.ConsecutiveFailures), Rate: value(b.FailureRate),
		Window: value(b.Window), OpenFor: value(b.OpenFor), Probes: value(b.HalfOpenCalls),
	}
}

func retryPolicy(r Retry) retry.Policy {
	b := retry.Backoff{Base: *r.BaseDelay, Max: *r.MaxDelay, Multiplier: *r.Multiplier, Low: 1, High: 1}
	switch r.Jitter {
	case JitterNone:
	case JitterFull:
		b.Low = 0
	case JitterProportional:
		b.Low, b.High = 0.5, 1.5
	default:
		b.Add, _ = time.ParseDuration(string(r.Jitter)) // Resolve has checked it
	}
	return retry.Policy{MaxRetries: *r.MaxRetries, BeforeFallback: *r.BeforeFallback, MaxThrottled: *r.MaxThrottled, Share: *r.Budget, Backoff: b}
}

// value returns what p points to, or zero.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
