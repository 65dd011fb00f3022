package routetree

import "slices"

// Member is one item of a route: a model, or a route with members of its own. Members are in their route's
// order as far as that does not depend on the call. None is disabled or empty, and a model may occur twice.
type Member struct {
	Model string // the model's name, or empty for a route
	Place int    // of the model among the call's candidates; set by Flatten

	Members  []Member
	Balanced bool // each call puts the members in an order of its own

	Weighted bool    // it is or holds a model that has a weight
	price    float64 // of its first model, which is what a route that goes by price compares
}

// add gives a route a last member, unless that is empty.
func (r *Member) add(m Member) {
	if m.Model != "" || len(m.Members) > 0 {
		r.Members = append(r.Members, m)
		r.Weighted = r.Weighted || m.Weighted
	}
}

// Flatten appends those of r's models that names lacks, and notes the place in it of each.
func (r *Member) Flatten(names []string) []string {
	for i := range r.Members {
		m := &r.Members[i]
		if m.Model == "" {
			names = m.Flatten(names)
			continue
		}
		m.Place = slices.Index(names, m.Model)
		if m.Place < 0 {
			m.Place = len(names)
			names = append(names, m.Model)
		}
	}
	return names
}

// FirstChoices appends those of r's models that a call may go to first, and that names lacks.
func (r *Member) FirstChoices(names []string) []string {
	if r.Model != "" && !slices.Contains(names, r.Model) {
		return append(names, r.Model)
	}
	for i := range r.Members {
		if i == 0 || r.Balanced {
			names = r.Members[i].FirstChoices(names)
		}
	}
	return names
}

// HoldsBalanced reports whether the order of r's models depends on the call.
func (r *Member) HoldsBalanced() bool {
	return r.Balanced || slices.ContainsFunc(r.Members, func(m Member) bool { return m.HoldsBalanced() })
}
