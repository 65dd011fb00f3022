package dashboard

import (
	"time"

	"github.com/weir/weir"
)

const (
	maxTroubles = 40
	maxPending  = 2048 // troubled calls that have not ended
	maxSteps    = 24
	longWait    = 5 * time.Second
)

// troubles keeps the stories of the last calls that failed, were rescued or waited long.
type troubles struct {
	pending map[string][]step
	ended   []trouble // oldest first
}

type trouble struct {
	ID       string    `json:"id"`
	Began    time.Time `json:"began"`
	Route    string    `json:"route"`
	Model    string    `json:"model"`
	Client   string    `json:"client"`
	Answered bool      `json:"answered"`
	Role     weir.Role `json:"role"`
	Reason   string    `json:"reason"`
	Cause    string    `json:"cause"`
	Attempts int       `json:"attempts"`
	Seconds  float64   `json:"seconds"`
	Steps    []step    `json:"steps"`
}

// step is a stretch of a call, in seconds from its start.
type step struct {
	Kind  string  `json:"kind"` // queue, ok, failed, backoff or fallback
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Model string  `json:"model"`
	Why   string  `json:"why"`
}

func (t *troubles) add(e *weir.Event) {
	steps, troubled := t.pending[e.RequestID]
	at := e.Time.Sub(e.Began)
	note := func(kind string, from, to time.Duration, why string) {
		if len(steps) < maxSteps {
			steps = append(steps, step{kind, from.Seconds(), to.Seconds(), e.Model, why})
		}
	}
	switch e.Kind {
	case weir.EventAttempt:
		if !troubled && e.Wait < longWait && (e.Verdict == weir.OK || !counts(e) && e.Attempt == 1) {
			return
		}
		sent := at - e.Duration
		if e.Wait >= time.Millisecond {
			note("queue", sent-e.Wait, sent, "waited for quota")
		}
		if e.Verdict == weir.OK {
			note("ok", sent, at, "answered")
		} else {
			note("failed", sent, at, string(e.Verdict)+": "+e.Cause)
		}
	case weir.EventRetry:
		note("backoff", at, at+e.Wait, "waited before a retry")
	case weir.EventFallback:
		note("fallback", at, at, "went on to "+e.Next+": "+e.Cause)
	case weir.EventCall:
		if delete(t.pending, e.RequestID); troubled || e.Verdict != weir.OK && counts(e) || e.Reason == "budget_exceeded" {
			t.ended = push(t.ended, trouble{
				e.RequestID, e.Began, e.Route, e.Model, e.Client, e.Verdict == weir.OK, e.Role, e.Reason, e.Cause, e.Attempt, at.Seconds(), steps,
			}, maxTroubles)
		}
		return
	default:
		return
	}
	if t.pending == nil {
		t.pending = map[string][]step{}
	}
	if troubled || len(t.pending) < maxPending {
		t.pending[e.RequestID] = steps
	}
}
