package breaker

import "time"

// Settings choose the form of a breaker. The zero Settings are the default form. Setting Consecutive
// or Rate chooses a textbook form.
type Settings struct {
	// Disabled keeps the breaker from opening. A model can still be parked.
	Disabled bool

	// Consecutive opens the breaker after this many failed calls in a row.
	Consecutive int
	// Rate opens the breaker when this share of the last Window calls have failed.
	Rate   float64
	Window int
	// OpenFor is how long a textbook form stays open.
	OpenFor time.Duration
	// Probes is how many probes must pass to close the breaker. Zero means one.
	Probes int
}

func (s *Settings) textbook() bool { return s.Consecutive > 0 || s.Rate > 0 }

// State is whether a model is in service.
type State string

// The states.
const (
	Closed   State = "closed"    // in service
	Open     State = "open"      // failing, and waiting for the next probe
	HalfOpen State = "half_open" // being probed after Open
	Parked   State = "parked"    // out of credit or quota; it stays so while it is probed
)

// Outcome is what an attempt says about a model's health.
type Outcome uint8

// The outcomes.
const (
	Neutral Outcome = iota // It says nothing: the caller's fault, a 429, a cancellation
	Success
	Failure
	Stall // a failure that took a timeout to find
)

// Source tells apart the requests that fail, and their callers, so that one of them is not taken for the
// model's trouble. The zero Source is that of a failure which no request can bring about.
type Source struct{ Caller, Request uint64 }

// Clears reports whether a call from other is unlike the suspect s, and so may go through.
func (s Source) Clears(other Source) bool { return s.shared(other) != s }

// shared returns what s and other have in common.
func (s Source) shared(other Source) Source {
	if s.Caller != other.Caller {
		s.Caller = 0
	}
	if s.Request != other.Request {
		s.Request = 0
	}
	return s
}

// Permit allows one attempt. It must be reported once. Reports on the zero Permit are ignored.
type Permit struct {
	generation uint64
	number     uint64 // its place in the order sent; a probe has none
	Probe      bool   // the attempt tests a model that is out of service
}

// Change is a change of state. The zero Change is none.
type Change struct {
	To  State
	For time.Duration // until the next probe
	// Narrow says that the failures were all one caller's, or all of one request.
	Narrow bool
}

// Outlook tells a caller what to expect of a breaker.
type Outlook struct {
	State State
	// Wait is the time until a permit is likely to be given; zero means now.
	Wait time.Duration
	// Changed is not nil if a caller with no other model should wait rather than fail, because the
	// outage may be brief. It is closed if the caller should look again before Wait is over.
	Changed <-chan struct{}
}
