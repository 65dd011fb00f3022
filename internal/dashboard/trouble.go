package dashboard

import (
	"time"

	"github.com/weir/weir"
)

const (
	maxTroubles = 40   // troubled calls that have ended
	maxPending  = 2048 // troubled calls that have not
	maxSteps    = 24   // of one call

	longWait     = 5 * time.Second  // in the queue, which is trouble even if the call is then answered
	minShownWait = time.Millisecond // in the queue, below which the wait is no step
)

// troubles keeps the stories of the last calls that failed, were rescued or waited long. A call enters
// pending at its first sign of trouble, gathers steps there, and moves to ended with its last event.
// A call that goes well is never recorded, and costs no allocation.
type troubles struct {
	pending map[string][]step // by request ID
	ended   []trouble         // oldest first
}

// trouble is the story of one call: how it ended, and the steps that led there.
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

// The kinds of step. The page uses them as the names of CSS classes.
const (
	stepQueue    = "queue"
	stepOK       = "ok"
	stepFailed   = "failed"
	stepBackoff  = "backoff"
	stepFallback = "fallback"
)

// step is a stretch of a call. From and To are in seconds from the call's start.
type step struct {
	Kind  string  `json:"kind"`
	From  float64 `json:"from"`
	To    float64 `json:"to"`
	Model string  `json:"model"`
	Why   string  `json:"why"`
}

func (t *troubles) add(e *weir.Event) {
	elapsed := e.Time.Sub(e.Began)
	switch e.Kind {
	case weir.EventAttempt:
		t.addAttempt(e, elapsed)
	case weir.EventRetry:
		t.addStep(e, stepBackoff, elapsed, elapsed+e.Wait, "waited before a retry")
	case weir.EventFallback:
		t.addStep(e, stepFallback, elapsed, elapsed, "went on to "+e.Next+": "+e.Cause)
	case weir.EventCall:
		t.endCall(e, elapsed)
	}
}

func (t *troubles) addAttempt(e *weir.Event, ended time.Duration) {
	if _, troubled := t.pending[e.RequestID]; !troubled && !isTroubledAttempt(e) {
		return
	}
	sent := ended - e.Duration
	if e.Wait >= minShownWait {
		t.addStep(e, stepQueue, sent-e.Wait, sent, "waited for quota")
	}
	if e.Verdict == weir.OK {
		t.addStep(e, stepOK, sent, ended, "answered")
	} else {
		t.addStep(e, stepFailed, sent, ended, string(e.Verdict)+": "+e.Cause)
	}
}

// isTroubledAttempt reports whether an attempt is reason enough to tell its call's story.
func isTroubledAttempt(e *weir.Event) bool {
	switch {
	case e.Wait >= longWait:
		return true
	case e.Verdict == weir.OK:
		return false
	case e.Attempt == 1:
		return reflectsService(e) // A call that is only the caller's own mistake is no trouble.
	default:
		return true
	}
}

// addStep adds a step to the story of e's call, which it begins if need be. What has no room is dropped.
func (t *troubles) addStep(e *weir.Event, kind string, from, to time.Duration, why string) {
	steps, troubled := t.pending[e.RequestID]
	if !troubled && len(t.pending) >= maxPending {
		return
	}
	if len(steps) >= maxSteps {
		return
	}
	t.pending[e.RequestID] = append(steps, step{
		Kind:  kind,
		From:  from.Seconds(),
		To:    to.Seconds(),
		Model: e.Model,
		Why:   why,
	})
}

func (t *troubles) endCall(e *weir.Event, took time.Duration) {
	steps, troubled := t.pending[e.RequestID]
	delete(t.pending, e.RequestID)

	// A call can be refused before any attempt, and so have no steps.
	failed := e.Verdict != weir.OK && reflectsService(e)
	overBudget := e.Reason == "budget_exceeded"
	if !troubled && !failed && !overBudget {
		return
	}
	story := trouble{
		ID:       e.RequestID,
		Began:    e.Began,
		Route:    e.Route,
		Model:    e.Model,
		Client:   e.Client,
		Answered: e.Verdict == weir.OK,
		Role:     e.Role,
		Reason:   e.Reason,
		Cause:    e.Cause,
		Attempts: e.Attempt,
		Seconds:  took.Seconds(),
		Steps:    steps,
	}
	t.ended = push(t.ended, story, maxTroubles)
}
