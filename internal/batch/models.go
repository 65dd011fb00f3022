package batch

import (
	"time"

	"github.com/weir/weir"
)

// engineConfig lets rows queue for as long as it takes, and makes what is left of MaxCost the budget
// of a client.
func (j *Job) engineConfig(client string, spent weir.USD) weir.Config {
	c := j.Config
	c.OnEvent = observe
	c.Models = map[string]weir.Model{}
	for name, m := range j.Config.Models {
		m.Deadline = new(time.Duration(0))
		m.Queue.MaxWait = new(time.Duration(0))
		m.Queue.MaxRequests = new(0)
		c.Models[name] = m
	}
	c.Clients = nil
	if j.MaxCost > 0 {
		// A budget must be above zero, so one that is used up becomes the least amount there is.
		left := max(j.MaxCost-spent.Dollars(), weir.USD(1).Dollars())
		c.Clients = map[string]weir.Client{client: {Budget: &weir.Budget{USD: left, Per: weir.Month}}}
	}
	return c
}

// firstModel returns the model that a request for a route or model would go to first.
func (j *Job) firstModel(requested string) (name string, m weir.Model, known bool) {
	if route, ok := j.Config.Routes[requested]; ok {
		name = j.firstOfRoute(route)
		return name, j.Config.Models[name], true
	}
	m, known = j.Config.Models[requested]
	if !known {
		m, known = j.Config.Models["*"]
	}
	return requested, m, known
}

func (j *Job) firstOfRoute(route weir.Route) string {
	first := route.Models[0]
	if route.Order != weir.OrderCheapest {
		return first
	}
	for _, name := range route.Models {
		if cheaper(j.Config.Models[name].Price, j.Config.Models[first].Price) {
			first = name
		}
	}
	return first
}

// cheaper reports whether a is below b. No price counts as the highest.
func cheaper(a, b *weir.Price) bool {
	if a == nil {
		return false
	}
	return b == nil || a.Input+a.Output < b.Input+b.Output
}
