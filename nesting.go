package weir

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/weir/weir/internal/prefix"
)

// This file spells out what a name in a Config stands for, through routes within routes. It deals only
// in settings, so that validation, the catalog and ModelsFor all read a route alike.

const (
	maxRouteDepth = 8 // routes within one another, counting the outermost
	// maxNested bounds the names that inner routes bring into one route. A few routes that each list the
	// next ones could otherwise stand for millions.
	maxNested = 1000
)

// member is one item of a route: a model, or a route with members of its own. Members are in their route's
// order as far as that does not depend on the call. None is disabled or empty, and a model may occur twice.
type member struct {
	model string // a key of Config.Models, or empty for a route
	place int    // of the model among the call's candidates; set by flatten

	members  []member
	balanced bool // each call puts the members in an order of its own

	weighted bool    // it is or holds a model that has a weight
	price    float64 // of its first model, which is what a route that goes by price compares
}

// ModelsFor returns the keys of Models that a request for name may go to, each once and first choice
// first. Those of a balanced route are as listed, and those that are disabled are left out. It does not
// read c.Prices, so a route that goes by price is in the order of the models' own; [Snapshot.Routes] has
// the order in force.
func (c Config) ModelsFor(name string) []string {
	top := c.expand(name)
	return top.flatten(nil)
}

// FirstModelsFor returns those of [Config.ModelsFor] that are no fallbacks: the first, or with a balanced
// route all that share its calls.
func (c Config) FirstModelsFor(name string) []string {
	top := c.expand(name)
	return top.firstChoices(nil)
}

// expand returns what a request for name stands for.
func (c *Config) expand(name string) member {
	routeKey := prefix.Match(c.Routes, name)
	modelKey := prefix.Match(c.Models, name)
	routeWins := routeKey == name || modelKey != name && len(routeKey) >= len(modelKey)
	if routeWins {
		top, _ := c.expandRoute(routeKey)
		return top
	}
	return c.expandModel(modelKey)
}

// expandRoute returns what the route of that name stands for. If there is a problem, that is incomplete.
func (c *Config) expandRoute(name string) (top member, problem string) {
	e := expansion{config: c}
	top = e.route(name)
	if e.problem == "" && e.depth > maxRouteDepth {
		return top, fmt.Sprintf("routes may lie %d deep within one another, and here they lie %d deep", maxRouteDepth, e.depth)
	}
	return top, e.problem
}

// expandModel returns what a request for a model stands for: that model, and then the others of its fallback.
func (c *Config) expandModel(name string) (top member) {
	e := expansion{config: c}
	top.add(e.model(name))
	e.without = name
	top.add(e.route(c.Models[name].Fallback))
	return top
}

// firstListed returns the model that a valid route lists first, even if it is disabled or is not tried first.
func (c *Config) firstListed(route string) string {
	name := c.Routes[route].Models[0]
	if _, isModel := c.Models[name]; isModel {
		return name
	}
	return c.firstListed(name)
}

// expansion is one walk through a route and those within it. It ends at the first problem.
type expansion struct {
	config  *Config
	without string // a model to leave out

	path    []string // the routes that the walk is in, outermost first
	depth   int      // the longest that path has been
	nested  int      // how many names inner routes have listed
	problem string
}

// model returns the zero member for a model that is to be left out.
func (e *expansion) model(name string) member {
	m := e.config.Models[name]
	if m.Disabled || name == e.without {
		return member{}
	}
	price := math.Inf(1) // A model with no price comes last.
	if m.Price != nil {
		price = m.Price.Input + m.Price.Output
	}
	return member{model: name, weighted: m.Weight != nil, price: price}
}

func (e *expansion) route(name string) member {
	settings := e.config.Routes[name]
	if start := slices.Index(e.path, name); start >= 0 {
		e.problem = "a route must not lie within itself: " + strings.Join(e.path[start:], " → ") + " → " + name
		return member{}
	}
	if isInner := len(e.path) > 0; isInner {
		e.nested += len(settings.Models)
	}
	if e.nested > maxNested {
		e.problem = fmt.Sprintf("the routes within it list more than %d names in all", maxNested)
		return member{}
	}

	e.path = append(e.path, name)
	e.depth = max(e.depth, len(e.path))
	r := member{balanced: settings.Order == OrderBalanced}
	for _, item := range settings.Models {
		_, isModel := e.config.Models[item]
		_, isRoute := e.config.Routes[item]
		switch {
		case isModel:
			r.add(e.model(item))
		case isRoute && e.problem == "":
			r.add(e.route(item))
		}
	}
	e.path = e.path[:len(e.path)-1]

	if settings.Order == OrderCheapest {
		slices.SortStableFunc(r.members, func(a, b member) int { return cmp.Compare(a.price, b.price) })
	}
	if len(r.members) > 0 {
		r.price = r.members[0].price
	}
	r.balanced = r.balanced && len(r.members) > 1
	return r
}

// add gives a route a last member, unless that is empty.
func (r *member) add(m member) {
	if m.model != "" || len(m.members) > 0 {
		r.members = append(r.members, m)
		r.weighted = r.weighted || m.weighted
	}
}

// flatten appends those of r's models that names lacks, and notes the place in it of each.
func (r *member) flatten(names []string) []string {
	for i := range r.members {
		m := &r.members[i]
		if m.model == "" {
			names = m.flatten(names)
			continue
		}
		m.place = slices.Index(names, m.model)
		if m.place < 0 {
			m.place = len(names)
			names = append(names, m.model)
		}
	}
	return names
}

// firstChoices appends those of r's models that a call may go to first, and that names lacks.
func (r *member) firstChoices(names []string) []string {
	if r.model != "" && !slices.Contains(names, r.model) {
		return append(names, r.model)
	}
	for i := range r.members {
		if i == 0 || r.balanced {
			names = r.members[i].firstChoices(names)
		}
	}
	return names
}

// holdsBalanced reports whether the order of r's models depends on the call.
func (r *member) holdsBalanced() bool {
	return r.balanced || slices.ContainsFunc(r.members, func(m member) bool { return m.holdsBalanced() })
}
