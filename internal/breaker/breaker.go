// Package breaker takes a model out of service when it is dead or exhausted, and probes it back in.
//
// A caller takes a [Permit] before an attempt and reports the outcome when the attempt is over,
// which for a stream can be much later. A permit carries the generation in which it was issued,
// and results from before the model last left or entered service do not count. There is no timer:
// what is due is worked out from the time that the caller hands in.
//
// The default form opens after a run of failed attempts, and doubles its cooldown with each failed
// probe, though not far if probes fail quickly. The textbook forms count calls rather than attempts,
// and have a fixed cooldown.
//
// If the failures were all one caller's, or all of one request, they may be its own doing. The breaker then
// holds back only calls like them, and any other goes through as a probe.
//
// A caller is alone if it has no other model to turn to. Refusing it helps nobody, so the default
// form probes sooner for it, and has it wait through the first seconds of an outage.
package breaker

import (
	"sync"
	"time"
)

const (
	// The cooldown of the default form doubles from the first of these to the second.
	firstCooldown = time.Second
	maxCooldown   = 30 * time.Second
	// A probe that fails within quickFailure has cost its caller little, so the next is at most
	// maxCooldownQuick later.
	quickFailure     = time.Second
	maxCooldownQuick = 5 * time.Second

	// The cooldown of a parked model does likewise, under every form.
	firstParkedCooldown = 10 * time.Second
	maxParkedCooldown   = 5 * time.Minute
	// maxHint bounds the wait that a provider names, since a top-up or a new quota can end it sooner.
	maxHint = 15 * time.Minute

	// gracePeriod is the start of an outage, through which a caller that is alone waits rather than fails.
	gracePeriod = 3 * time.Second
	// maxCooldownAlone bounds the cooldown for such a caller.
	maxCooldownAlone = 5 * time.Second

	// recentAnswer is how long an answer outweighs what other replicas say.
	recentAnswer = 5 * time.Second

	// probeExpiry is how long a probe that never reports keeps the next one back.
	probeExpiry = 30 * time.Second
)

// Breaker guards one model. It is safe for concurrent use.
//
// Its state moves as follows:
//
//	Closed             to Open      when the failures are enough
//	Open               to HalfOpen  when Allow gives the first probe after the cooldown
//	HalfOpen or Parked to Closed    when enough probes have passed
//	HalfOpen or Parked to Open      when a probe fails
//	any                to Parked    when an attempt finds the model exhausted
//
// [Breaker.Adopt] and [Breaker.Doubt] set the state from outside. Every move but the one from Open to
// HalfOpen is made by enterLocked, which begins a new generation and so voids all permits.
type Breaker struct {
	mu         sync.Mutex // guards the rest
	settings   Settings
	state      State
	generation uint64

	answers rhythm

	// These gather the evidence for opening, and are empty at the start of a generation.
	sequence sequence // for the default form
	window   window   // for the textbook forms

	// The rest matters only while the state is not Closed.
	outageBegan    time.Time     // when it left Closed
	cooldownBegan  time.Time     // when it last opened, or last let a probe through
	cooldown       time.Duration // from then until the next probe
	minCooldown    time.Duration // what the provider asked for, which holds even for a caller that is alone
	suspect        Source        // what all the failures share
	stalled        bool          // the last failure was a timeout
	probesInFlight int
	probesPassed   int
	changed        chan struct{} // closed to wake those who wait; nil if nobody does
}

// New returns a closed breaker.
func New(s Settings) *Breaker {
	// Generations begin at 1, so that the zero Permit belongs to none.
	return &Breaker{settings: s, state: Closed, generation: 1}
}

