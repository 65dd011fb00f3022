package weir

import (
	"cmp"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/weir/weir/internal/dialect"
	"github.com/weir/weir/internal/spend"
)

// Budget bounds what a client spends in a day or a month, from midnight UTC.
//
// Each attempt sets aside the cost of its input and its output cap before it is sent, and is refused
// if that does not fit. So the budget holds however many calls run at once, except for the error in
// estimating input, and answers with no cap that are far longer than usual.
type Budget struct {
	USD float64 `yaml:"usd"`
	Per Period  `yaml:"per"`
	// AllowUnpriced lets the client use models with no price, which the budget cannot count.
	AllowUnpriced bool `yaml:"allow_unpriced"`
}

// Period is the time that a budget covers.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
)

// An answer with no cap is taken to be this many times the usual length, and at least so many tokens.
const uncappedFactor, uncappedTokens = 4, 1024

// purse is what this process knows of a budget beyond its total.
type purse struct {
	mu      sync.Mutex // guards the rest
	level   int        // as last announced
	period  string     // with its limit
	reached int        // the level in that period
}

// reserve sets aside the most that a is likely to cost, or says why the client cannot afford it.
func (a *attempt) reserve() *failure {
	c, price := a.call, a.option.model.Price
	k := c.client
	if k == nil || k.Budget == nil || a.wire.Op == dialect.CountTokens || price == nil && k.Budget.AllowUnpriced {
		return nil
	}
	f := refusal(http.StatusTooManyRequests, codeBudget, "")
	if f.Foreign, f.NoRetry = true, true; price == nil {
		f.cause = fmt.Sprintf("%q has no price, so the budget of client %q cannot count it (allow_unpriced)", a.option.lane.key.model, k.name)
		return f
	}
	dearest := *price
	dearest.Input = max(price.Input, *price.CacheWrite)
	amount := dearest.Cost(Usage{Input: a.input, Output: a.most})
	if amount == 0 || c.t.store.Take(k.name, a.began, spend.Period(k.Budget.Per), int64(amount), int64(usd(k.Budget.USD))) {
		a.setAside = amount
		return nil
	}
	s := c.review(a.began, amount)
	f.cause = fmt.Sprintf("client %q has spent %v of %v a %s, and with those in flight this call's %v may not fit", k.name, s.Spent, s.Limit, k.Budget.Per, amount)
	if s.Spent+amount > s.Limit {
		f.Wait = s.Renews.Sub(a.began)
	}
	return f
}

// pay replaces what was set aside for a by its cost.
func (a *attempt) pay(now time.Time, cost USD) {
	if c, k := a.call, a.call.client; k != nil && k.Budget != nil {
		c.t.store.Settle(k.name, a.began, int64(a.setAside), int64(cost))
		c.review(now, 0)
	}
}

// review returns the state of the call's budget, and announces it if it has reached another level.
// refused is the amount that has just been refused, if any.
func (c *call) review(now time.Time, refused USD) BudgetStatus {
	p := c.client.purse
	p.mu.Lock()
	s := c.client.budgetLocked(now, c.t.store, refused)
	changed := s.Level != p.level
	p.level = s.Level
	p.mu.Unlock()
	if changed {
		c.emit(now, nil, nil, Event{Kind: EventBudget, Budget: s})
	}
	return s
}

func (k *client) budgetLocked(now time.Time, book spend.Book, refused USD) BudgetStatus {
	per, p := spend.Period(k.Budget.Per), k.purse
	s := BudgetStatus{Limit: usd(k.Budget.USD), Spent: USD(book.Total(k.name, now, per)), Renews: per.End(now)}
	// A small call may fit after a large one was refused, but within a period a level never falls.
	if period := per.Name(now) + s.Limit.String(); period != p.period {
		p.period, p.reached = period, 0
	}
	switch near := s.Spent >= s.Limit-s.Limit/5; {
	case s.Spent >= s.Limit, near && s.Spent+refused > s.Limit:
		p.reached = 100
	case near:
		p.reached = max(p.reached, 80)
	}
	s.Level = p.reached
	return s
}

// mostOutput returns the output to budget for, given a cap that may be zero and the usual length.
func mostOutput(op dialect.Op, limit, usual int) int {
	if !op.HasOutput() {
		return 0
	}
	return cmp.Or(limit, max(uncappedFactor*usual, uncappedTokens))
}
