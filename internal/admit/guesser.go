package admit

import "time"

const (
	// tellingRun is how far refusals must run ahead of accepted calls to show a limit. At a limit, the
	// call that replaces a refused one is refused too. Stray refusals, even three in ten, seldom get so far.
	tellingRun = 6
	// Refusals that name a wait are kept apart by it, so it takes this many accepted calls to offset one.
	callsPerHintedRefusal = 30

	// A refusal that is heeded pauses the quota until those on their way have come back, and for twice
	// as long each time that nothing is then accepted. These are the bounds of that pause.
	shortestRest = 20 * time.Millisecond
	longestRest  = 5 * time.Second

	// seldom is the share of accepted calls below which a number in flight counts as seldom accepted.
	seldom = 0.1
	// paceStep is the least rise in the pace that is worth new rules.
	paceStep = 1.005
	// A guess is dropped once the pace is outgrown times its rate, and nobody waits for it.
	outgrown = 2
	// guessTTL is how long a guess outlasts the last call.
	guessTTL = 2 * time.Minute
)

// guesser is the part of guessing that each replica does for itself: it decides which refusals to heed,
// and gathers the observation from which the shared Guess is revised. Its gate's mutex guards it.
type guesser struct {
	recent   traffic
	admitted uint64 // the serial number of the latest ticket

	run         float64   // refusals, less the calls accepted among them
	lastRefused uint64    // the highest serial number that has been refused
	pausedAt    time.Time // of the latest pause; attempts admitted before it are old news

	rest           time.Duration // the length of the latest pause of its own
	firstAfterRest uint64        // the serial number of the ticket that follows it

	// pending is a refusal that has been heeded. What the provider had accepted by then is known only
	// once the other refusals are back, so the guess is revised at the next admission.
	pending *observation

	episode episode
}

// episode is what has happened since the last refusal that was heeded.
type episode struct {
	idled    bool // a call was admitted that had not had to wait
	refused  bool
	accepted int
	above    int // those accepted with at least as many in flight as at that refusal
}

// admit takes note of t, and returns rules with the pace that is now due. waited says that t has queued.
func (s *guesser) admit(now time.Time, rules *Rules, t *Ticket, waited bool) *Rules {
	s.admitted++
	t.serial = s.admitted
	here := markBefore(t)
	guess := rules.Guess
	revised := false

	if guess.Rate > 0 && here.Books != guess.Marks[latest].Books {
		// The shared store has been lost or found, and its counts begin anew.
		guess.Marks = [2]Mark{here, here}
		revised = true
	}
	if s.pending != nil {
		revised = s.revise(&guess, here) || revised
	}
	s.recent.add(now, t.cost)
	s.episode.idled = s.episode.idled || !waited
	if guess.Rate == 0 {
		return rules
	}

	growth := guess.growth(here)
	if growth > outgrown && !waited {
		return rules.withoutGuess(now)
	}
	pace, slots := guess.limits(growth, s.recent.callSize(unitOf(guess.Tokens)))
	faster := pace.Limit > paceStep*rules.Meters[guessedMeter(pace.Unit)].Limit
	if revised || faster || slots != rules.GuessedSlots {
		return rules.withGuess(now, &guess, pace, slots)
	}
	return rules
}

// revise brings guess up to date with the pending refusal, now that the ledger stands at here. It reports
// whether that has changed anything.
func (s *guesser) revise(guess *Guess, here Mark) bool {
	o := s.pending
	s.pending = nil
	s.episode = episode{}
	o.mark.Books = here.Books
	o.mark.Requests = here.Requests
	o.mark.Tokens = here.Tokens
	o.recentRate = s.recent.rate(unitOf(o.tokens))

	switch {
	case guess.Rate == 0 && s.recent.idle():
		// The provider has accepted nothing of late, so there is no rate to go by.
		return false
	case guess.Rate == 0, o.mark.Requests >= guess.Marks[latest].Requests+1:
		*guess = guess.after(o)
	}
	guess.At = here.At
	return true
}

// accept takes note of an attempt that was not refused.
func (s *guesser) accept(rules *Rules, t *Ticket) {
	if !t.receipt.At.After(s.pausedAt) {
		return
	}
	s.episode.accepted++
	if t.receipt.InFlight > rules.Guess.Marks[latest].InFlight {
		s.episode.above++
	}
}

// acceptedBefore returns how many calls were accepted between the last that was refused and t, which has
// been refused too.
func (s *guesser) acceptedBefore(t *Ticket) float64 {
	if t.serial < s.lastRefused {
		return 0
	}
	between := t.serial - s.lastRefused - 1
	s.lastRefused = t.serial
	return float64(between)
}

// isOldNews reports whether t was already on its way when Weir last reacted to a refusal. A queue that was
// let loose with nothing to pace it is news even so, or that would happen again after every pause.
func (s *guesser) isOldNews(rules *Rules, t *Ticket) bool {
	if letLoose := t.Queued && !rules.hasGuess() && s.pending == nil; letLoose {
		return false
	}
	return !t.receipt.At.After(s.pausedAt) || t.receipt.At.Before(rules.Guess.At)
}

// refuse learns from a 429 for t that no stated limit explains. It returns the rules that follow, and adds
// its own demands to a.
func (s *guesser) refuse(now time.Time, rules *Rules, t *Ticket, o *Outcome, a *Amendment) *Rules {
	accepted := s.acceptedBefore(t)
	if s.isOldNews(rules, t) {
		a.Drain = true // Its refund must not undo what the first refusal did.
		return rules
	}
	hinted := o.Pause > 0
	if hinted {
		accepted /= callsPerHintedRefusal
		s.pausedAt = now
	}
	s.run = min(max(0, s.run-accepted)+1, tellingRun)

	if stray := !hinted && s.run <= 1; !stray {
		if next := rules.withHiddenBurst(now, t, o); next != rules {
			s.pausedAt = now
			s.run = 0
			a.Drain = true
			return next
		}
	}

	// The first refusal after the pace has passed the rate is the one that was expected. Where strays
	// are common, one will have come before that.
	guess := &rules.Guess
	mark := markBefore(t)
	expected := guess.Rate > 0 && !s.episode.refused && guess.growth(mark) >= 1
	s.episode.refused = true
	if !expected && s.run < tellingRun {
		return rules
	}

	s.pending = &observation{
		mark:        mark,
		tokens:      o.Tokens,
		busy:        !s.episode.idled,
		seldomAbove: float64(s.episode.above) < seldom*float64(s.episode.accepted),
	}
	s.pausedAt = now
	a.Drain = true
	if !expected {
		a.Pause = max(a.Pause, s.nextRest(now, t))
	}
	return rules
}

// nextRest returns how long to pause after the refusal of t has completed a run.
func (s *guesser) nextRest(now time.Time, t *Ticket) time.Duration {
	if stillShut := t.serial == s.firstAfterRest; !stillShut {
		s.rest = now.Sub(t.receipt.At)
	}
	s.rest = min(max(2*s.rest, shortestRest), longestRest)
	s.firstAfterRest = s.admitted + 1
	return s.rest
}

// forget returns rules without a guess that no call has put to the test for long.
func (s *guesser) forget(now time.Time, rules *Rules) *Rules {
	guess := &rules.Guess
	idle := now.Sub(s.recent.at) > guessTTL && now.Sub(guess.At) > guessTTL
	if guess.Rate > 0 && idle || rules.hiddenBurstIsStale(now) {
		return rules.withoutGuess(now)
	}
	return rules
}
