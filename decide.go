package weir

import (
	"time"

	"github.com/weir/weir/internal/wire/fault"
)

// This file holds the loop's decisions about a failed attempt. They read no clock and change nothing.
// Each is a list of reasons in order of precedence, and returns the first that applies.

// diagnosis is what kind of matter a failure is for its call.
type diagnosis string

const (
	callerLeft     diagnosis = "the caller has left, or its time is up"
	unsafeToRepeat diagnosis = "the request may have had its effect, or cannot be sent again"
	usageRefused   diagnosis = "the server refuses the request for usage that Weir added"
	keyOutdated    diagnosis = "the credentials were refused, and there are newer ones"
	wrongModel     diagnosis = "this model cannot serve this request, though another may"
	requestAtFault diagnosis = "no model would accept this request"
	mayBeCured     diagnosis = "another attempt may succeed"
)

// triage says what a failure means for its call. repeatable is whether the request may be sent again,
// and askedUsage whether Weir added a request for usage to it.
func triage(f *fault.Fault, repeatable, askedUsage bool) diagnosis {
	switch {
	case f.Verdict == fault.Abandoned:
		return callerLeft
	case !repeatable:
		return unsafeToRepeat
	case f.UsageField && askedUsage:
		return usageRefused
	case f.Outdated:
		return keyOutdated
	case f.Scope == fault.OfPairing:
		return wrongModel
	case f.Verdict == fault.CallerFault:
		return requestAtFault
	}
	return mayBeCured
}

// setback is a failure that another attempt may cure, and the circumstances of its call.
type setback struct {
	verdict       fault.Verdict
	unsent        bool          // the attempt never left Weir
	noCredentials bool          // that was for want of credentials
	noRetry       bool          // the server asked not to be sent this request again
	steered       bool          // the caller decides what follows a timeout
	hint          time.Duration // the wait that the server asked for

	retriesLeft bool          // by the retry policy and the retry budget
	backoff     time.Duration // that the policy sets
	breakerOpen bool          // and not worth waiting for
	hasFallback bool          // another model is at hand

	timeLeft      time.Duration // until the deadline
	queueTimeLeft time.Duration // of max_wait
	spillTimeLeft time.Duration // of spill_after
}

// wait returns the time until the same model could be tried again.
func (s setback) wait() time.Duration { return max(s.backoff, s.hint) }

// retryReason is why the same model is, or is not, tried again.
type retryReason string

const (
	retryAllowed         retryReason = "nothing stands in the way"
	noRetriesLeft        retryReason = "the policy or the budget allows no more"
	ownTrouble           retryReason = "the attempt never left Weir, and has waited long enough"
	credentialsElsewhere retryReason = "there are no credentials for this model, and another is at hand"
	serverForbids        retryReason = "the server asked for no retry"
	callerDecides        retryReason = "the attempt timed out, and the caller decides what follows"
	breakerOpen          retryReason = "the model is out of service"
	pastDeadline         retryReason = "the wait would outlast the deadline"
	pastMaxWait          retryReason = "the wait for the server would outlast max_wait"
	fallbackSooner       retryReason = "the failing server's wait would outlast spill_after"
	throttledTooLong     retryReason = "the wait for quota would outlast spill_after"
)

// shouldRetry decides whether the model that has just failed is the one to try next.
func shouldRetry(s setback) retryReason {
	wouldSpill := s.hasFallback && s.wait() > s.spillTimeLeft
	switch {
	case !s.retriesLeft:
		return noRetriesLeft
	case s.noCredentials && s.hasFallback:
		return credentialsElsewhere
	case s.unsent && !s.noCredentials:
		return ownTrouble
	case s.noRetry:
		return serverForbids
	case s.steered && s.verdict == fault.Stalled:
		return callerDecides
	case s.breakerOpen:
		return breakerOpen
	case s.wait() >= s.timeLeft:
		return pastDeadline
	case s.hint > s.queueTimeLeft, s.verdict == fault.Throttled && s.backoff > s.queueTimeLeft:
		return pastMaxWait
	case wouldSpill && s.verdict == fault.Throttled:
		return throttledTooLong
	case wouldSpill && s.hint > 0:
		return fallbackSooner
	}
	return retryAllowed
}

// stateAfter returns the state that a candidate enters for that reason, from the one that it is in.
func stateAfter(reason retryReason, s setback, state candidateState) candidateState {
	switch {
	case reason == retryAllowed:
		return state
	case reason == throttledTooLong:
		return lastResort
	case s.hasFallback && !s.noRetry && countsAgainstModel(s.verdict):
		return setAside
	}
	return spent
}

// countsAgainstModel reports whether a verdict is evidence for opening a breaker.
func countsAgainstModel(v fault.Verdict) bool {
	return v == fault.Transient || v == fault.ServerFault || v == fault.Stalled
}
