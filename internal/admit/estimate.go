package admit

import (
	"math"
	"time"
)

// An attempt whose estimated wait is too long is refused without being given a chance. So the
// estimate errs on the short side, and discounts whatever it is unsure of.
const (
	// settledGuessDiscount scales the wait for a guessed limit once the guess has settled. Until then
	// the guess adds no wait at all.
	settledGuessDiscount = 0.5
	// holdDiscount scales the average time for which a slot is held, since calls vary much in length.
	holdDiscount = 0.5
)

// estimateWaitLocked estimates how long a would wait. That is the time for which the quota is closed,
// plus the time that the slowest limit then needs to make room for a and for everything ahead of it.
func (g *Gate) estimateWaitLocked(now time.Time, a *Ask) time.Duration {
	closedFor := g.closedForLocked(now)
	refillSeconds := (now.Sub(g.usedAt) + closedFor).Seconds()
	ahead := g.queue.ahead(a)
	guessDiscount := 0.0
	if g.rules.Guess.settled() {
		guessDiscount = settledGuessDiscount
	}

	var waitSeconds float64
	for i := range g.rules.Meters {
		r := &g.rules.Meters[i]
		if !r.active() {
			continue
		}
		usedOnOpening := max(0, g.used[i]-g.refundable[r.Unit]-refillSeconds*r.Rate())
		own := min(a.Cost[r.Unit], r.Burst) // a larger cost waits only for a full bucket
		shortfall := usedOnOpening + ahead[r.Unit] + own - r.Burst
		if isGuessed(i) && g.rules.Guess.Rate > 0 {
			shortfall *= guessDiscount
		}
		waitSeconds = max(waitSeconds, shortfall/r.Rate())
	}
	if slots := g.rules.Slots(); slots > 0 {
		rounds := ahead[Calls] / float64(slots)
		waitSeconds = max(waitSeconds, rounds*g.holdSeconds*holdDiscount)
	}
	return closedFor + seconds(waitSeconds)
}

// Room returns how many attempts like a could be admitted in the next minute beyond those waiting,
// or infinity if no limit is known.
func (g *Gate) Room(now time.Time, a *Ask) float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	waiting := g.queue.costAbove(numClasses)
	room := math.Inf(1)
	for i := range g.rules.Meters {
		r := &g.rules.Meters[i]
		if r.active() && a.Likely[r.Unit] > 0 {
			free := r.Burst - g.usedLocked(now, i)
			supply := min(free+secondsPerMinute*r.Rate(), r.Limit)
			room = min(room, (supply-waiting[r.Unit])/a.Likely[r.Unit])
		}
	}
	if slots := g.rules.Slots(); slots > 0 {
		free := float64(slots - g.inFlight - g.queue.len())
		holdSeconds := max(1, g.holdSeconds) // the average is zero until an attempt has ended
		room = min(room, free*secondsPerMinute/holdSeconds)
	}
	return max(0, room)
}

// usedLocked estimates how much of an active meter's bucket is in use, from the ledger's last answer
// and the refill since.
func (g *Gate) usedLocked(now time.Time, meter int) float64 {
	refill := now.Sub(g.usedAt).Seconds() * g.rules.Meters[meter].Rate()
	return max(0, g.used[meter]-refill)
}
