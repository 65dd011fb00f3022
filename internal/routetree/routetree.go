// Package routetree spells out what a route stands for, through routes within routes. It deals only in
// settings, so that validation, the engine and the commands all read a route alike.
package routetree

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

const (
	maxDepth = 8 // routes within one another, counting the outermost
	// maxNested bounds the names that inner routes bring into one route. A few routes that each list the
	// next ones could otherwise stand for millions.
	maxNested = 1000
)

// Settings look up the names that routes list. A name that is both a model and a route means the model.
type Settings struct {
	Model func(name string) (m Model, found bool)
	Route func(name string) (r Route, found bool)
}

// Model is those of a model's settings that bear on its place in a route.
type Model struct {
	Fallback string // a route, or empty
	Disabled bool
	Weighted bool
	Price    float64 // which a route that goes by price compares
}

// Route is a route as it is configured.
type Route struct {
	Names    []string // of models and routes
	Balanced bool
	ByPrice  bool
}

// ExpandRoute returns what the route of that name stands for. If there is a problem, that is incomplete.
func (s Settings) ExpandRoute(name string) (top Member, problem string) {
	e := expansion{settings: s}
	top = e.route(name)
	if e.problem == "" && e.depth > maxDepth {
		return top, fmt.Sprintf("routes may lie %d deep within one another, and here they lie %d deep", maxDepth, e.depth)
	}
	return top, e.problem
}

// ExpandModel returns what a request for a model stands for: that model, and then the others of its fallback.
func (s Settings) ExpandModel(name string) (top Member) {
	e := expansion{settings: s}
	top.add(e.model(name))
	e.without = name
	m, _ := s.Model(name)
	top.add(e.route(m.Fallback))
	return top
}

// FirstListed returns the model that a valid route lists first, even if it is disabled or is not tried first.
func (s Settings) FirstListed(route string) string {
	r, _ := s.Route(route)
	name := r.Names[0]
	if _, isModel := s.Model(name); isModel {
		return name
	}
	return s.FirstListed(name)
}

// expansion is one walk through a route and those within it. It ends at the first problem.
type expansion struct {
	settings Settings
	without  string // a model to leave out

	path    []string // the routes that the walk is in, outermost first
	depth   int      // the longest that path has been
	nested  int      // how many names inner routes have listed
	problem string
}

// model returns the zero Member for a model that is to be left out.
func (e *expansion) model(name string) Member {
	m, _ := e.settings.Model(name)
	if m.Disabled || name == e.without {
		return Member{}
	}
	return Member{Model: name, Weighted: m.Weighted, price: m.Price}
}

func (e *expansion) route(name string) Member {
	listed, _ := e.settings.Route(name)
	if start := slices.Index(e.path, name); start >= 0 {
		e.problem = "a route must not lie within itself: " + strings.Join(e.path[start:], " → ") + " → " + name
		return Member{}
	}
	if isInner := len(e.path) > 0; isInner {
		e.nested += len(listed.Names)
	}
	if e.nested > maxNested {
		e.problem = fmt.Sprintf("the routes within it list more than %d names in all", maxNested)
		return Member{}
	}

	e.path = append(e.path, name)
	e.depth = max(e.depth, len(e.path))
	r := Member{Balanced: listed.Balanced}
	for _, item := range listed.Names {
		_, isModel := e.settings.Model(item)
		_, isRoute := e.settings.Route(item)
		switch {
		case isModel:
			r.add(e.model(item))
		case isRoute && e.problem == "":
			r.add(e.route(item))
		}
	}
	e.path = e.path[:len(e.path)-1]

	if listed.ByPrice {
		slices.SortStableFunc(r.Members, func(a, b Member) int { return cmp.Compare(a.price, b.price) })
	}
	if len(r.Members) > 0 {
		r.price = r.Members[0].price
	}
	r.Balanced = r.Balanced && len(r.Members) > 1
	return r
}
