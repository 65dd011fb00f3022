package dashboard

import (
	"fmt"
	"time"

	"github.com/weir/weir"
)

// Level is how much something should worry an operator.
type Level string

// The levels.
const (
	Good    Level = "good"
	Neutral Level = "neutral" // nothing is known, for good or ill
	Warn    Level = "warn"
	Bad     Level = "bad"
)

// severity orders the levels, with trouble above zero.
func (l Level) severity() int {
	switch l {
	case Bad:
		return 2
	case Warn:
		return 1
	}
	return 0
}

// State is how a model is doing.
type State string

// The states, with the worst news first.
const (
	Disabled State = "disabled"
	Parked   State = "parked"   // its key, credit or daily quota is gone
	Untried  State = "untried"  // it failed, and no call has wanted it since
	Hanging  State = "hanging"  // it takes calls, and says nothing
	Failing  State = "failing"  // its breaker is open, or its attempts all fail
	Slow     State = "slow"     // far slower than its own past
	Unsteady State = "unsteady" // it answers, but many attempts go unanswered
	Limited  State = "limited"  // calls wait for its quota
	Waiting  State = "waiting"  // it has calls, and no recent answer to go by
	NoCalls  State = "no_calls"
	Idle     State = "idle"
	Healthy  State = "healthy"
)

const (
	// untriedAfter is how long a model that has failed must go unwanted for its failure to be old news.
	untriedAfter = 30 * time.Second
	// idleAfter is how long an answer shows that a model is healthy.
	idleAfter = time.Minute
	// A model that has been answering is down once fewestForTrouble attempts in a row have gone unanswered,
	// over downAfter. Under heavy traffic, a shorter run is chance.
	downAfter = 5 * time.Second
	// unsteadyShare of a model's attempts must go unanswered for it to be unsteady.
	unsteadyShare = 0.1
)

// Condition is a model's state, and the evidence for it.
type Condition struct {
	State State `json:"state"`
	Level Level `json:"level"`
	// Label is the state for people, and Detail a sentence or two on why.
	Label  string `json:"label"`
	Detail string `json:"detail"`

	news string // what the headline says after the model's name, if anything
}

// evidence is what a model's condition is judged by.
type evidence struct {
	*modelStatus
	*modelPast
	now    time.Time
	span   Span
	recent Attempts // in span
}

func (v *view) condition(m *modelStatus, past *modelPast) Condition {
	attemptsIn := func(span Span) Attempts {
		attempts, _ := sum(within(past.slots, span))
		return attempts
	}
	span := v.present(func(span Span) (all, unanswered int) {
		attempts := attemptsIn(span)
		return attempts.all() + m.Overdue, attempts.unanswered() + m.Overdue
	})
	e := evidence{modelStatus: m, modelPast: past, now: v.now, span: span, recent: attemptsIn(span)}
	if c, inTrouble := e.trouble(); inTrouble {
		return c
	}
	return e.calm()
}

