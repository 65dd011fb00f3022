package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
)

// Cost is an amount that may be only part of the truth.
type Cost struct {
	USD weir.USD `json:"usd"`
	// Unpriced says that there are also tokens with no price, whose cost is unknown.
	Unpriced bool `json:"unpriced"`
}

func (c *Cost) add(d Cost) {
	c.USD += d.USD
	c.Unpriced = c.Unpriced || d.Unpriced
}

// Spend is where the money has gone since the process began.
type Spend struct {
	Span Span `json:"span"`
	// The others are parts of Cost, as in a [Tally].
	Cost           Cost `json:"cost"`
	Retries        Cost `json:"retries"`
	Fallbacks      Cost `json:"fallbacks"`
	Hedges         Cost `json:"hedges"`
	Estimated      Cost `json:"estimated"`
	UnpricedTokens int  `json:"unpriced_tokens"`

	// These have the dearest first. Routes and Clients have all that are configured, whether used or not.
	Models  []Spender `json:"models"`
	Routes  []Spender `json:"routes"`
	Clients []Spender `json:"clients"`
}

// Spender is a model, a route or a client.
type Spender struct {
	Name   string  `json:"name"`
	Tokens int     `json:"tokens"`
	Cost   Cost    `json:"cost"`
	Budget *Budget `json:"budget,omitempty"`
}

// Budget is a client's. It covers a period of its own, all replicas and earlier runs, so what it has spent
// can differ from the client's cost since the start.
type Budget struct {
	weir.BudgetStatus
	// SpentHere is what this process has spent in the period, and so is part of both.
	SpentHere weir.USD `json:"spent_here"`
	// Text tells the state of the budget, and Difference why Spent is not the cost. That may be empty.
	Text       string `json:"text"`
	Difference string `json:"difference"`
}

func (v *view) spend(totals *Totals, s *weir.Snapshot, replicated bool) Spend {
	for _, route := range s.Routes {
		if _, used := totals.Routes[route.Route]; !used {
			totals.Routes[route.Route] = Tally{}
		}
	}
	budgets := map[string]*Budget{}
	for _, c := range s.Clients {
		tally := totals.Clients[c.Client]
		totals.Clients[c.Client] = tally
		if !c.Budget.Renews.IsZero() {
			budgets[c.Client] = v.budget(c.Budget, &tally, replicated)
		}
	}

	all := &totals.All
	return Spend{
		Span:           v.sinceStart(),
		Cost:           costOf(all),
		Retries:        Cost{USD: all.RetryCost, Unpriced: all.retryUnpriced},
		Fallbacks:      Cost{USD: all.FallbackCost, Unpriced: all.fallbackUnpriced},
		Hedges:         Cost{USD: all.HedgeCost, Unpriced: all.hedgeUnpriced},
		Estimated:      Cost{USD: all.EstimatedCost, Unpriced: all.estimateUnpriced},
		UnpricedTokens: all.UnpricedTokens,
		Models:         spenders(totals.Models, nil),
		Routes:         spenders(totals.Routes, nil),
		Clients:        spenders(totals.Clients, budgets),
	}
}

func costOf(t *Tally) Cost { return Cost{USD: t.Cost, Unpriced: t.UnpricedTokens > 0} }

func spenders(tallies map[string]Tally, budgets map[string]*Budget) []Spender {
	list := make([]Spender, 0, len(tallies))
	for name, t := range tallies {
		list = append(list, Spender{Name: name, Tokens: t.tokens(), Cost: costOf(&t), Budget: budgets[name]})
	}
	slices.SortFunc(list, func(a, b Spender) int {
		return cmp.Or(cmp.Compare(b.Cost.USD, a.Cost.USD), cmp.Compare(b.Tokens, a.Tokens), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func (v *view) budget(status weir.BudgetStatus, tally *Tally, replicated bool) *Budget {
	b := &Budget{BudgetStatus: status, SpentHere: tally.costIn(&status)}
	const date = "2 Jan"
	b.Text = fmt.Sprintf("%s of its %s a %s is spent since %s, 00:00 UTC. It renews on %s, in %s.",
		dollars(b.Spent), dollars(b.Limit), b.Per, b.Since.Format(date), b.Renews.Format(date), duration(b.Renews.Sub(v.now)))

	var reasons []string
	// The budget may have counted an attempt that is just ending, which is no difference worth a sentence.
	const negligiblePart = 1000
	elsewhere := b.Spent - b.SpentHere
	if where := whereElse(v.started, b.Since, replicated); where != "" && elsewhere > b.Spent/negligiblePart {
		reasons = append(reasons, fmt.Sprintf("%s of that was spent %s.", dollars(elsewhere), where))
	}
	if elsewhere < 0 {
		reasons = append(reasons, fmt.Sprintf("%s of its cost is from before it had a budget.", dollars(-elsewhere)))
	}
	if earlier := tally.Cost - b.SpentHere; earlier > 0 {
		reasons = append(reasons, fmt.Sprintf("%s of its cost is from before the last renewal.", dollars(earlier)))
	}
	if tally.UnpricedTokens > 0 {
		reasons = append(reasons, "The budget cannot count tokens with no price.")
	}
	b.Difference = strings.Join(reasons, " ")
	return b
}

// whereElse says where a period's money can have been spent, if not by this process. It is empty if nowhere.
func whereElse(started, periodBegan time.Time, replicated bool) string {
	var places []string
	if started.After(periodBegan) {
		places = append(places, "before this gateway started")
	}
	if replicated {
		places = append(places, "on other replicas")
	}
	return strings.Join(places, ", or ")
}
