package dashboard

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/label"
	"github.com/weir/weir/internal/spend"
)

const (
	// maxUnlisted bounds the models that are counted apart and are not configured.
	maxUnlisted = 256
	// maxConfigured bounds each of the models, routes and clients that a long run of reloads can bring.
	maxConfigured = 65536
)

// Totals is the tallies since the process began, all taken at one moment.
type Totals struct {
	Since   time.Time        `json:"since"`
	All     Tally            `json:"all"`
	Models  map[string]Tally `json:"models"`
	Routes  map[string]Tally `json:"routes"`
	Clients map[string]Tally `json:"clients"`
}

// Tally is what has happened since the start, in exact figures. Outcomes are counted by the call, and
// tokens and cost by the attempt, since an attempt that fails can also be billed.
type Tally struct {
	// Calls leaves out those that the caller spoiled or left. Answered is the part of Calls that
	// succeeded, and FirstTry the part of Answered that needed only a first attempt.
	Calls    int `json:"calls"`
	Answered int `json:"answered"`
	FirstTry int `json:"first_try"`
	Attempts int `json:"attempts"`

	InputTokens      int `json:"input_tokens"`
	CacheReadTokens  int `json:"cache_read_tokens"`
	CacheWriteTokens int `json:"cache_write_tokens"`
	OutputTokens     int `json:"output_tokens"`
	ReasoningTokens  int `json:"reasoning_tokens"`
	UnpricedTokens   int `json:"unpriced_tokens"`

	// Cost is the whole. The others are parts of it, and EstimatedCost can overlap the last three.
	Cost          weir.USD `json:"cost"`
	EstimatedCost weir.USD `json:"estimated_cost"`
	RetryCost     weir.USD `json:"retry_cost"`
	FallbackCost  weir.USD `json:"fallback_cost"`
	HedgeCost     weir.USD `json:"hedge_cost"`

	// These say that a part leaves out tokens with no price.
	estimateUnpriced, retryUnpriced, fallbackUnpriced, hedgeUnpriced bool

	// These are the parts of Cost that a client's budget would count in the latest day and month.
	day, month periodCost
}

// add counts e, which is the end of a call or of an attempt.
func (t *Tally) add(e *weir.Event) {
	if e.Kind == weir.EventCall {
		t.addCall(e)
	} else {
		t.addAttempt(e)
	}
}

func (t *Tally) addCall(e *weir.Event) {
	if !reflectsService(e) {
		return
	}
	t.Calls++
	if e.Verdict != weir.OK {
		return
	}
	t.Answered++
	if e.Role == weir.RoleFirst {
		t.FirstTry++
	}
}

func (t *Tally) addAttempt(e *weir.Event) {
	t.Attempts++

	u := &e.Usage
	t.InputTokens += u.Input
	t.CacheReadTokens += u.CacheRead
	t.CacheWriteTokens += u.CacheWrite
	t.OutputTokens += u.Output
	t.ReasoningTokens += u.Reasoning
	if u.Unpriced {
		t.UnpricedTokens += u.Input + u.CacheRead + u.CacheWrite + u.Output
	}

	t.Cost += u.Cost
	if u.Estimated {
		t.EstimatedCost += u.Cost
		t.estimateUnpriced = t.estimateUnpriced || u.Unpriced
	}
	switch e.Role {
	case weir.RoleRetry:
		t.RetryCost += u.Cost
		t.retryUnpriced = t.retryUnpriced || u.Unpriced
	case weir.RoleFallback:
		t.FallbackCost += u.Cost
		t.fallbackUnpriced = t.fallbackUnpriced || u.Unpriced
	case weir.RoleHedge:
		t.HedgeCost += u.Cost
		t.hedgeUnpriced = t.hedgeUnpriced || u.Unpriced
	}
}

// periodCost is the cost of the attempts that were sent in the period which begins at a time.
type periodCost struct {
	since time.Time
	cost  weir.USD
}

func (p *periodCost) add(since time.Time, cost weir.USD) {
	if since.After(p.since) {
		*p = periodCost{since: since}
	}
	if since.Equal(p.since) {
		p.cost += cost
	}
}

// costIn returns the part of Cost that falls in a budget's present period.
func (t *Tally) costIn(budget *weir.BudgetStatus) weir.USD {
	latest := t.day
	if budget.Per == weir.Month {
		latest = t.month
	}
	if !latest.since.Equal(budget.Since) {
		return 0
	}
	return latest.cost
}

func (t *Tally) tokens() int {
	return t.InputTokens + t.CacheReadTokens + t.CacheWriteTokens + t.OutputTokens
}

// reflectsService reports whether a call says something about the service that callers get.
func reflectsService(e *weir.Event) bool {
	isModelCall := e.Operation != ""
	callerLeft := e.Reason == string(weir.Abandoned)
	return isModelCall && !callerLeft && e.Verdict != weir.CallerFault
}

// tallies are those of all calls, and of each model, route and client. In a gateway only the name of a
// model can be a caller's own. Names for which there is no room share the Tally under [label.Other].
type tallies struct {
	since  time.Time
	listed map[string]weir.Model

	all                     Tally
	models, routes, clients talliesByName

	// Each of these admits names to one of the maps, but for models, which have two.
	listedNames, unlistedNames, routeNames, clientNames label.Set
}

func newTallies(now time.Time) tallies {
	return tallies{
		since:         now,
		models:        talliesByName{},
		routes:        talliesByName{},
		clients:       talliesByName{},
		listedNames:   label.Set{Most: maxConfigured},
		unlistedNames: label.Set{Most: maxUnlisted},
		routeNames:    label.Set{Most: maxConfigured},
		clientNames:   label.Set{Most: maxConfigured},
	}
}

// add counts e, which is the end of a call or of an attempt.
func (ts *tallies) add(e *weir.Event) {
	modelNames := &ts.unlistedNames
	if _, isListed := ts.listed[e.Model]; isListed {
		modelNames = &ts.listedNames
	}
	ts.all.add(e)
	ts.models.add(modelNames.Of(e.Model), e)
	ts.routes.add(ts.routeNames.Of(e.Route), e)

	client := ts.clients.add(ts.clientNames.Of(e.Client), e)
	if client != nil && e.Kind == weir.EventAttempt {
		sent := e.Time.Add(-e.Duration)
		client.day.add(spend.Day.Start(sent), e.Usage.Cost)
		client.month.add(spend.Month.Start(sent), e.Usage.Cost)
	}
}

func (ts *tallies) totals() Totals {
	return Totals{
		Since:   ts.since,
		All:     ts.all,
		Models:  ts.models.snapshot(),
		Routes:  ts.routes.snapshot(),
		Clients: ts.clients.snapshot(),
	}
}

type talliesByName map[string]*Tally

// add counts e under name, and returns that Tally. It returns nil if name is empty.
func (ts talliesByName) add(name string, e *weir.Event) *Tally {
	if name == "" {
		return nil
	}
	t := ts[name]
	if t == nil {
		t = new(Tally)
		ts[name] = t
	}
	t.add(e)
	return t
}

// snapshot returns a copy that later events do not change.
func (ts talliesByName) snapshot() map[string]Tally {
	all := make(map[string]Tally, len(ts))
	for name, t := range ts {
		all[name] = *t
	}
	return all
}
