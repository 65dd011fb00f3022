// Package breaker takes a model out of service when it is dead or exhausted, and probes it back in.
//
// A caller takes a [Permit] before an attempt and reports the outcome when the attempt is over,
// which for a stream can be much later. A permit carries the generation in which it was issued,
// and results from before a change of state do not count. There is no timer: what is due is worked
// out from the time that the caller hands in.
package breaker

import (
	"sync"
	"time"
)

// The schedule of the default form, and of a parked model under every form.
const (
	firstProbe     = time.Second
	slowestProbe   = 30 * time.Second
	firstParked    = 10 * time.Second
	slowestParked  = 5 * time.Minute
	longestParking = 15 * time.Minute // a top-up or a new quota can end a wait sooner than announced

	// Where no other model can serve, a blip must not become an outage.
	blip      = 3 * time.Second
	loneProbe = 5 * time.Second

	// A probe that never reports stops blocking the next after this long.
	probeExpiry = 30 * time.Second
)

// Settings choose the form of a breaker. The zero Settings are the default form.
type Settings struct {
	Disabled bool // never open; a model can still be parked

	Consecutive int     // textbook: open after this many failed calls in a row
	Rate        float64 // textbook: open when this share of the last Window calls failed
	Window      int
	OpenFor     time.Duration
	Probes      int
}

func (s *Settings) textbook() bool { return s.Consecutive > 0 || s.Rate > 0 }

// State is whether a model is in service.
type State string

// The states.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half_open"
	Parked   State = "parked" // it stays so while it is probed
)

// Outcome is what an attempt says about a model's health.
type Outcome uint8

// The outcomes.
const (
	Neutral Outcome = iota // nothing: the caller's fault, a 429, a cancellation
	Success
	Failure
	Stall // a failure that took a timeout to find
)

// Permit allows one attempt. It must be reported once. Reports on the zero Permit are ignored.
type Permit struct {
	generation uint64
	number     uint64
	Probe      bool
}

// Change is a change of state. The zero Change is none.
type Change struct {
	To  State
	For time.Duration // until the next probe
}

// Outlook tells a caller what to expect of a breaker.
type Outlook struct {
	State State
	// Wait is the time until a permit is likely to be given; zero means now.
	Wait time.Duration
	// Ride is not nil if a caller with nowhere else to go should wait rather than fail. It is
	// closed when there is news before Wait is over.
	Ride <-chan struct{}
}

// Breaker guards one model. It is safe for concurrent use.
type Breaker struct {
	mu         sync.Mutex // guards the rest
	settings   Settings
	state      State
	generation uint64
	sequence   sequence
	window     window

	began   time.Time     // when it left Closed
	since   time.Time     // when it last opened, or last let a probe through
	rest    time.Duration // between opening and the next probe
	floor   time.Duration // the part of rest that the provider asked for
	stalled bool          // the last failure was a timeout
	probing int           // probes in flight
	passed  int
	news    chan struct{} // made when someone rides
}

// New returns a closed breaker.
func New(s Settings) *Breaker { return &Breaker{settings: s, state: Closed, generation: 1} }

// Set changes the settings and keeps the state.
func (b *Breaker) Set(s Settings) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s != b.settings {
		b.settings, b.window = s, window{}
		if s.Disabled && b.state != Parked {
			b.rest = 0 // the next attempt closes it
		}
	}
}

// Doubt makes a new breaker begin with a probe, if its predecessor was left out of service.
func (b *Breaker) Doubt(now time.Time, predecessor State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if predecessor != Closed {
		b.enterLocked(now, HalfOpen, 0)
	}
}

// Look says what Allow would do. alone means that the caller has no other model to turn to.
func (b *Breaker) Look(now time.Time, alone bool) Outlook {
	b.mu.Lock()
	defer b.mu.Unlock()
	o := Outlook{State: b.state, Wait: b.waitLocked(now, alone)}
	if o.Wait == 0 || !alone || b.state == Parked || b.settings.textbook() {
		return o
	}
	// A probe that has not failed yet is a good sign, unless failures have been timeouts.
	left := b.began.Add(blip).Sub(now)
	if hopeful := b.probing > 0 && !b.stalled; hopeful || left > 0 {
		if b.news == nil {
			b.news = make(chan struct{})
		}
		o.Ride = b.news
		if !hopeful {
			o.Wait = min(o.Wait, left)
		}
	}
	return o
}

