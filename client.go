package weir

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/dialect"
)

// Client is what one user of a Transport may do. A call belongs to the client that [WithClient] names.
type Client struct {
	// Limits bound the client's calls on all models together. A call counts once, however many
	// attempts it takes. Group is not used.
	Limits Limits `yaml:"limits"`
	// Routes are the routes and models that it may ask for, where "*" is any that is not listed.
	// Empty means all.
	Routes []string `yaml:"routes"`
	// Share is its weight beside other callers in a queue. Zero means 1.
	Share float64 `yaml:"share"`
	// TopPriority is the highest that it gets, whatever it asks for. Empty means [High].
	TopPriority Priority `yaml:"top_priority"`
	// Budget is nil if it may spend any amount.
	Budget *Budget `yaml:"budget"`
}

// client is a configured client and its state.
type client struct {
	Client
	name  string
	gate  *admit.Gate
	purse *purse
}

var classes = map[Priority]admit.Class{High: admit.High, Normal: admit.Normal, Low: admit.Low}

// belong puts the call under its client's share and priority.
func (c *call) belong() {
	if c.ask.Caller = c.key; c.wishes.client == "" {
		return
	}
	c.ask.Caller = "client " + c.wishes.client
	if c.client = c.catalog.clients[c.wishes.client]; c.client != nil {
		c.ask.Weight, c.ask.Class = c.client.Share, max(c.ask.Class, classes[c.client.TopPriority])
	}
}

// mayAsk reports whether the client, which may be nil, is allowed a route or model.
func (k *client) mayAsk(cat *catalog, name string) bool {
	if cat.routes[name] == nil {
		name = wildcard
	}
	return k == nil || len(k.Routes) == 0 || slices.Contains(k.Routes, name)
}

// enter waits for the client's own limits. They come before any model's, so that a client over its
// limit holds nothing that others want.
func (c *call) enter() *failure {
	if c.client == nil || c.facts.Op == dialect.CountTokens {
		return nil
	}
	first := &c.options[0]
	input, output := first.lane.estimate.tokens(&c.facts)
	most := cmp.Or(c.facts.Cap*c.facts.Choices, output)
	ask := c.ask
	ask.Cost, ask.Likely = admit.CostOf(dialect.Count{Total: input + most}), admit.CostOf(dialect.Count{Total: input + min(most, output)})
	ask.Patience = c.patience(c.began, first)

	ticket, refused := c.client.gate.Admit(c.ctx, c.t.clock.Now(), ask)
	c.queued = c.t.clock.Now().Sub(c.began)
	if c.waited = c.queued; refused.Cause == 0 {
		c.ticket = &ticket
		return nil
	}
	f := refusal(http.StatusTooManyRequests, codeRateLimited, fmt.Sprintf("client %q is over its own limits", c.client.name))
	if f.Verdict, f.Wait = dialect.Throttled, max(refused.Wait, time.Second); refused.Cause == admit.Full {
		f.code = codeQueueFull
	}
	return f
}

// leave settles with the client's limits. A call that was never sent costs nothing.
func (c *call) leave(now time.Time) {
	if c.ticket == nil {
		return
	}
	var outcome admit.Outcome
	if u := c.usage; c.attempts > 0 {
		outcome.Charged = admit.CostOf(dialect.Count{Total: u.Input + u.CacheRead + u.CacheWrite + u.Output})
	}
	c.client.gate.Settle(now, c.ticket, outcome)
}
