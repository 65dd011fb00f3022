package weir

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/admit"
)

// patience returns how much longer the call may queue for o.
func (c *call) patience(now time.Time, o *option) time.Duration {
	return min(cmp.Or(*o.model.Queue.MaxWait, forever)-c.queued, c.horizon.Sub(now))
}

// admit waits out o's backoff and then for its quota. It returns nil if the call should pick again.
func (c *call) admit(o *option) *attempt {
	now := c.t.clock.Now()
	if backoff := o.notBefore.Sub(now); backoff > 0 {
		c.t.clock.Sleep(c.ctx, backoff)
		c.waited += c.t.clock.Now().Sub(now)
		o.notBefore = time.Time{}
		return nil
	}

	if f := c.fit(o); f != nil {
		c.ruleOut(o, f)
		return nil
	}

	a := c.newAttempt(o)
	switch a.fallback = c.hasFallback(now, o); {
	case o != &c.options[0]:
		a.role = RoleFallback
	case o.tried:
		a.role = RoleRetry
	default:
		a.role = RoleFirst
	}
	patience, look := c.patience(now, o), time.Duration(0)
	if a.fallback {
		patience = min(patience, *o.model.Queue.SpillAfter-o.queued)
	} else if len(c.options) > 1 {
		look = recheck
	}
	refused := a.acquire(now, patience, look)
	o.queued += a.queued
	c.queued += a.queued
	c.waited += a.queued

	switch {
	case a.out != nil:
		if !o.tried {
			o.lane.budget.Deposit(a.began)
		}
		o.tried, o.failure = true, nil
		return a
	case a.failure != nil:
		c.ruleOut(o, a.failure)
	case refused.Cause != 0:
		o.passed, o.spent = true, !a.fallback && refused.Cause != admit.Recheck
		o.readyAt, o.failure = a.began.Add(refused.Wait), o.noRoom(refused.Cause)
	}
	return nil
}

// acquire takes all that a needs or nothing: a ticket, part of the client's budget, and a permit. With
// those it makes a's request. It returns the gate's refusal, and leaves the budget's in a.failure.
func (a *attempt) acquire(now time.Time, patience, recheck time.Duration) (refused admit.Refusal) {
	c, l := a.call, a.option.lane
	ask := c.ask
	ask.Cost, ask.Likely, ask.Patience, ask.Recheck = admit.CostOf(a.reserved), admit.CostOf(a.likely), patience, recheck
	a.ticket, refused = l.gate.Admit(c.ctx, now, ask)
	a.began = c.t.clock.Now()
	if a.queued = a.began.Sub(now); refused.Cause != 0 {
		return refused
	}
	if a.failure = a.reserve(); a.failure == nil {
		// The permit comes last, so that a probe never sits in a queue.
		if permit, change, ok := l.breaker.Allow(a.began, !a.fallback); ok {
			c.emitChange(a.began, a.option, nil, change)
			c.attempts++
			a.permit, a.out = permit, a.request()
			return refused
		}
		a.pay(a.began, 0)
	}
	l.gate.Return(a.began, &a.ticket)
	return refused
}
