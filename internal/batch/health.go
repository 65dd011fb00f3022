package batch

import (
	"math"
	"time"

	"github.com/weir/weir"
)

const (
	// doubtAfter is how many rounds in a row a model may fail before it gets no more until it has been checked.
	doubtAfter = 8
	// downAfter is how many checks in a row it must fail to be down. One can be bad luck.
	downAfter = 2

	// A row is at fault once the chance that a sound row would have as many strikes is under tolerance. Each
	// strike is taken to be as likely as a sound request's attempt is to fail. The bounds on that rate make for
	// 4 strikes on a model that never fails, and at most 62.
	tolerance        = 1e-6
	leastFailureRate = 0.03
	mostFailureRate  = 0.8
	// rateDecay has that rate follow about the last hundred answers.
	rateDecay = 0.99
	// leastAnswers is how many the rate must rest on before it fails a row. A model that loses every other
	// call can answer a few in a row by luck.
	leastAnswers = 20
)

// health is what a job knows of one model. It tells a bad row from an outage by one question: does the
// model answer something else?
//
// A row that fails is a suspect until that is known. If the model answers a round that began after the
// failure, the suspect gets a strike. If instead it turns out to be down, the failure is forgotten. The
// something else is usually another row. Where there is none to send, or many have failed in a row, it is a
// check: the smallest call that the model can answer.
//
// A job does without the engine's breaker, which cannot tell many bad rows of one caller from an outage.
type health struct {
	choice
	suspects []*task // in the order that they failed
	failures int     // rounds in a row
	cause    string  // of the latest failure
	sample   *row    // the latest row to fail, whose format a check takes

	// A model that refuses the smallest call is checked with a row that it has answered.
	refusesPing bool
	answered    *row // the latest, or nil

	failedChecks int  // in a row
	exhausted    bool // the latest check found no credit, quota or key
	missing      bool // the latest check found no such model
	checking     bool
	nextCheck    time.Time

	answers int
	// These count the recent attempts of checks, and of rows that were answered in the end.
	soundAttempts, soundFailures float64
}

func (h *health) isDown() bool { return h.failedChecks >= downAfter }

// isMissing reports whether the provider does not know the model. No wait will mend that.
func (h *health) isMissing() bool { return h.isDown() && h.missing }

// takesRows reports whether the model is neither down nor in doubt.
func (h *health) takesRows() bool { return h.failures < doubtAfter && !h.isDown() }

// isTroubled reports whether the model may yet need a check.
func (h *health) isTroubled() bool { return !h.takesRows() || len(h.suspects) > 0 }

// needsCheck reports whether one should be sent now. noOtherRows says that the job has room for more rounds,
// and no row to begin.
func (h *health) needsCheck(now time.Time, noOtherRows bool) bool {
	suspectsWait := len(h.suspects) > 0 && noOtherRows
	return (suspectsWait || !h.takesRows()) && !h.checking && !now.Before(h.nextCheck)
}

// noteFailure takes in a round of r that the model has failed.
func (h *health) noteFailure(r *row, cause string) {
	h.failures++
	h.cause = cause
	h.sample = r
}

// noteAnswer takes in the answer to a round, before which its request had failed in so many attempts. It
// returns the suspects that had failed before that round began.
func (h *health) noteAnswer(round, failedAttempts int) (struck []*task) {
	h.liftDoubt()
	h.answers++
	h.soundAttempts = rateDecay*h.soundAttempts + float64(failedAttempts) + 1
	h.soundFailures = rateDecay*h.soundFailures + float64(failedAttempts)

	n := 0
	for n < len(h.suspects) && h.suspects[n].failedAfter < round {
		n++
	}
	struck = h.suspects[:n]
	h.suspects = h.suspects[n:]
	return struck
}

// liftDoubt has the model take rows again.
func (h *health) liftDoubt() {
	h.failures = 0
	h.failedChecks = 0
}

// noteFailedCheck takes in a check that the model has failed.
func (h *health) noteFailedCheck(c *round) {
	if !h.isDown() {
		h.soundAttempts++
		h.soundFailures++
	}
	h.failedChecks++
	h.cause = c.call.Cause
	h.exhausted = c.call.Verdict == weir.Exhausted || c.isUnauthorized()
	h.missing = c.isNotFound()
}

// clearSuspects returns all of them.
func (h *health) clearSuspects() (cleared []*task) {
	cleared = h.suspects
	h.suspects = nil
	return cleared
}

// convicts reports whether so many strikes are more than bad luck.
func (h *health) convicts(strikes int) bool {
	seen := h.soundFailures / max(h.soundAttempts, 1)
	rate := min(max(seen, leastFailureRate), mostFailureRate)
	return math.Pow(rate, float64(strikes)) < tolerance
}
