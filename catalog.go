package weir

import (
	"cmp"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/spend"
)

// catalog is one version of the configuration, resolved and in the form that calls use. It does not
// change. A reload makes a new one, which takes over the connections and the state that still apply.
type catalog struct {
	config Config       // from which it was made
	prices *prices.File // nil if that names no list

	providers  map[string]*provider
	models     map[string]*model
	routes     map[string]*route // what a request can ask for: routes, and models with their fallbacks
	routeNames []string          // sorted, without the prefixes
	prefixes   []string          // the other keys of routes, longest first
	clients    map[string]*client

	direct      *route              // for requests that go to their own URL; its home is their provider
	passThrough map[*provider]*lane // for requests that are not model calls; it has every provider
	quotas      map[string]quota    // of groups, listed models and clients, by their shared names

	routeStatus []RouteStatus // of the configured routes, sorted

	maxBody, maxBuffered, maxReply int64
}

// quota is a gate, which outlives catalogs, and the limits that one catalog gives it.
type quota struct {
	gate   *admit.Gate
	limits admit.Limits
}

// catalogBuilder makes the catalog that follows old.
type catalogBuilder struct {
	transport *Transport
	config    Config
	old, next *catalog
}

// successorOf returns the model that has the place of one from any catalog, or nil.
func (cat *catalog) successorOf(m *model) *model {
	if m.unlisted {
		return cat.direct.models[0]
	}
	return cat.models[m.key]
}

// newCatalog returns the catalog for a resolved Config. If it fails, old is untouched.
func (t *Transport) newCatalog(c Config, priceFile *prices.File, old *catalog) (*catalog, error) {
	b := catalogBuilder{transport: t, config: c, old: old, next: &catalog{
		config:      c,
		prices:      priceFile,
		providers:   map[string]*provider{},
		models:      map[string]*model{},
		routes:      map[string]*route{},
		clients:     map[string]*client{},
		passThrough: map[*provider]*lane{},
		quotas:      map[string]quota{},
		maxBody:     int64(c.MaxBody),
		maxBuffered: int64(c.MaxBuffered),
		maxReply:    int64(c.MaxReply),
	}}
	// Only this step can fail, and only the later ones change the state that is shared with old.
	if err := b.addProviders(); err != nil {
		return nil, err
	}
	b.addModels()
	b.addRoutes()
	b.addClients()
	return b.next, nil
}

// gate returns the gate of that name. One that is taken over from the old catalog keeps its old limits until
// the new catalog is in force.
func (b *catalogBuilder) gate(limits admit.Limits, name ...string) *admit.Gate {
	key := sharedName(name...)
	gate := cmp.Or(b.next.quotas[key].gate, b.old.quotas[key].gate)
	if gate == nil {
		gate = b.transport.newGate(key, limits)
	}
	b.next.quotas[key] = quota{gate: gate, limits: limits}
	return gate
}

func (b *catalogBuilder) addClients() {
	for name, settings := range b.config.Clients {
		k := &client{
			Client: settings,
			name:   name,
			gate:   b.gate(settings.Limits.forGate(b.config.Defaults.Queue), "client", name),
			gauge:  new(spend.Gauge),
			line:   spend.NewLine(),
		}
		if old := b.old.clients[name]; old != nil {
			k.gauge = old.gauge
			k.line = old.line
		}
		b.next.clients[name] = k
	}
}