func (b *Breaker) waitLocked(now time.Time, alone bool) time.Duration {
	if b.state == Closed || b.state == HalfOpen && b.probing+b.passed < b.probesLocked() {
		return 0
	}
	rest := b.rest
	if b.probing > 0 {
		rest = probeExpiry
	}
	if alone && (b.state == Parked || !b.settings.textbook()) {
		rest = max(min(rest, loneProbe), b.floor)
		// Those who ride out a blip get a last probe as it ends.
		if left := b.began.Add(blip).Sub(b.since); left > 0 && b.state == Open {
			rest = min(rest, left)
		}
	}
	return max(0, b.since.Add(rest).Sub(now))
}

func (b *Breaker) probesLocked() int {
	if b.state == Parked {
		return 1
	}
	return max(1, b.settings.Probes)
}

// Allow gives a permit if the breaker is closed or a probe is due.
func (b *Breaker) Allow(now time.Time, alone bool) (p Permit, c Change, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.state == Closed:
		return Permit{generation: b.generation, number: b.sequence.add()}, c, true
	case b.waitLocked(now, alone) > 0:
		return p, c, false
	case b.state == Open:
		b.state, c.To = HalfOpen, HalfOpen
	}
	b.probing++
	b.since, b.floor = now, 0
	return Permit{generation: b.generation, Probe: true}, c, true
}

// Report tells the outcome of an attempt. For the textbook forms a failure counts only with GiveUp.
func (b *Breaker) Report(now time.Time, p Permit, o Outcome) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.generation != b.generation {
		return Change{}
	}
	if p.Probe {
		return b.probedLocked(now, o)
	}
	dead := b.sequence.record(p.number, o)
	if b.settings.textbook() {
		dead = o == Success && b.window.record(false, &b.settings)
	}
	if !dead || b.settings.Disabled {
		return Change{}
	}
	b.stalled = o == Stall
	return b.openLocked(now)
}

func (b *Breaker) probedLocked(now time.Time, o Outcome) Change {
	b.probing--
	switch {
	case o == Neutral:
		if b.probing == 0 {
			b.since = time.Time{} // the next probe is due at once
		}
		b.announceLocked()
		return Change{}
	case o != Success && !b.settings.Disabled:
		b.stalled = o == Stall
		return b.openLocked(now)
	}
	if b.passed++; b.passed < b.probesLocked() {
		return Change{}
	}
	return b.enterLocked(now, Closed, 0)
}

// GiveUp tells that a call whose last attempt failed under p will not try this model again.
func (b *Breaker) GiveUp(now time.Time, p Permit) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.generation != b.generation || p.Probe || b.settings.Disabled || !b.window.record(true, &b.settings) {
		return Change{}
	}
	return b.openLocked(now)
}

// Park reports, in place of Report, that the attempt found the model exhausted. hint is the wait
// that the provider named, if any.
func (b *Breaker) Park(now time.Time, p Permit, hint time.Duration) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.generation != b.generation {
		return Change{}
	}
	rest := firstParked
	if b.state == Parked {
		rest = min(2*b.rest, slowestParked)
	}
	floor := min(hint, longestParking)
	c := b.enterLocked(now, Parked, max(rest, floor))
	b.floor = floor
	return c
}

// Adopt enters the state that another replica has, in which the next probe is due after rest. News of
// an opening that has already run its time is ignored.
func (b *Breaker) Adopt(now time.Time, s State, rest time.Duration) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s == Closed && b.state == Closed || s != Closed && rest <= 0 || s == Open && b.settings.Disabled {
		return Change{}
	}
	return b.enterLocked(now, s, max(rest, 0))
}

func (b *Breaker) openLocked(now time.Time) Change {
	rest := firstProbe
	switch {
	case b.settings.textbook():
		rest = b.settings.OpenFor
	case b.state == HalfOpen:
		rest = min(2*max(b.rest, firstProbe), slowestProbe)
	}
	return b.enterLocked(now, Open, rest)
}

func (b *Breaker) enterLocked(now time.Time, s State, rest time.Duration) Change {
	if b.state == Closed {
		b.began = now
	}
	b.state, b.since, b.rest, b.floor = s, now, rest, 0
	b.generation++
	b.probing, b.passed = 0, 0
	b.sequence, b.window = sequence{}, window{}
	b.announceLocked()
	return Change{To: s, For: rest}
}

func (b *Breaker) announceLocked() {
	if b.news != nil {
		close(b.news)
		b.news = nil
	}
}

// Status returns the state and the number of probes in flight.
func (b *Breaker) Status() (s State, probes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state, b.probing
}