// trouble returns the first kind of trouble that fits. What only a call could disprove is not told as the
// present once no call wants the model.
func (e *evidence) trouble() (c Condition, found bool) {
	breakerOpen := e.Breaker != weir.BreakerClosed
	parked := e.Breaker == weir.BreakerParked
	down := breakerOpen || e.stoppedAnswering()
	unwanted := !e.busy() && e.now.Sub(e.lastWanted) >= untriedAfter
	silent := e.Overdue > 0 && e.now.Sub(e.lastAnswer) >= downAfter

	switch {
	case e.Disabled:
		c = Condition{Disabled, Neutral, "Disabled", "It takes no new calls.", ""}
	case parked && unwanted:
		detail := "Its key, credit or daily quota was gone. The next call that needs it will tell if it is back." + e.lastTry()
		c = Condition{Untried, Neutral, "Untried since it was parked", detail, "is untried since it was parked"}
	case parked:
		detail := "Its key, credit or daily quota is gone." + e.lastTry()
		c = Condition{Parked, Bad, "Parked", detail, "is parked: its key, credit or daily quota is gone"}
	case down && unwanted:
		detail := "It may have been mended. The next call that needs it will tell." + e.lastTry()
		c = Condition{Untried, Neutral, "Untried since it failed", detail, "is untried since it failed"}
	case silent:
		detail := fmt.Sprintf("Nothing has come for %s in flight, for up to %s.", plural(e.Overdue, "call"), duration(e.Silence))
		c = Condition{Hanging, levelOfCount(e.Overdue), "Not answering", detail, "is not answering"}
	case down && e.streak.Left > e.streak.Failed:
		detail := fmt.Sprintf("Callers gave up on %s with nothing from it.", plural(e.streak.Left, "attempt"))
		c = Condition{Hanging, Bad, "Not answering", detail, "is not answering"}
	case breakerOpen:
		c = Condition{Failing, Bad, "Failing", "Its breaker is open, so it gets only probes." + e.lastTry(), "is down"}
	case down:
		detail := plural(e.streak.Failed, "attempt") + " failed, with no answer since."
		c = Condition{Failing, Bad, "Failing", detail, "is failing"}
	case e.Slow && !unwanted:
		c = Condition{Slow, Warn, "Slow", "Calls that have another model are going there.", "is far slower than usual"}
	case e.keysOut > 0 && e.recent.Failed > 0 && !unwanted:
		detail := fmt.Sprintf("It is out of service under %s, and not under others.", plural(e.keysOut, "key"))
		c = Condition{Unsteady, Warn, "Failing for some", detail, "is out of service under some callers' keys"}
	case e.missesMany() && !unwanted:
		detail := fmt.Sprintf("%s of %s went unanswered in %s.",
			number(e.recent.unanswered()+e.Overdue), plural(e.recent.all()+e.Overdue, "attempt"), e.span.Text)
		c = Condition{Unsteady, Warn, "Failing at times", detail, "is failing at times"}
	case e.OwnWaiting > 0:
		c = Condition{Limited, Warn, "At its limit", "The queue holds " + plural(e.OwnWaiting, "call") + ".", "is at its limit"}
	case e.Paused >= sampleInterval:
		c = Condition{Limited, Warn, "At its limit", "It has no quota for " + duration(e.Paused) + ".", "is at its limit"}
	case e.streak.Throttled > 0 && !unwanted && e.now.Sub(e.lastAnswer) >= downAfter:
		c = Condition{Limited, Warn, "At its limit", "The provider is refusing calls for its rate limit.", "is at its limit"}
	default:
		return Condition{}, false
	}
	return c, true
}

// stoppedAnswering reports whether the attempts since the last answer show that the model is down. One
// failure does if there is no recent answer to set against it. One caller who hangs up never does.
func (e *evidence) stoppedAnswering() bool {
	onlyFailures := e.streak.Failed > 0 && e.recent.Answered == 0
	longRun := e.streak.unanswered() >= fewestForTrouble && e.now.Sub(e.lastAnswer) >= downAfter
	return onlyFailures || longRun
}

func (e *evidence) missesMany() bool {
	missed := e.recent.unanswered() + e.Overdue
	return missed >= fewestForTrouble && float64(missed) >= unsteadyShare*float64(e.recent.all()+e.Overdue)
}

// calm returns the condition of a model that is in no trouble.
func (e *evidence) calm() Condition {
	lastAnswer := "It has not answered yet."
	if !e.lastAnswer.IsZero() {
		lastAnswer = "It last answered " + duration(e.now.Sub(e.lastAnswer)) + " ago."
	}
	switch {
	case e.now.Sub(e.lastAnswer) < idleAfter:
		return Condition{State: Healthy, Level: Good, Label: "Healthy"}
	case e.busy():
		return Condition{State: Waiting, Level: Neutral, Label: "Awaiting an answer", Detail: lastAnswer}
	case e.lastTried.IsZero():
		return Condition{State: NoCalls, Level: Neutral, Label: "No calls yet"}
	case e.now.Sub(e.lastTried) < idleAfter:
		return Condition{State: Waiting, Level: Neutral, Label: "No recent answer", Detail: lastAnswer}
	}
	return Condition{State: Idle, Level: Neutral, Label: "Idle", Detail: lastAnswer}
}

// lastTry is a sentence to follow another. It is empty if only another replica has tried the model.
func (e *evidence) lastTry() string {
	if e.lastTried.IsZero() {
		return ""
	}
	return " It was last tried " + duration(e.now.Sub(e.lastTried)) + " ago."
}

// levelOfCount allows for one or two answers that are merely long.
func levelOfCount(overdue int) Level {
	if overdue >= fewestForTrouble {
		return Bad
	}
	return Warn
}
