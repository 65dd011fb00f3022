package calls

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/hooks"
)

// maxText bounds a cause or a list of dropped fields, either of which can quote the caller. The engine bounds names.
const maxText = 1024

// record is a call as the store keeps it, and the rules by which events become its story.
type record struct {
	Call
	tried []string // the models that it has made attempts on, which outlast any steps that are left out
	wait  wait     // the one that it is in, if any
	gap   int      // the index of the step that stands for those left out, or zero

	// These are the store's.
	serial       uint64 // counts the calls in the order in which they were first heard of
	bytes        int    // its size when it was last measured
	newer, older *record
	next         *record // in the one queue that it is in
}

// wait is a wait that has begun. The zero wait is none.
type wait struct {
	reason string
	model  string
	from   time.Duration
}

// apply adds an event to the story.
func (r *record) apply(e *weir.Event) {
	at := e.Time.Sub(r.Began)
	r.wait = wait{} // Whatever happens next, a call has stopped waiting.

	switch e.Kind {
	case hooks.WaitBegan:
		r.wait = wait{reason: e.Reason, model: e.Model, from: at}
		r.Model = cmp.Or(e.Model, r.Model)
	case hooks.WaitEnded:
		r.Waited += e.Wait
		r.addWait(Step{Kind: StepWait, From: at - e.Wait, Duration: e.Wait, Model: e.Model, Reason: e.Reason})
	case hooks.Sent:
		r.beginAttempt(e, at)
	case hooks.Streaming:
		r.beginStream(e, at)
	case hooks.Skipped:
		r.addSkip(e, at)
	case weir.EventFallback:
		r.Steps = append(r.Steps, Step{Kind: StepFallback, From: at, Model: e.Model, Reason: e.Reason, Cause: clip(e.Cause), Next: e.Next})
	case weir.EventAttempt:
		r.endAttempt(e, at)
	case weir.EventRetry:
		r.endPassThrough(e, at)
	case weir.EventCall:
		r.endPassThrough(e, at)
		r.end(e)
	}
}

// addWait adds a wait. A call that queues looks round every few seconds, and goes on with the same wait.
func (r *record) addWait(step Step) {
	if n := len(r.Steps); n > 0 {
		last := &r.Steps[n-1]
		if last.Kind == StepWait && last.Reason == step.Reason && last.Model == step.Model {
			last.Duration = step.From + step.Duration - last.From
			last.Ongoing = step.Ongoing
			return
		}
	}
	r.Steps = append(r.Steps, step)
}

// addSkip adds that a model was passed over, unless the story already says why it was left.
func (r *record) addSkip(e *weir.Event, at time.Duration) {
	saysSo := func(s Step) bool {
		return (s.Kind == StepSkip || s.Kind == StepFallback) && s.Model == e.Model && s.Reason == e.Reason
	}
	if slices.ContainsFunc(r.Steps, saysSo) {
		return
	}
	skip := Step{Kind: StepSkip, From: at, Model: e.Model, Reason: e.Reason, Cause: clip(e.Cause)}
	r.Steps = append(r.Steps, skip)
}

func (r *record) beginAttempt(e *weir.Event, at time.Duration) *Step {
	r.Model = e.Model
	r.Attempts = max(r.Attempts, e.Attempt)
	if !slices.Contains(r.tried, e.Model) {
		r.tried = append(r.tried, e.Model)
	}
	r.Steps = append(r.Steps, Step{
		Kind:     StepAttempt,
		From:     at,
		Ongoing:  true,
		Model:    e.Model,
		Attempt:  e.Attempt,
		Provider: e.Provider,
		Role:     e.Role,
		Dropped:  clip(e.Dropped),
	})
	return &r.Steps[len(r.Steps)-1]
}

// ongoing returns the step of the attempt with that number, or nil unless it has been sent and has not ended.
func (r *record) ongoing(attempt int) *Step {
	for i := range slices.Backward(r.Steps) {
		if step := &r.Steps[i]; step.Ongoing && step.Attempt == attempt {
			return step
		}
	}
	return nil
}

func (r *record) beginStream(e *weir.Event, at time.Duration) {
	r.Model = e.Model
	r.FirstToken = at
	if step := r.ongoing(e.Attempt); step != nil {
		step.FirstToken = at - step.From
		r.Dropped = step.Dropped
	}
}

func (r *record) endAttempt(e *weir.Event, at time.Duration) {
	step := r.ongoing(e.Attempt)
	if step == nil { // The call's context carries no hook for its progress.
		step = r.beginAttempt(e, at-e.Duration)
	}
	step.end(e, at)
	step.FirstToken = e.FirstToken
	step.Usage = e.Usage
	addUsage(&r.Usage, &e.Usage)
}

