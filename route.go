package weir

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir/internal/prefix"
)

// route is the models that a request tries.
type route struct {
	name string // in events; for a model that is asked for by name, that of its fallback
	// models has each once, and none that is disabled, so it may be empty.
	models []*model
	// balancing says how each call is to order the models. It is nil if all calls take them as they are.
	balancing    *member
	wholeStreams bool
	// home is the provider of the first model listed. Unless its URL says otherwise, a request is taken
	// to be written for that provider, and the caller's key to be meant for it. Disabling that model
	// does not change it, or callers' keys would go to a provider that they are not meant for.
	home *provider
}

func (b *catalogBuilder) addRoutes() {
	cat := b.next
	config := b.withListPrices()
	for name, m := range cat.models {
		cat.routes[name] = b.newRoute(m.Fallback, config.expandModel(name), m.provider)
	}
	for _, name := range slices.Sorted(maps.Keys(b.config.Routes)) {
		top, _ := config.expandRoute(name) // Resolve has checked it.
		cat.routes[name] = b.newRoute(name, top, cat.models[b.config.firstListed(name)].provider)

		settings := b.config.Routes[name]
		status := RouteStatus{Route: name, Order: settings.Order, Members: slices.Clone(settings.Models), Models: top.flatten([]string{})}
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

func (b *catalogBuilder) newRoute(name string, top member, home *provider) *route {
	r := &route{name: name, wholeStreams: b.config.Routes[name].Stream == StreamWhole, home: home}
	for _, model := range top.flatten(nil) {
		r.models = append(r.models, b.next.models[model])
	}
	if top.holdsBalanced() {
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
