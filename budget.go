package weir

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/spend"
	"github.com/weir/weir/internal/wire/fault"
)

// Budget bounds what a client spends in a day or a month, from midnight UTC.
//
// Each attempt sets aside the most that it can cost before it is sent. It waits if that fits only once
// other calls have ended, and is refused if it does not fit at all. So the budget holds however many calls
// run at once, except for the error in estimating input, and the last answer with no cap.
type Budget struct {
	USD float64 `yaml:"usd"`
	Per Period  `yaml:"per"`
	// AllowUnpriced lets the client use models with no price. The budget counts only the costs that their
	// providers report.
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

// claim is what an attempt has to set aside from its client's budget.
type claim struct {
	// most is the most that it can cost or, if its answer has no cap, may well cost.
	most USD
	// least is what must be left for it to be sent. It leaves out what is only feared, such as a long answer
	// with no cap: a budget that is nearly spent then lets such calls through one at a time, and does not turn
	// them all away.
	least USD
}

// claim returns the attempt's, or why its client's budget cannot count it.
func (a *attempt) claim() (claim, *failure) {
	client := a.call.account.client
	if !client.hasBudget() || a.facts().CountsTokens() {
		return claim{}, nil
	}
	l := a.lane()
	if !l.isPriced() && !client.Budget.AllowUnpriced {
		const text = "%q has no price, so the budget of client %q cannot count it (allow_unpriced)"
		return claim{}, overBudget(fmt.Sprintf(text, l.key.model, client.name))
	}

	f := &a.forecast
	longest := cmp.Or(f.Bound, f.Feared)
	usual := cmp.Or(f.Bound, min(f.Output, f.Feared))
	return claim{
		most:  l.dearestCost(f.Input, longest, inputMargin*f.Input) + l.likelySurcharge(),
		least: l.dearestCost(f.Input, usual, f.Input),
	}, nil
}

// inputMargin is how many times its estimate a prompt is feared to be, where a longer one has higher prices.
// An error that crosses such a length changes the price of every token.
const inputMargin = 2

// setAside takes a claim from the budget, if it can at once. If it cannot, a failure means that too little is
// left, and none that what is left is set aside for other calls.
func (a *attempt) setAside(now time.Time, claim claim) (m money, taken bool, f *failure) {
	client := a.call.account.client
	if claim.most == 0 {
		return money{at: now}, true, nil
	}
	store := a.call.transport.store
	per := spend.Period(client.Budget.Per)
	limit := usd(client.Budget.USD)
	left := func() USD { return limit - USD(store.Total(client.name, now, per)) }

	amount := min(claim.most, left())
	if amount >= claim.least && amount > 0 && store.Take(client.name, now, per, int64(amount), int64(limit)) {
		return money{amount: amount, at: now}, true, nil
	}
	// Take may have brought news from other replicas.
	if left() >= max(claim.least, 1) {
		return money{}, false, nil
	}

	status := a.reviewBudget(now, claim.least)
	const text = "client %q has spent %v of %v a %s, and this call's %v may not fit"
	f = overBudget(fmt.Sprintf(text, client.name, status.Spent, status.Limit, client.Budget.Per, cmp.Or(claim.least, claim.most)))
	f.Wait = status.Renews.Sub(now)
	return money{}, false, f
}

// awaitMoney waits at most so long for the client's other calls to leave room for its claim. Calls wait in
// order of arrival.
func (a *attempt) awaitMoney(most time.Duration) (money, denial) {
	c := a.call
	line := c.account.client.line
	timeUp := time.NewTimer(c.transport.clock.Real(most))
	defer timeUp.Stop()
	tooLate := denial{quota: admit.Refusal{Cause: admit.TooLate}, moneyBusy: true}

	if !line.Join(c.in.ctx, timeUp.C) {
		return money{}, tooLate
	}
	defer line.Leave()
	for {
		// The calls that it has waited for may have shown how long answers are.
		a.forecast = a.lane().estimator.Forecast(a.facts(), a.lane().target.DefaultCap())
		claim, _ := a.claim() // It has been made once, so the budget can count it.
		m, taken, f := a.setAside(c.now(), claim)
		if taken || f != nil {
			return m, denial{budget: f}
		}
		select {
		case <-line.Settled():
		case <-time.After(c.transport.clock.Real(moneyPoll)):
		case <-a.lane().model.withdrawn:
			return money{}, denial{quota: admit.Refusal{Cause: admit.Withdrawn}}
		case <-timeUp.C:
			return money{}, tooLate
		case <-c.in.ctx.Done():
			return money{}, tooLate
		}
	}
}

// moneyPoll is how often the first in line looks whether another replica's calls have left room.
const moneyPoll = 250 * time.Millisecond

// moneyBusy is the failure of a call that has waited in vain for its client's other calls to end.
func moneyBusy(client *client) *failure {
	message := fmt.Sprintf("what is left of the budget of client %q is set aside for its calls in flight", client.name)
	return newFailure(fault.Throttled, fault.OfCaller, http.StatusTooManyRequests, errcode.RateLimited, message)
}

// overBudget is a failure of this model for this request, since a cheaper model may still fit.
func overBudget(message string) *failure {
	f := newFailure(fault.CallerFault, fault.OfPairing, http.StatusTooManyRequests, errcode.Budget, message)
	f.NoRetry = true
	return f
}

// money is what an attempt has set aside. It counts in the period in which that was done.
type money struct {
	amount USD
	at     time.Time
}

// settleMoney replaces what was set aside for the attempt by its cost.
func (a *attempt) settleMoney(now time.Time, m money, cost USD) {
	client := a.call.account.client
	if !client.hasBudget() || m.amount == 0 && cost == 0 {
		return
	}
	a.call.transport.store.Settle(client.name, m.at, int64(m.amount), int64(cost))
	client.line.NoteSettled()
	a.reviewBudget(now, 0)
}

// reviewBudget returns the state of the client's budget, and announces it if it has reached another
// level. refused is the amount that has just been refused, if any.
func (a *attempt) reviewBudget(now time.Time, refused USD) BudgetStatus {
	c := a.call
	status := c.account.client.budgetStatus(now, c.transport.store, refused)
	if c.account.client.gauge.IsNews(status.Level) {
		c.emit(now, nil, nil, &Event{Kind: EventBudget, Budget: status})
	}
	return status
}

func (cl *client) budgetStatus(now time.Time, book spend.Book, refused USD) BudgetStatus {
	per := spend.Period(cl.Budget.Per)
	status := BudgetStatus{
		Limit:  usd(cl.Budget.USD),
		Spent:  USD(book.Total(cl.name, now, per)),
		Per:    cl.Budget.Per,
		Since:  per.Start(now),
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
