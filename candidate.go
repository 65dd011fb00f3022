package weir

import (
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/lru"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/wire"
)

// candidateState is what a call may still hope for from one model.
//
//	eligible ──► lastResort ──► spent, ruledOut
//	   │ ▲           │               ▲
//	   ▼ │           │               │
//	 setAside ◄──────┘               │
//	   └─────────────────────────────┘
//
// An eligible candidate can also go straight to spent or ruledOut. Those two are final.
type candidateState string

const (
	// An eligible candidate is tried as soon as its breaker and its quota allow.
	eligible candidateState = "eligible"
	// A lastResort has kept the call waiting too long for quota. It is tried only if none is at hand.
	lastResort candidateState = "last resort"
	// A candidate is setAside when it fails while another is at hand. If the others turn out to be unfit
	// for the request, it gets the rest of its retries.
	setAside candidateState = "set aside"
	// A spent candidate could serve the request, but not within the call's retries and time.
	spent candidateState = "spent"
	// A candidate that is ruledOut cannot serve this request, however healthy it is.
	ruledOut candidateState = "ruled out"
)

// candidate is one call's dealings with one model. It is in exactly one state, which only move changes.
// What all calls know of the model is in its lane.
type candidate struct {
	lane *lane
	pin  *lru.Entry[laneKey, *lane] // keeps a cached lane from eviction; nil for a model's own lane

	home      bool // its provider is the one that the caller wrote the request for
	callerKey bool // the caller's key is sent, so a refusal of the key is the caller's matter

	exempt   bool // its breaker holds back only calls that are unlike this one
	tooSmall bool // it has been skipped, because by the price list the prompt does not fit

	state   candidateState
	failure *failure // why it last did not serve, or nil

	plan         wire.Plan        // nil until the call first turns to it
	concessions  wire.Concessions // that the plan makes
	conceded     wire.Concessions // those of them that this call has found to be needed
	refusedUsage bool             // it refused to be asked for usage, so it is not asked again
	renewed      bool             // it has been tried again with newer credentials

	attempts  int // not counting hedges
	retries   retry.Tally
	notBefore time.Time     // the end of a backoff
	roomAt    time.Time     // when its queue last expected to have room
	queued    time.Duration // spent waiting for its quota, which spill_after bounds

	// These are set only where a route is balanced.
	room float64 // how many calls like this one its quota had room for
	rank int     // its place in the call's order, from 1
}

func (k *candidate) model() *model { return k.lane.model }

// move puts k in a state. why is the failure that led there, if any.
func (k *candidate) move(to candidateState, why *failure) {
	k.state = to
	k.failure = why
}

// inPlay reports whether k may be tried, now or after a wait.
func (k *candidate) inPlay() bool { return k.state == eligible || k.state == lastResort }

// atHand reports whether k could take the call with no long wait.
func (k *candidate) atHand(now time.Time) bool {
	if k.state != eligible {
		return false
	}
	inService := k.outlook(now, false).Wait == 0
	return inService && k.lane.closedFor(now) <= max(0, k.spillTimeLeft())
}

// outlook returns what this call can expect of k's breaker. alone means that no other model is at hand.
func (k *candidate) outlook(now time.Time, alone bool) breaker.Outlook {
	if k.exempt {
		return breaker.Outlook{State: breaker.Closed}
	}
	return k.lane.breaker.Look(now, alone)
}

// allow asks k's breaker for a permit.
func (k *candidate) allow(now time.Time, alone bool) (breaker.Permit, breaker.Change, bool) {
	if k.exempt {
		permit, change := k.lane.breaker.Exempt(now)
		return permit, change, true
	}
	return k.lane.breaker.Allow(now, alone)
}

// spillTimeLeft returns how much longer the call may wait for k while another model is at hand.
func (k *candidate) spillTimeLeft() time.Duration { return *k.model().Queue.SpillAfter - k.queued }

// reopens returns the time until k is expected to take calls, or zero if that is now or unknown.
func (k *candidate) reopens(now time.Time) time.Duration {
	return max(0,
		k.roomAt.Sub(now),
		k.notBefore.Sub(now),
		k.lane.closedFor(now),
		k.outlook(now, true).Wait,
	)
}

// obstacle says why k is not serving the call.
func (k *candidate) obstacle(now time.Time) *failure {
	if k.failure != nil {
		return k.failure
	}
	outlook := k.outlook(now, false)
	switch {
	case k.atHand(now) && k.lane.isSlow(now):
		return tooSlow(k.lane)
	case outlook.Wait == 0:
		return noRoom(k.lane, admit.TooLate)
	case outlook.State == breaker.Parked:
		return k.lane.parkedBy.Load()
	}
	return circuitOpen(k.lane)
}

// noteAttempt notes that an attempt on k has been admitted. The first earns the lane a share of a retry.
func (k *candidate) noteAttempt(now time.Time) {
	if k.attempts == 0 && k.lane.metered {
		k.lane.retries.Deposit(now)
	}
	k.attempts++
	k.move(k.state, nil)
}

// nextRetry reports whether k has a retry left for f and after what backoff, and counts it if so.
func (k *candidate) nextRetry(now time.Time, f retry.Failure) (backoff time.Duration, again bool) {
	return k.model().retry.Next(now, f, &k.retries, &k.lane.retries)
}