// endPassThrough ends the attempt of a request that is not a model call. Such an attempt has no event of its own,
// so its end is known from the retry or the end of the call that follows.
func (r *record) endPassThrough(e *weir.Event, at time.Duration) {
	if e.Operation != "" {
		return
	}
	if step := r.ongoing(e.Attempt); step != nil {
		step.end(e, at)
	}
}

func (s *Step) end(e *weir.Event, at time.Duration) {
	s.Ongoing = false
	s.Duration = at - s.From
	s.Verdict = e.Verdict
	s.Status = e.Status
	s.Reason = e.Reason
	s.Cause = clip(e.Cause)
}

// end takes the call's own account of itself, which holds however many steps are left out.
func (r *record) end(e *weir.Event) {
	r.Model = e.Model
	r.Outcome = OutcomeOf(e)
	r.Role = e.Role
	r.Status = e.Status
	r.Reason = e.Reason
	r.Cause = clip(e.Cause)
	r.Dropped = clip(e.Dropped)
	r.Attempts = e.Attempt
	r.Duration = e.Duration
	r.Waited = e.Wait
	r.FirstToken = e.FirstToken
	r.Usage = e.Usage
}

// shorten leaves out steps from the middle until there are no more than most, which is at least minSteps. One step,
// the gap, takes their place and counts them. An attempt that is going on is never left out.
func (r *record) shorten(most int) {
	if len(r.Steps) <= most {
		return
	}
	head := most / 2
	if r.gap > 0 {
		head = min(head, r.gap)
	}
	excess := len(r.Steps) - most
	if r.gap == 0 {
		excess++ // The gap needs a place too.
	}

	gap := Step{Kind: StepGap, From: r.Steps[head].From}
	steps := make([]Step, 0, most+1) // The spare place is for the next step to come.
	steps = append(steps, r.Steps[:head]...)
	steps = append(steps, gap)
	for _, step := range r.Steps[head:] {
		switch {
		case step.Kind == StepGap:
			gap.Omitted += step.Omitted
		case excess > 0 && !step.Ongoing:
			gap.Omitted++
			excess--
		default:
			steps = append(steps, step)
			continue
		}
		gap.Duration = max(gap.Duration, step.From+step.Duration-gap.From)
	}
	steps[head] = gap
	r.Steps = steps
	r.gap = head
}

// size returns the memory that r keeps in use. Text that it shares with others is counted as its own.
func (r *record) size() int {
	size := int(unsafe.Sizeof(*r)) + cap(r.Steps)*int(unsafe.Sizeof(Step{})) + cap(r.tried)*int(unsafe.Sizeof(""))
	size += len(r.ID) + len(r.Client) + len(r.Route) + len(r.Model) + len(r.Cause) + len(r.Dropped)
	for i := range r.Steps {
		step := &r.Steps[i]
		size += len(step.Model) + len(step.Provider) + len(step.Next) + len(step.Cause) + len(step.Dropped)
	}
	return size
}

// story returns a copy of the call as it stands at a time.
func (r *record) story(now time.Time) Call {
	told := record{Call: r.Call}
	told.Steps = append([]Step{}, r.Steps...)
	if r.Outcome != InFlight {
		return told.Call
	}

	told.Duration = max(0, now.Sub(r.Began))
	for i := range told.Steps {
		if step := &told.Steps[i]; step.Ongoing {
			step.Duration = max(0, told.Duration-step.From)
		}
	}
	if w := r.wait; w != (wait{}) {
		soFar := max(0, told.Duration-w.from)
		told.Waited += soFar
		told.addWait(Step{Kind: StepWait, From: w.from, Duration: soFar, Ongoing: true, Model: w.model, Reason: w.reason})
	}
	return told.Call
}

func addUsage(sum, u *weir.Usage) {
	sum.Input += u.Input
	sum.CacheRead += u.CacheRead
	sum.CacheWrite += u.CacheWrite
	sum.CacheWrite1h += u.CacheWrite1h
	sum.Output += u.Output
	sum.Reasoning += u.Reasoning
	sum.Cost += u.Cost
	sum.Estimated = sum.Estimated || u.Estimated
	sum.Unpriced = sum.Unpriced || u.Unpriced
}

// clip returns text within maxText, in memory of its own, so that it cannot keep a whole body alive.
func clip(text string) string {
	if len(text) <= maxText {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:maxText], "") + "… (cut short)"
}
