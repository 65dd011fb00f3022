package batch

import (
	"cmp"
	"time"

	"github.com/weir/weir"
)

// engineConfig lets rows queue for as long as it takes, leaves it to the job to say when a model is down,
// and makes what is left of MaxCost the budget of a client.
func (j *Job) engineConfig(client string, spent weir.USD) weir.Config {
	c := j.Config
	c.OnEvent = observe
	c.Models = map[string]weir.Model{}
	for name, m := range j.Config.Models {
		m.Deadline = new(time.Duration(0))
		m.Queue.MaxWait = new(time.Duration(0))
		m.Queue.MaxRequests = new(0)
		m.Breaker = weir.Breaker{Disabled: new(true)}
		m.Slow.Disabled = new(true)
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

// firstModel returns the model that a request for a route or model would go to first. It is not
// known if there is none, or all are disabled.
func (j *Job) firstModel(requested string) (name string, m weir.Model, known bool) {
	models := j.priced.ModelsFor(requested)
	if len(models) == 0 {
		return requested, m, false
	}
	return choiceOf(models[0], requested).name, j.Config.Models[models[0]], true
}

// firstPrice returns that model's price for a request with so much input, or nil if it has none.
func (j *Job) firstPrice(requested string, input int) *weir.Price {
	models := j.priced.ModelsFor(requested)
	if len(models) == 0 {
		return nil
	}
	return j.book.Price(models[0], requested, input)
}

// outputCap returns the cap that m gives a request whose own is asked, or zero for none.
func outputCap(m *weir.Model, asked int) int {
	limit := cmp.Or(asked, valueOrZero(m.MaxTokens))
	if m.Params == nil || m.Params.MaxOutput == 0 {
		return limit
	}
	return min(cmp.Or(limit, m.Params.MaxOutput), m.Params.MaxOutput)
}
