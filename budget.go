package weir

import (
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/internal/spend"
	"github.com/weir/weir/internal/wire/fault"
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

// hasBudget may be called on nil.
func (cl *client) hasBudget() bool { return cl != nil && cl.Budget != nil }

// reserveMoney sets aside the most that the attempt is likely to cost, or says why the client cannot
// afford it.
func (a *attempt) reserveMoney() (USD, *failure) {
	client := a.call.account.client
	if !client.hasBudget() || a.facts().CountsTokens() {
		return 0, nil
	}
	budget := client.Budget
	price := a.candidate.model().Price
	if price == nil && budget.AllowUnpriced {
		return 0, nil
	}
	if price == nil {
		const text = "%q has no price, so the budget of client %q cannot count it (allow_unpriced)"
		return 0, overBudget(fmt.Sprintf(text, a.lane().key.model, client.name))
	}

	// The provider may write all of the input to its cache, which can cost more than reading it.
	dearest := *price
	dearest.Input = max(price.Input, *price.CacheWrite)
	amount := dearest.Cost(Usage{Input: a.forecast.Input, Output: a.forecast.Budget})
	store := a.call.transport.store
	if amount == 0 || store.Take(client.name, a.began, spend.Period(budget.Per), int64(amount), int64(usd(budget.USD))) {
		return amount, nil
	}

	status := a.reviewBudget(a.began, amount)
	const text = "client %q has spent %v of %v a %s, and with those in flight this call's %v may not fit"
	f := overBudget(fmt.Sprintf(text, client.name, status.Spent, status.Limit, budget.Per, amount))
	if status.Spent+amount > status.Limit {
		f.Wait = status.Renews.Sub(a.began)
	}
	return 0, f
}

// overBudget is a failure of this model for this request, since a cheaper model may still fit.
func overBudget(message string) *failure {
	f := newFailure(fault.CallerFault, fault.OfPairing, http.StatusTooManyRequests, codeBudget, message)
	f.NoRetry = true
	return f
}

// settleMoney replaces what was set aside for the attempt by its cost.
func (a *attempt) settleMoney(now time.Time, reserved, cost USD) {
	if client := a.call.account.client; client.hasBudget() {
		a.call.transport.store.Settle(client.name, a.began, int64(reserved), int64(cost))
		a.reviewBudget(now, 0)
	}
}

// reviewBudget returns the state of the client's budget, and announces it if it has reached another
// level. refused is the amount that has just been refused, if any.
func (a *attempt) reviewBudget(now time.Time, refused USD) BudgetStatus {
	c := a.call
	status := c.account.client.budgetStatus(now, c.transport.store, refused)
	if c.account.client.gauge.IsNews(status.Level) {
		c.emit(now, nil, nil, Event{Kind: EventBudget, Budget: status})
	}
	return status
}

func (cl *client) budgetStatus(now time.Time, book spend.Book, refused USD) BudgetStatus {
	per := spend.Period(cl.Budget.Per)
	status := BudgetStatus{
		Limit:  usd(cl.Budget.USD),
		Spent:  USD(book.Total(cl.name, now, per)),
		Renews: per.End(now),
	}
	status.Level = cl.gauge.Level(spend.Reading{
		Period:  per.Name(now),
		Limit:   int64(status.Limit),
		Spent:   int64(status.Spent),
		Refused: int64(refused),
	})
	return status
}
