package calls

import (
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
)

// Call is the story of one call, as /calls tells it. Its fields are those of the [weir.Event] that ended it. For a
// call in flight they say what is known so far.
type Call struct {
	ID        string    `json:"id"`
	Began     time.Time `json:"began"`
	Operation string    `json:"operation,omitempty"`
	Stream    bool      `json:"stream,omitempty"`
	Client    string    `json:"client,omitempty"`
	Route     string    `json:"route,omitempty"`
	Model     string    `json:"model,omitempty"`

	Outcome Outcome   `json:"outcome"`
	Role    weir.Role `json:"role,omitempty"`
	Status  int       `json:"status,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Cause   string    `json:"cause,omitempty"`
	Dropped string    `json:"dropped,omitempty"`

	Attempts   int           `json:"attempts"`
	Duration   time.Duration `json:"duration_ns"`
	Waited     time.Duration `json:"waited_ns"`
	FirstToken time.Duration `json:"first_token_ns,omitempty"`
	Usage      weir.Usage    `json:"usage"`

	// Steps are in the order in which they began.
	Steps []Step `json:"steps"`
}

// Step is a stretch or a moment of a call.
type Step struct {
	Kind StepKind `json:"kind"`
	// From is the time since the call began.
	From     time.Duration `json:"from_ns"`
	Duration time.Duration `json:"duration_ns"`
	// Ongoing marks a wait or an attempt that has yet to end.
	Ongoing bool   `json:"ongoing,omitempty"`
	Model   string `json:"model,omitempty"`
	// Reason is what a wait was for, or the code of a failure. Cause has the failure in words.
	Reason string `json:"reason,omitempty"`
	Cause  string `json:"cause,omitempty"`

	// These are an attempt's.
	Attempt    int           `json:"attempt,omitempty"`
	Provider   string        `json:"provider,omitempty"`
	Role       weir.Role     `json:"role,omitempty"`
	Verdict    weir.Verdict  `json:"verdict,omitempty"`
	Status     int           `json:"status,omitempty"`
	FirstToken time.Duration `json:"first_token_ns,omitempty"`
	Dropped    string        `json:"dropped,omitempty"`
	Usage      weir.Usage    `json:"usage,omitzero"`

	// Next is the model that a fallback goes to.
	Next string `json:"next,omitempty"`
	// Omitted is how many steps a gap stands for.
	Omitted int `json:"omitted,omitempty"`
}

// StepKind is what a Step tells of.
type StepKind string

// The kinds of step.
const (
	StepWait     StepKind = "wait"
	StepAttempt  StepKind = "attempt"
	StepFallback StepKind = "fallback" // the call went on from Model to Next
	StepSkip     StepKind = "skip"     // it passed Model over
	StepGap      StepKind = "gap"      // the middle of a story that was too long to keep
)

// Outcome is how a call went for its caller. Every call has exactly one.
type Outcome string

// The outcomes.
const (
	InFlight  Outcome = "in_flight"
	Answered  Outcome = "answered"  // at the first attempt, and with no long wait
	Delayed   Outcome = "delayed"   // answered at the first attempt, after a long wait
	Rescued   Outcome = "rescued"   // answered by a retry, a fallback or a hedge
	Failed    Outcome = "failed"    // not answered, for any reason but the next three
	Refused   Outcome = "refused"   // for a budget or a limit, or because the model is disabled
	Invalid   Outcome = "invalid"   // the request or its key was wrong, or not allowed
	Abandoned Outcome = "abandoned" // the caller left
)

// longWait is the waiting that makes a call Delayed.
const longWait = 5 * time.Second

// OutcomeOf returns the outcome of the call that e ends. The dashboard's figures go by it too, so that a call
// which they count under a word is found under that word.
func OutcomeOf(e *weir.Event) Outcome {
	// The attempts of a request that is not a model call have no roles.
	byFirstAttempt := e.Role == weir.RoleFirst || e.Role == "" && e.Attempt <= 1
	switch {
	case e.Reason == string(weir.Abandoned): // A call that runs out of time has that verdict too, but its own reason.
		return Abandoned
	case e.Verdict == weir.Throttled, e.Reason == errcode.Budget, e.Reason == errcode.Disabled:
		return Refused // There is nothing wrong with the request.
	case e.Verdict == weir.CallerFault, e.Verdict == weir.TooLarge:
		return Invalid
	case e.Verdict != weir.OK:
		return Failed
	case !byFirstAttempt:
		return Rescued
	case e.Wait >= longWait:
		return Delayed
	}
	return Answered
}