// Set changes the settings and keeps the state.
func (b *Breaker) Set(s Settings) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s == b.settings {
		return
	}
	b.settings = s
	b.window = window{}
	if s.Disabled && b.state != Parked {
		b.cooldown = 0 // A probe is due at once, and under Disabled even a failed one closes the breaker.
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

// Status returns the state and the number of probes in flight.
func (b *Breaker) Status() (s State, probes int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.state, b.probesInFlight
}

// Look says what Allow would do. alone means that the caller has no other model to turn to.
func (b *Breaker) Look(now time.Time, alone bool) Outlook {
	b.mu.Lock()
	defer b.mu.Unlock()
	outlook := Outlook{State: b.state, Wait: b.waitLocked(now, alone)}
	// Exhaustion does not pass in seconds, and a textbook form is meant to fail fast.
	mayWait := alone && b.state != Parked && !b.settings.textbook()
	if outlook.Wait == 0 || !mayWait {
		return outlook
	}
	// A probe that has not failed yet is a good sign, unless failures have been timeouts.
	probeLooksGood := b.probesInFlight > 0 && !b.stalled
	graceLeft := b.graceEndLocked().Sub(now)
	switch {
	case probeLooksGood:
		outlook.Changed = b.changedLocked()
	case graceLeft > 0:
		outlook.Changed = b.changedLocked()
		outlook.Wait = min(outlook.Wait, graceLeft)
	}
	return outlook
}

// Allow gives a permit if the breaker is closed or a probe is due.
func (b *Breaker) Allow(now time.Time, alone bool) (p Permit, c Change, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.waitLocked(now, alone) > 0 {
		return Permit{}, Change{}, false
	}
	p, c = b.permitLocked(now)
	return p, c, true
}

// Suspect returns what the failures that keep the model out of service have in common, if anything.
func (b *Breaker) Suspect() Source {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.suspect
}

// Exempt gives a permit, whatever the state, to a call that is unlike the suspect.
func (b *Breaker) Exempt(now time.Time) (Permit, Change) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.permitLocked(now)
}

func (b *Breaker) permitLocked(now time.Time) (p Permit, c Change) {
	if b.state == Closed {
		b.answers.sent(now)
		return Permit{generation: b.generation, number: b.sequence.add(now)}, Change{}
	}
	if b.state == Open {
		b.state = HalfOpen
		c = Change{To: HalfOpen}
	}
	b.probesInFlight++
	b.cooldownBegan = now
	b.minCooldown = 0
	return Permit{generation: b.generation, Probe: true}, c
}

// Report tells the outcome of an attempt. For the textbook forms a failure counts only with GiveUp.
func (b *Breaker) Report(now time.Time, p Permit, o Outcome) Change {
	return b.ReportFrom(now, p, o, Source{})
}

// ReportFrom is Report for a failure that may be the doing of its source.
func (b *Breaker) ReportFrom(now time.Time, p Permit, o Outcome, from Source) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if o == Success {
		b.answers.answered(now)
	}
	if p.generation != b.generation {
		return Change{}
	}
	if p.Probe {
		return b.reportProbeLocked(now, o, from)
	}
	// The sequence is kept under every form, since Set can change the form at any time.
	run := b.sequence.record(p.number, o, from)
	shouldOpen := run.showsOutage(now, &b.answers)
	suspect := run.source
	if b.settings.textbook() {
		suspect = Source{}
		// Even a success can open the breaker, by filling a window whose other calls have failed.
		shouldOpen = o == Success && b.window.record(false, &b.settings)
	}
	if !shouldOpen || b.settings.Disabled {
		return Change{}
	}
	b.stalled = o == Stall
	return b.suspectLocked(suspect, b.openLocked(now))
}

// suspectLocked completes a change that has taken the model out of service on evidence from suspect.
func (b *Breaker) suspectLocked(suspect Source, c Change) Change {
	b.suspect = suspect
	c.Narrow = suspect != Source{}
	return c
}

func (b *Breaker) reportProbeLocked(now time.Time, o Outcome, from Source) Change {
	b.probesInFlight--
	if o == Neutral {
		// Nothing was learned, so the next probe is due as soon as none is in flight.
		if b.probesInFlight == 0 {
			b.cooldownBegan = time.Time{}
		}
		b.wakeWaitersLocked()
		return Change{}
	}
	if o != Success && !b.settings.Disabled {
		b.stalled = o == Stall
		suspect := b.suspect.shared(from)
		return b.suspectLocked(suspect, b.openLocked(now))
	}
	b.probesPassed++
	if b.probesPassed < b.probesNeededLocked() {
		return Change{}
	}
	return b.enterLocked(now, Closed, 0)
}

// GiveUp tells that a call whose last attempt failed under p will not try this model again.
func (b *Breaker) GiveUp(now time.Time, p Permit) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.generation != b.generation || p.Probe || b.settings.Disabled {
		return Change{}
	}
	if shouldOpen := b.window.record(true, &b.settings); !shouldOpen {
		return Change{}
	}
	return b.openLocked(now)
}

