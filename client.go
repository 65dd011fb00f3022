package weir

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/patience"
	"github.com/weir/weir/internal/spend"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/vendors"
)

// Client is what one user of a Transport may do. A call belongs to the client that [WithClient] names.
type Client struct {
	// Limits bound the client's calls on all models together. A call counts once, however many
	// attempts it takes. Group is not used.
	Limits Limits `yaml:"limits"`
	// Routes are the routes, models and prefixes that it may ask for, where "*" is any name that
	// has none of its own. A route lets it reach all that lies within, but not ask for that by name.
	// Empty means all.
	Routes []string `yaml:"routes"`
	// Share is its weight beside other callers in a queue. Zero means 1.
	Share float64 `yaml:"share"`
	// TopPriority is the highest that it gets, whatever it asks for. Empty means [High].
	TopPriority Priority `yaml:"top_priority"`
	// Budget is nil if it may spend any amount.
	Budget *Budget `yaml:"budget"`
}

// client is a configured client, as one catalog has it. Its gate, gauge and line outlive the catalog.
type client struct {
	Client
	name  string
	gate  *admit.Gate
	gauge *spend.Gauge
	line  *spend.Line
}

// mayAsk reports whether the client, which may be nil, is allowed the route, model or prefix with that key.
func (cl *client) mayAsk(key string) bool {
	return !cl.keptToRoutes() || slices.Contains(cl.Routes, key)
}

// keptToRoutes reports whether the client, which may be nil, may ask only for some names.
func (cl *client) keptToRoutes() bool { return cl != nil && len(cl.Routes) > 0 }

// notItsRoute returns the refusal of a name that the client may not ask for.
func (cl *client) notItsRoute() *failure {
	message := fmt.Sprintf("client %q may ask only for: %s", cl.name, strings.Join(cl.Routes, ", "))
	return refusal(http.StatusForbidden, errcode.Forbidden, message)
}

var classes = map[Priority]admit.Class{High: admit.High, Normal: admit.Normal, Low: admit.Low}

// account is who a call is made for: how it ranks in queues, and its hold on its client's own limits.
type account struct {
	client *client       // nil unless the call names one that is configured
	ticket *admit.Ticket // nil unless it holds part of that client's limits

	caller  string // calls with the same caller share one fair share of a queue
	class   admit.Class
	weight  float64
	peers   patience.Caller // the calls that are taken to be as patient; zero unless it is a model call
	arrival uint64          // the call's number, which keeps its place in a queue through retries
}

func newAccount(cat *catalog, in *inbound, arrival uint64) account {
	a := account{caller: in.key, class: classes[in.options.priority], arrival: arrival}
	name := in.options.client
	if name == "" {
		return a
	}
	a.caller = "client " + name
	a.client = cat.clients[name]
	if a.client != nil {
		a.weight = a.client.Share
		a.class = max(a.class, classes[a.client.TopPriority]) // A larger class is a lower priority.
	}
	return a
}

// countsTokens reports whether the client has a limit on tokens.
func (a *account) countsTokens() bool { return a.client != nil && value(a.client.Limits.TPM) > 0 }

// ask returns the call's request to a gate, for the tokens to reserve and those likely to be used.
func (a *account) ask(in *inbound, reserved, likely vendors.Count) admit.Ask {
	return admit.Ask{
		Cost:   admit.CostOf(reserved),
		Likely: admit.CostOf(likely),
		Bytes:  int64(len(in.facts.Body)),
		Class:  a.class,
		Caller: a.caller,
		Weight: a.weight,
		Place:  a.arrival,
	}
}

// enter waits for the client's own limits. They come before any model's, so that a client over its limit
// holds nothing that others want. The call's tokens and time are estimated by the habits of first.
func (c *call) enter(first *candidate) *failure {
	a, in := &c.account, &c.in
	if a.client == nil || in.facts.CountsTokens() {
		return nil
	}
	forecast := first.lane.estimator.Forecast(&in.facts, 0)
	mostOutput := cmp.Or(forecast.Cap, forecast.Output)
	reserved := vendors.Count{Total: forecast.Input + mostOutput}
	likely := vendors.Count{Total: forecast.Input + min(mostOutput, forecast.Output)}
	ask := a.ask(in, reserved, likely)

	now := c.now()
	ticket := new(admit.Ticket)
	var refused admit.Refusal
	if !a.client.gate.Try(now, &ask, ticket) {
		c.beginWait(now, nil, hooks.ForClientLimits)
		refused = c.queue(now, a.client.gate, first.lane, &ask, queueWait{most: c.queueTimeLeft(now, first)}, ticket)
	}
	c.totals.addQueued(c.endWait(now, c.now(), nil, hooks.ForClientLimits))
	if refused.Cause == 0 {
		a.ticket = ticket
		return nil
	}

	code := errcode.RateLimited
	if refused.Cause == admit.Full {
		code = errcode.QueueFull
	}
	message := fmt.Sprintf("client %q is over its own limits", a.client.name)
	f := newFailure(fault.Throttled, fault.OfCaller, http.StatusTooManyRequests, code, message)
	f.Wait = max(refused.Wait, unknownWait)
	return f
}

// leave settles with the client's limits. A call that was never sent costs nothing.
func (a *account) leave(now time.Time, t *totals) {
	if a.ticket == nil {
		return
	}
	var outcome admit.Outcome
	if t.attempts > 0 {
		outcome.Charged = admit.CostOf(vendors.Count{Total: t.usage.tokens()})
	}
	a.client.gate.Settle(now, a.ticket, outcome)
}
