package admit

import (
	"math"
	"time"
)

const (
	// undershoot is how far below the measured rate the pace begins.
	undershoot = 0.05
	// A rate that was measured over n calls is good to about one part in n. So the pace takes
	// trustPerCall times n calls to reach it, but no more than fullTrust, which is also the number of
	// calls after which a measurement begins anew.
	trustPerCall = 2
	fullTrust    = 64
	// shortestPlateau keeps a high rate from growing faster than refusals can come back, and
	// longestPlateau keeps a low one from standing for minutes.
	shortestPlateau = 500 * time.Millisecond
	longestPlateau  = 15 * time.Second
	// steepestFall is the least part of the rate that one refusal leaves. A window that is spent accepts
	// next to nothing for a while, and that is no measure of it.
	steepestFall = 0.5
	// mostGrowth keeps the pace finite.
	mostGrowth = 1000

	// guessedBurst is how many calls a guessed bucket holds. With room for two, a refused call's
	// refund is not lost to a full bucket, so stray refusals take nothing from the pace.
	guessedBurst = 2
	// Two numbers of calls in flight count as the same if the less is this part of the greater. They are
	// known only roughly, since calls overtake each other and replies take time to come back.
	sameLevel = 0.8
	// paceOverSlots is how far the pace is relaxed while the limit is taken to be on calls in flight.
	paceOverSlots = 2
)

// Guess is what has been worked out from refusals about a limit that nobody states.
//
// However a provider counts, it is at its limit whenever it refuses. So what it accepted between two
// refusals, over the time between them, is its rate. Weir paces just under that rate and then ever
// faster, along a cubic as TCP does, until the next refusal gives the next figure. If the provider keeps
// refusing at a number of calls in flight that it seldom accepts, that number is the limit instead.
//
// Replicas share a Guess as JSON, also with those of other releases, so its fields keep their names.
type Guess struct {
	// Marks are the latest refusal that was heeded, and the one from which the rate is being measured.
	Marks [2]Mark
	// At is when the guess was last changed by a refusal. Attempts admitted before then are old news.
	At time.Time

	Rate    float64 // the limit a second, or zero if there is no guess
	Tokens  bool    // Rate counts tokens, and not requests
	Plateau float64 // the calls after which the pace passes Rate
	Slots   int     // the limit on calls in flight, if that is what binds
}

// The indices of Guess.Marks.
const (
	latest = iota
	anchor
)

// Mark is where a ledger stood at a refusal.
type Mark struct {
	Books            int64 // as in Receipt
	At               time.Time
	Requests, Tokens float64 // accepted so far
	InFlight         int     // beside the one that was refused
}

// markBefore returns where the ledger stood just before it admitted t.
func markBefore(t *Ticket) Mark {
	r := &t.receipt
	return Mark{
		Books:    r.Books,
		At:       r.At,
		Requests: r.Spent[GuessedRequests] - 1,
		Tokens:   r.Spent[GuessedTokens] - t.cost[Tokens],
		InFlight: r.InFlight - 1,
	}
}

// rateSince returns the requests or tokens a second that were accepted since an earlier mark.
func (m Mark) rateSince(from Mark, tokens bool) float64 {
	accepted := m.Requests - from.Requests
	if tokens {
		accepted = m.Tokens - from.Tokens
	}
	elapsed := m.At.Sub(from.At).Seconds()
	if elapsed <= 0 {
		return 0
	}
	return accepted / elapsed
}

// observation is what one replica has seen between the last refusal that it heeded and a new one.
type observation struct {
	mark   Mark
	tokens bool // the refusal named a limit on tokens
	// busy says that the quota was wanted all along, so that the provider accepted all that it would.
	busy bool
	// recentRate is what the provider accepted in the last few seconds, a second.
	recentRate float64
	// seldomAbove says that few calls were accepted with as many in flight as at the last refusal.
	seldomAbove bool
}

