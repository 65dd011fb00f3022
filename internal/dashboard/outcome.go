package dashboard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/calls"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/label"
)

// Outcome is what a caller got, if that was not a whole answer.
type Outcome string

// The outcomes.
const (
	Failed  Outcome = "failed"  // an error that was not the caller's doing
	Refused Outcome = "refused" // for a budget or a limit, or because the gateway takes no calls
	Left    Outcome = "left"    // nothing: it hung up while it waited
	Stopped Outcome = "stopped" // part of a stream: it hung up before the end
	Invalid Outcome = "invalid" // an error for a wrong key or request
)

// outcomeOfCall is for a call that has ended without a whole answer.
func outcomeOfCall(e *weir.Event) Outcome {
	switch calls.OutcomeOf(e) {
	case calls.Abandoned:
		if e.FirstToken > 0 {
			return Stopped
		}
		return Left
	case calls.Refused:
		return Refused
	case calls.Invalid:
		return Invalid
	}
	return Failed
}

// outcomeOfRefusal is for a call that the gateway itself has answered with an error.
func outcomeOfRefusal(reason string) Outcome {
	if reason == errcode.Overloaded || reason == errcode.ShuttingDown {
		return Refused
	}
	return Invalid
}

// unansweredKind is one way in which one client's calls have gone unanswered.
type unansweredKind struct {
	outcome Outcome
	reason  string
	client  string
}

// maxUnansweredKinds bounds those that one slot keeps apart by client. Reasons are a fixed set.
const maxUnansweredKinds = 256

// callCounts counts the calls that ended in some stretch of time.
type callCounts struct {
	answered   int
	firstTry   int                    // the part of answered that needed only a first attempt
	unanswered map[unansweredKind]int // all the others; nil while there are none
}

func (c *callCounts) add(m unansweredKind) {
	if c.unanswered == nil {
		c.unanswered = map[unansweredKind]int{}
	}
	if c.unanswered[m] == 0 && len(c.unanswered) >= maxUnansweredKinds {
		m.client = label.Other
	}
	c.unanswered[m]++
}

func (c *callCounts) ended() int {
	n := c.answered
	for _, calls := range c.unanswered {
		n += calls
	}
	return n
}

// Calls is what callers got from the model calls that ended in a span.
type Calls struct {
	Span Span `json:"span"`
	// Ended is the sum of Answered and the counts of the five outcomes.
	Ended    int `json:"ended"`
	Answered int `json:"answered"`
	Failed   int `json:"failed"`
	Refused  int `json:"refused"`
	Left     int `json:"left"`
	Stopped  int `json:"stopped"`
	Invalid  int `json:"invalid"`

	// Rescued is the part of Answered that needed a retry, a fallback or a hedge.
	Rescued int `json:"rescued"`
	// These are percentages of Ended, rounded down. They are nil if no call has ended.
	AnsweredPercent *float64 `json:"answered_percent"`
	FirstTryPercent *float64 `json:"first_try_percent"`

	// Unanswered says why the others were not answered, with the most frequent first.
	Unanswered []Unanswered `json:"unanswered"`
}

// Unanswered is the calls that had one outcome for one reason.
type Unanswered struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason"` // as in X-Weir-Reason
	Calls   int     `json:"calls"`
	// Clients says whose they were, as far as that is known.
	Clients map[string]int `json:"clients,omitempty"`
	// Text says all of that, as in "3 refused for a budget (search)".
	Text string `json:"text"`
}

// sumCalls adds up the slots of a span.
func sumCalls(slots []slot[callCounts], span Span) Calls {
	c := Calls{Span: span}
	var firstTry int
	kinds := map[unansweredKind]Unanswered{} // with no client in the key
	for _, s := range within(slots, span) {
		c.Ended += s.counts.ended()
		c.Answered += s.counts.answered
		firstTry += s.counts.firstTry
		for m, calls := range s.counts.unanswered {
			*c.countOf(m.outcome) += calls
			key := unansweredKind{outcome: m.outcome, reason: m.reason}
			kinds[key] = kinds[key].with(m, calls)
		}
	}
	c.Rescued = c.Answered - firstTry
	c.AnsweredPercent = percent(float64(c.Answered), float64(c.Ended))
	c.FirstTryPercent = percent(float64(firstTry), float64(c.Ended))

	c.Unanswered = slices.AppendSeq([]Unanswered{}, maps.Values(kinds))
	for i := range c.Unanswered {
		c.Unanswered[i].Text = c.Unanswered[i].describe()
	}
	slices.SortFunc(c.Unanswered, func(a, b Unanswered) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Text, b.Text))
	})
	return c
}

func (c *Calls) countOf(o Outcome) *int {
	switch o {
	case Refused:
		return &c.Refused
	case Left:
		return &c.Left
	case Stopped:
		return &c.Stopped
	case Invalid:
		return &c.Invalid
	}
	return &c.Failed
}

// with returns u with more calls of its kind.
func (u Unanswered) with(m unansweredKind, calls int) Unanswered {
	if u.Calls == 0 {
		u = Unanswered{Outcome: m.outcome, Reason: m.reason, Clients: map[string]int{}}
	}
	u.Calls += calls
	if m.client != "" {
		u.Clients[m.client] += calls
	}
	return u
}

func (u *Unanswered) describe() string {
	text := number(u.Calls) + " " + whatHappened(u.Outcome, u.Reason)
	if len(u.Clients) == 0 {
		return text
	}
	clients := slices.SortedFunc(maps.Keys(u.Clients), func(a, b string) int {
		return cmp.Or(cmp.Compare(u.Clients[b], u.Clients[a]), cmp.Compare(a, b))
	})
	return text + " (" + someOf(clients) + ")"
}
