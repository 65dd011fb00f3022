package drill

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
)

// A cause is why a call failed. Mostly it is the Reason of the call's event, and so it may be none
// of the constants below.
type cause string

// These are reasons that the engine gives.
const (
	causeAbandoned       = cause(weir.Abandoned)
	causeThrottled       = cause(weir.Throttled)
	causeTransient       = cause(weir.Transient)
	causeCircuitOpen     = cause(errcode.CircuitOpen)
	causeDeadline        = cause(errcode.Deadline)
	causeQueueFull       = cause(errcode.QueueFull)
	causeRateLimited     = cause(errcode.RateLimited)
	causeUpstreamFailed  = cause(errcode.UpstreamFailed)
	causeUpstreamTimeout = cause(errcode.UpstreamTimeout)
)

// These are told apart here, because a different setting cures them.
const (
	causeCutOff    = cause("cut")  // A stream broke after its first content.
	causeLeftQueue = cause("left") // The caller left, having spent most of its time in the queue.
)

func mostlyWaited(e weir.Event) bool { return e.Wait > e.Duration/2 }

// causeOf returns the cause in the event of a call that failed.
func causeOf(e weir.Event) cause {
	reason := cause(e.Reason)
	contentBegan := e.FirstToken > 0
	switch {
	case reason == causeAbandoned && mostlyWaited(e):
		return causeLeftQueue
	case e.Verdict == weir.Transient && contentBegan:
		return causeCutOff
	case reason == causeUpstreamFailed:
		// Retries ran out here too, so the two are counted together.
		return causeTransient
	default:
		return reason
	}
}

// symptom is one kind of failure: why calls failed, and on which model.
type symptom struct {
	cause cause
	model string // as events name it
}

// symptoms counts what the engine's events show of one drill. Calls add to it concurrently through
// observe. It is read, without the lock, only after every call has ended.
type symptoms struct {
	mu              sync.Mutex // guards the rest while calls are running
	failedCalls     map[symptom]int
	breakerOpenings int
	stalledAttempts int
	heldUpAnswers   int // answered calls that spent most of their time in waiting
}

func newSymptoms() *symptoms {
	return &symptoms{failedCalls: map[symptom]int{}}
}

// observe is the engine's OnEvent.
func (s *symptoms) observe(_ context.Context, e weir.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.Breaker == weir.BreakerOpen:
		s.breakerOpenings++
	case e.Kind == weir.EventAttempt && e.Verdict == weir.Stalled:
		s.stalledAttempts++
	case e.Kind == weir.EventCall && e.Verdict != weir.OK:
		s.failedCalls[symptom{cause: causeOf(e), model: e.Model}]++
	case e.Kind == weir.EventCall && mostlyWaited(e):
		s.heldUpAnswers++
	}
}

// commonestFirst returns the symptoms of the failed calls. Ties are broken by name, so that the order
// does not depend on the map's.
func (s *symptoms) commonestFirst() []symptom {
	return slices.SortedFunc(maps.Keys(s.failedCalls), func(a, b symptom) int {
		return cmp.Or(
			cmp.Compare(s.failedCalls[b], s.failedCalls[a]),
			cmp.Compare(string(a.cause)+a.model, string(b.cause)+b.model),
		)
	})
}
