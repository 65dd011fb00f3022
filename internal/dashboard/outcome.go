package dashboard

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/calls"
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

// The codes of X-Weir-Reason that matter here.
const (
	reasonBudget       = "budget_exceeded"
	reasonDeadline     = "deadline_exceeded"
	reasonDisabled     = "model_disabled"
	reasonOverloaded   = "overloaded"
	reasonShuttingDown = "shutting_down"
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
	if reason == reasonOverloaded || reason == reasonShuttingDown {
		return Refused
	}
	return Invalid
}

// mishap is one way in which one client's calls have gone unanswered.
type mishap struct {
	outcome Outcome
	reason  string
	client  string
}

// maxMishaps bounds those that one slot keeps apart by client. Reasons are a fixed set.
const maxMishaps = 256

// callCounts counts the calls that ended in some stretch of time.
type callCounts struct {
	answered int
	firstTry int            // the part of answered that needed only a first attempt
	mishaps  map[mishap]int // all the others; nil while there are none
}

func (c *callCounts) add(m mishap) {
	if c.mishaps == nil {
		c.mishaps = map[mishap]int{}
	}
	if c.mishaps[m] == 0 && len(c.mishaps) >= maxMishaps {
		m.client = label.Other
	}
	c.mishaps[m]++
}

func (c *callCounts) ended() int {
	n := c.answered
	for _, calls := range c.mishaps {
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
	kinds := map[mishap]Unanswered{} // with no client in the key
	for _, s := range within(slots, span) {
		c.Ended += s.counts.ended()
		c.Answered += s.counts.answered
		firstTry += s.counts.firstTry
		for m, calls := range s.counts.mishaps {
			*c.countOf(m.outcome) += calls
			key := mishap{outcome: m.outcome, reason: m.reason}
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
func (u Unanswered) with(m mishap, calls int) Unanswered {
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

// whatHappened words an outcome and its reason, to follow a number of calls.
func whatHappened(outcome Outcome, reason string) string {
	switch outcome {
	case Left:
		return "given up by the caller while waiting"
	case Stopped:
		return "given up by the caller mid-answer"
	case Refused:
		return "refused " + because(reason)
	case Invalid:
		return "invalid " + because(reason)
	}
	return "failed " + because(reason)
}

func because(reason string) string {
	switch reason {
	case reasonBudget:
		return "for a budget"
	case "rate_limited":
		return "for a rate limit"
	case "queue_full":
		return "for a full queue"
	case string(weir.Throttled):
		return "for the provider's rate limit"
	case reasonOverloaded:
		return "for max_connections"
	case reasonShuttingDown:
		return "as the gateway shuts down"
	case reasonDisabled:
		return "for a disabled model"
	case "invalid_api_key":
		return "for a wrong key"
	case "not_found":
		return "for a wrong path"
	case "model_not_found":
		return "for an unknown model"
	case "request_too_large", string(weir.TooLarge):
		return "as too large"
	case "forbidden":
		return "as not allowed"
	case "invalid_request", "unsupported_request":
		return "as written"
	case string(weir.CallerFault):
		return "according to the provider"
	case reasonDeadline:
		return "at the deadline"
	case "upstream_timeout":
		return "on a timeout"
	case "circuit_open":
		return "with no model in service"
	case string(weir.Exhausted):
		return "for the provider's key, credit or quota"
	case "provider_credentials":
		return "for want of credentials"
	case string(weir.Transient):
		return "with the provider unavailable"
	case string(weir.ServerFault):
		return "on the provider's error"
	case "upstream_failed":
		return "on a broken connection or reply"
	}
	return "with " + reason
}
