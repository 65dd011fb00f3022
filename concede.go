package weir

import (
	"sync"
	"time"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/recall"
	"github.com/weir/weir/internal/wire"
)

// This file makes the plan for a candidate, and makes it anew when the model refuses something that the
// call can do without.

// concessionTTL is how long a lane keeps to its concessions before it tries without them.
const concessionTTL = time.Hour

// concessions is what a lane's model has been found not to take. The zero value is nothing, and is safe for
// concurrent use.
type concessions struct {
	mu    sync.Mutex // guards the rest
	set   wire.Concessions
	until time.Time
}

func (c *concessions) at(now time.Time) wire.Concessions {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !now.Before(c.until) {
		c.set = 0
	}
	return c.set
}

func (c *concessions) add(now time.Time, more wire.Concessions) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.set |= more
	c.until = now.Add(concessionTTL)
}

// makePlan works out how to put the request to k, unless that is done. It returns why k cannot serve the
// request faithfully, or nil. Planning may mean translating, so it waits until the call turns to k.
func (c *call) makePlan(now time.Time, k *candidate) *failure {
	if k.plan != nil {
		return nil
	}
	k.concessions = k.lane.concessions.at(now)
	memory := &c.transport.affinity
	if memory.HasUnsealed() && k.lane.metered && memory.Unsealed(c.routing.identify(&c.in), k.lane.key.model) {
		k.concessions |= wire.Unsealed
	}
	plan, why := c.plan(k, k.concessions)
	if why != nil {
		return unfit(k.lane, why)
	}
	k.plan = plan
	return nil
}

func (c *call) plan(k *candidate, with wire.Concessions) (wire.Plan, *wire.Unfit) {
	origin := wire.Origin{
		Home:        k.home,
		Signed:      c.in.signed,
		Header:      c.in.request.Header,
		Concessions: with,
	}
	if c.in.facts.Citable() {
		origin.Memory = c.answers()
	}
	return k.lane.target.Plan(&c.in.facts, origin)
}

// concede gives k a plan without something that f has refused, and reports whether there is such a plan.
// Each concession is made once, so this cannot go on for ever.
func (c *call) concede(k *candidate, f *failure) bool {
	more := k.plan.Concede(&f.Failure) &^ k.concessions
	if more == 0 {
		return false
	}
	plan, why := c.plan(k, k.concessions|more)
	if why != nil {
		return false
	}
	k.plan = plan
	k.concessions |= more
	k.conceded |= more
	return true
}

// rememberConcessions spares later calls the refusals that k has had. Only an answer makes it certain that
// what was given up was the trouble. Sealed reasoning is a matter of one conversation, and the rest of the model.
func (c *call) rememberConcessions(k *candidate) {
	if k.conceded.Has(wire.Unsealed) {
		c.transport.affinity.SetUnsealed(c.routing.identify(&c.in), k.lane.key.model)
	}
	if ofModel := k.conceded &^ wire.Unsealed; ofModel != 0 {
		k.lane.concessions.add(c.now(), ofModel)
	}
}

// recall writes out what the request cites of answers that Weir has made, so that any model can go on from them.
func (c *call) recall() {
	if !c.in.facts.Citable() || c.in.signed {
		return
	}
	if recalled, changed := wire.Recall(&c.in.facts, c.answers()); changed {
		c.in.facts = recalled
	}
}

// callersAnswers is one caller's part of what Weir keeps of its answers.
type callersAnswers struct {
	store *recall.Store
	clock clock.Clock
	owner recall.Owner
}

func (c *call) answers() *callersAnswers {
	t := c.transport
	return &callersAnswers{store: &t.answers, clock: t.clock, owner: recall.Owner(digestOf(c.account.caller))}
}

func (a *callersAnswers) Keep(id string, value []byte) {
	a.store.Keep(a.clock.Now(), a.owner, id, value)
}

func (a *callersAnswers) Find(id string) []byte { return a.store.Find(a.clock.Now(), a.owner, id) }
