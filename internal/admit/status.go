package admit

import (
	"math"
	"time"
)

// Closed returns the time for which the quota is known to admit nothing.
func (g *Gate) Closed(now time.Time) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forgetLocked(now)
	return g.closedLocked(now)
}

// CountsTokens reports whether any limit in force is on tokens.
func (g *Gate) CountsTokens() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range g.rules.Meters {
		if r := &g.rules.Meters[i]; r.Limit > 0 && r.Unit >= Tokens {
			return true
		}
	}
	return false
}

// Status is a gate's state at one moment.
type Status struct {
	Rules             *Rules
	Used              [NumMeters]float64 // of each bucket
	InFlight, Waiting int
	Closed            time.Duration
}

// Status returns what the gate knows without asking its ledger.
func (g *Gate) Status(now time.Time) Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.forgetLocked(now)
	s := Status{Rules: g.rules, InFlight: g.inFlight, Waiting: g.queue.len(), Closed: g.closedLocked(now)}
	for i := range s.Used {
		if r := &g.rules.Meters[i]; r.Limit > 0 {
			s.Used[i] = max(0, g.used[i]-now.Sub(g.usedAt).Seconds()*r.Rate())
		}
	}
	return s
}

// Room returns how many attempts like a could be admitted in the next minute beyond those waiting,
// or infinity if no limit is known.
func (g *Gate) Room(now time.Time, a *Ask) float64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	var waiting Cost
	for i := range g.queue.classes {
		waiting.add(g.queue.classes[i].likely, 1)
	}
	room := math.Inf(1)
	for i := range g.rules.Meters {
		if r := &g.rules.Meters[i]; r.Limit > 0 && a.Likely[r.Unit] > 0 {
			free := r.Burst - max(0, g.used[i]-now.Sub(g.usedAt).Seconds()*r.Rate())
			room = min(room, (min(free+60*r.Rate(), r.Limit)-waiting[r.Unit])/a.Likely[r.Unit])
		}
	}
	if slots := g.rules.Slots(); slots > 0 {
		room = min(room, float64(slots-g.inFlight-g.queue.len())*60/max(1, g.held))
	}
	return max(0, room)
}