// after returns the guess that follows from o. The provider must have accepted something since the
// latest mark, if there is one.
func (g *Guess) after(o *observation) Guess {
	next := Guess{Marks: [2]Mark{o.mark, o.mark}, Tokens: o.tokens, Rate: o.recentRate, Plateau: trustPerCall}
	if g.Rate == 0 || g.Tokens != o.tokens {
		return next
	}
	next.Slots = g.slotsAfter(o)

	from := g.Marks[anchor]
	if from.At.IsZero() {
		from = g.Marks[latest] // The first release's first guess has only the one.
	}
	measured := o.mark.rateSince(from, o.tokens)
	if !o.busy {
		// The provider might have accepted more, had it been asked.
		next.Rate = max(measured, o.recentRate)
		return next
	}
	calls := o.mark.Requests - from.Requests
	if calls < fullTrust {
		next.Marks[anchor] = from
	}
	next.Rate = max(measured, steepestFall*g.Rate)
	// If the pace had grown far before it was refused, the limit may lie anywhere up to that pace.
	growth := max(1, g.growth(o.mark))
	trust := min(trustPerCall*calls, fullTrust, o.mark.rateSince(from, false)*longestPlateau.Seconds())
	next.Plateau = max(trustPerCall, trust/(growth*growth))
	return next
}

// slotsAfter returns the limit on calls in flight that o shows, or zero if the pace explains it better.
func (g *Guess) slotsAfter(o *observation) int {
	level := o.mark.InFlight
	before := g.Marks[latest]
	asBefore := float64(min(level, before.InFlight)) >= sameLevel*float64(max(level, before.InFlight))
	turnedOver := o.mark.Requests-before.Requests >= float64(level)
	switch {
	case g.Slots > 0 && g.growth(o.mark) > 1 && level >= g.Slots-1:
		// The slots had grown past the guess, and it was the one too many that was refused.
		return max(level, g.Slots)
	case g.Slots == 0 && asBefore && turnedOver && o.seldomAbove:
		return level
	}
	return 0
}

// growth returns the pace that is due at m, as a multiple of the rate. It is flat as it passes 1.
func (g *Guess) growth(m Mark) float64 {
	byCalls := (m.Requests - g.Marks[latest].Requests) / g.Plateau
	byTime := m.At.Sub(g.At).Seconds() / shortestPlateau.Seconds()
	x := max(0, min(byCalls, byTime)) - 1
	return min(1+undershoot*x*x*x, mostGrowth)
}

// settled reports whether the guess is good enough to turn callers away by.
func (g *Guess) settled() bool { return g.Plateau >= fullTrust/2 }

// limits returns the rule and the slots that enforce growth times the guess. A call is taken to be of
// the given size.
func (g *Guess) limits(growth, callSize float64) (pace Rule, slots int) {
	pace = Rule{
		Unit:   unitOf(g.Tokens),
		Limit:  g.Rate * growth * secondsPerMinute,
		Period: time.Minute,
		Burst:  guessedBurst*callSize + g.Rate*growth*timerSlack.Seconds(),
	}
	if g.Slots == 0 {
		return pace, 0
	}
	// The pace stays as a guard, in case it was the limit after all.
	pace.Limit *= paceOverSlots
	pace.Burst *= paceOverSlots
	return pace, max(g.Slots, int(math.Ceil(float64(g.Slots)*growth)))
}

// timerSlack is how late a timer may fire without any of a guessed pace being lost.
const timerSlack = 20 * time.Millisecond

// unitOf returns the unit of a guessed limit, which is on either tokens or requests.
func unitOf(tokens bool) Unit {
	if tokens {
		return Tokens
	}
	return Requests
}

// guessedMeter returns the guessed meter that counts a unit.
func guessedMeter(u Unit) int {
	if u.isTokens() {
		return GuessedTokens
	}
	return GuessedRequests
}

func (r *Rules) hasGuess() bool {
	return r.Meters[GuessedRequests].active() || r.Meters[GuessedTokens].active()
}

// withGuess returns rules that hold g, and enforce pace and slots in place of any earlier guess.
func (r *Rules) withGuess(now time.Time, g *Guess, pace Rule, slots int) *Rules {
	next := r.withoutGuess(now)
	next.Guess = *g
	next.Meters[guessedMeter(pace.Unit)] = pace
	next.GuessedSlots = slots
	return next
}

func (r *Rules) withoutGuess(now time.Time) *Rules {
	next := r.revise(now)
	next.Guess = Guess{}
	next.Meters[GuessedRequests] = Rule{Unit: Requests}
	next.Meters[GuessedTokens] = Rule{Unit: Tokens}
	next.GuessedSlots = 0
	return next
}
