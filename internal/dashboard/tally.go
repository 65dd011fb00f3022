package dashboard

import (
	"github.com/weir/weir"
	"github.com/weir/weir/internal/label"
)

// maxNames bounds each of the models, routes and clients that are counted apart.
const maxNames = 256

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
		t.UnpricedTokens += totalTokens(u)
	}

	t.Cost += u.Cost
	if u.Estimated {
		t.EstimatedCost += u.Cost
	}
	switch e.Role {
	case weir.RoleRetry:
		t.RetryCost += u.Cost
	case weir.RoleFallback:
		t.FallbackCost += u.Cost
	case weir.RoleHedge:
		t.HedgeCost += u.Cost
	}
}

// reflectsService reports whether a call or an attempt says something about the service that callers get.
func reflectsService(e *weir.Event) bool {
	isModelCall := e.Operation != ""
	callerLeft := e.Reason == string(weir.Abandoned)
	return isModelCall && !callerLeft && e.Verdict != weir.CallerFault
}

func totalTokens(u *weir.Usage) int { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

// tallies has a Tally for each of the first maxNames names that it sees. All later names share the one
// under [label.Other].
type tallies struct {
	names  label.Set
	byName map[string]*Tally
}

func newTallies() tallies {
	return tallies{names: label.Set{Most: maxNames}, byName: map[string]*Tally{}}
}

// add counts e under name, unless that is empty.
func (ts *tallies) add(name string, e *weir.Event) {
	if name == "" {
		return
	}
	name = ts.names.Of(name)
	t := ts.byName[name]
	if t == nil {
		t = new(Tally)
		ts.byName[name] = t
	}
	t.add(e)
}

// snapshot returns a copy that later events do not change.
func (ts *tallies) snapshot() map[string]Tally {
	all := make(map[string]Tally, len(ts.byName))
	for name, t := range ts.byName {
		all[name] = *t
	}
	return all
}