// Park reports, in place of Report, that the attempt found the model exhausted. hint is the wait
// that the provider named, if any, and from is as for ReportFrom.
func (b *Breaker) Park(now time.Time, p Permit, hint time.Duration, from Source) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.generation != b.generation {
		return Change{}
	}
	cooldown := firstParkedCooldown
	if b.state == Parked {
		cooldown = min(2*b.cooldown, maxParkedCooldown)
		from = b.suspect.shared(from)
	}
	hint = min(hint, maxHint)
	change := b.enterLocked(now, Parked, max(cooldown, hint))
	b.minCooldown = hint
	return b.suspectLocked(from, change)
}

// Unpark puts a parked model back in service, because what it was parked for no longer holds.
func (b *Breaker) Unpark(now time.Time) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state != Parked {
		return Change{}
	}
	return b.enterLocked(now, Closed, 0)
}

// Adopt enters the state that another replica has, in which the next probe is due after cooldown.
// News of an opening is ignored if it has run its time, or if the model has just been answering here:
// the trouble may be that replica's own, and if not, this one will soon find out for itself.
func (b *Breaker) Adopt(now time.Time, s State, cooldown time.Duration) Change {
	b.mu.Lock()
	defer b.mu.Unlock()
	alreadyClosed := s == Closed && b.state == Closed
	expired := s != Closed && cooldown <= 0
	forbidden := s == Open && b.settings.Disabled
	contradicted := s != Closed && b.state == Closed && b.answers.within(now, recentAnswer)
	if alreadyClosed || expired || forbidden || contradicted {
		return Change{}
	}
	return b.enterLocked(now, s, max(cooldown, 0))
}

// waitLocked returns the time until a permit can be given.
func (b *Breaker) waitLocked(now time.Time, alone bool) time.Duration {
	needsProbes := b.state == HalfOpen && b.probesInFlight+b.probesPassed < b.probesNeededLocked()
	if b.state == Closed || needsProbes {
		return 0
	}
	cooldown := b.cooldown
	if b.probesInFlight > 0 {
		cooldown = probeExpiry
	}
	// A textbook form keeps to its configured time, but parking is the same under every form.
	mayShorten := b.state == Parked || !b.settings.textbook()
	if alone && mayShorten {
		cooldown = max(min(cooldown, maxCooldownAlone), b.minCooldown)
		// Those who wait through the grace period get a last probe as it ends.
		untilGraceEnds := b.graceEndLocked().Sub(b.cooldownBegan)
		if b.state == Open && untilGraceEnds > 0 {
			cooldown = min(cooldown, untilGraceEnds)
		}
	}
	return max(0, b.cooldownBegan.Add(cooldown).Sub(now))
}

func (b *Breaker) graceEndLocked() time.Time { return b.outageBegan.Add(gracePeriod) }

// probesNeededLocked returns how many probes must pass for the breaker to close.
func (b *Breaker) probesNeededLocked() int {
	if b.state == Parked {
		return 1
	}
	return max(1, b.settings.Probes)
}

// openLocked enters Open, with the cooldown that is due.
func (b *Breaker) openLocked(now time.Time) Change {
	cooldown := firstCooldown
	switch {
	case b.settings.textbook():
		cooldown = b.settings.OpenFor
	case b.state == HalfOpen:
		cooldown = min(2*max(b.cooldown, firstCooldown), b.longestCooldownLocked(now))
	}
	return b.enterLocked(now, Open, cooldown)
}

// longestCooldownLocked bounds the cooldown after a probe that has just failed.
func (b *Breaker) longestCooldownLocked(now time.Time) time.Duration {
	probeTook := now.Sub(b.cooldownBegan)
	if !b.stalled && probeTook <= quickFailure {
		return maxCooldownQuick
	}
	return maxCooldown
}

// enterLocked begins a new generation in a state.
func (b *Breaker) enterLocked(now time.Time, s State, cooldown time.Duration) Change {
	if b.state == Closed {
		b.outageBegan = now
	}
	b.state = s
	b.generation++
	b.sequence = sequence{}
	b.window = window{}
	b.suspect = Source{}
	b.cooldownBegan = now
	b.cooldown = cooldown
	b.minCooldown = 0
	b.probesInFlight = 0
	b.probesPassed = 0
	b.wakeWaitersLocked()
	return Change{To: s, For: cooldown}
}

// changedLocked returns the channel that the next wakeWaitersLocked will close.
func (b *Breaker) changedLocked() <-chan struct{} {
	if b.changed == nil {
		b.changed = make(chan struct{})
	}
	return b.changed
}

func (b *Breaker) wakeWaitersLocked() {
	if b.changed != nil {
		close(b.changed)
		b.changed = nil
	}
}
