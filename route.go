package weir

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/routetree"
)

// route is the models that a request tries.
type route struct {
	name string // in events; for a model that is asked for by name, that of its fallback
	// models has each once, and none that is disabled, so it may be empty.
	models []*model
	// balancing says how each call is to order the models. It is nil if all calls take them as they are.
	balancing    *routetree.Member
	wholeStreams bool
	// home is the provider of the first model listed. Unless its URL says otherwise, a request is taken
	// to be written for that provider, and the caller's key to be meant for it. Disabling that model
	// does not change it, or callers' keys would go to a provider that they are not meant for.
	home *provider
}

func (b *catalogBuilder) addRoutes() {
	cat := b.next
	tree := b.withListPrices().routeSettings()
	for name, m := range cat.models {
		cat.routes[name] = b.newRoute(m.Fallback, tree.ExpandModel(name), m.provider)
	}
	for _, name := range slices.Sorted(maps.Keys(b.config.Routes)) {
		top, _ := tree.ExpandRoute(name) // Resolve has checked it.
		cat.routes[name] = b.newRoute(name, top, cat.models[tree.FirstListed(name)].provider)

		settings := b.config.Routes[name]
		status := RouteStatus{Route: name, Order: settings.Order, Members: slices.Clone(settings.Models), Models: top.Flatten([]string{})}
		cat.routeStatus = append(cat.routeStatus, status)
	}

	for name := range cat.routes {
		if prefix.Is(name) {
			cat.prefixes = append(cat.prefixes, name)
		} else {
			cat.routeNames = append(cat.routeNames, name)
		}
	}
	slices.Sort(cat.routeNames)
	slices.SortFunc(cat.prefixes, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
}

func (b *catalogBuilder) newRoute(name string, top routetree.Member, home *provider) *route {
	r := &route{name: name, wholeStreams: b.config.Routes[name].Stream == StreamWhole, home: home}
	for _, model := range top.Flatten(nil) {
		r.models = append(r.models, b.next.models[model])
	}
	if top.HoldsBalanced() {
		r.balancing = &top
	}
	return r
}

// routeFor returns the route that serves a name, which may be nil, and the key that it has among the routes.
// That is the name itself, or else the longest prefix of it, or else the wildcard.
func (cat *catalog) routeFor(name string) (r *route, key string) {
	if r := cat.routes[name]; r != nil {
		return r, name
	}
	for _, key := range cat.prefixes {
		if prefix.Covers(key, name) {
			return cat.routes[key], key
		}
	}
	return nil, wildcard
}

// listsNames reports whether any name has a route other than the wildcard's.
func (cat *catalog) listsNames() bool {
	return len(cat.routeNames) > 0 || len(cat.prefixes) > 0 && cat.prefixes[0] != wildcard
}

// ModelsFor returns the keys of Models that a request for name may go to, each once and first choice
// first. Those of a balanced route are as listed, and those that are disabled are left out. It does not
// read c.Prices, so a route that goes by price is in the order of the models' own; [Snapshot.Routes] has
// the order in force.
func (c Config) ModelsFor(name string) []string {
	top := c.expand(name)
	return top.Flatten(nil)
}

// FirstModelsFor returns those of [Config.ModelsFor] that are no fallbacks: the first, or with a balanced
// route all that share its calls.
func (c Config) FirstModelsFor(name string) []string {
	top := c.expand(name)
	return top.FirstChoices(nil)
}

// expand returns what a request for name stands for.
func (c *Config) expand(name string) routetree.Member {
	routeKey := prefix.Match(c.Routes, name)
	modelKey := prefix.Match(c.Models, name)
	routeWins := routeKey == name || modelKey != name && len(routeKey) >= len(modelKey)
	if routeWins {
		top, _ := c.routeSettings().ExpandRoute(routeKey)
		return top
	}
	return c.routeSettings().ExpandModel(modelKey)
}

// routeSettings returns what the members of c's routes, and their order, depend on.
func (c *Config) routeSettings() routetree.Settings {
	return routetree.Settings{
		Model: func(name string) (routetree.Model, bool) {
			m, found := c.Models[name]
			price := math.Inf(1) // A model with no price comes last.
			if m.Price != nil {
				price = m.Price.Input + m.Price.Output
			}
			return routetree.Model{Fallback: m.Fallback, Disabled: m.Disabled, Weighted: m.Weight != nil, Price: price}, found
		},
		Route: func(name string) (routetree.Route, bool) {
			r, found := c.Routes[name]
			return routetree.Route{Names: r.Models, Balanced: r.Order == OrderBalanced, ByPrice: r.Order == OrderCheapest}, found
		},
	}
}
