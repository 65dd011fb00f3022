package admit

import "time"

// Closed returns the time for which the quota is known to admit nothing.
func (g *Gate) Closed(now time.Time) time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expireRulesLocked(now)
	return g.closedForLocked(now)
}

// CountsTokens reports whether any limit in force is on tokens.
func (g *Gate) CountsTokens() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := range g.rules.Meters {
		if r := &g.rules.Meters[i]; r.active() && r.Unit.isTokens() {
			return true
		}
	}
	return false
}

// StatedTokens returns the lowest limit on a minute's input that the provider has stated, or zero.
func (g *Gate) StatedTokens() (limit float64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for i := Stated; i < NumMeters; i++ {
		r := &g.rules.Meters[i]
		boundsInput := r.active() && (r.Unit == Tokens || r.Unit == InputTokens)
		if boundsInput && (limit == 0 || r.Limit < limit) {
			limit = r.Limit
		}
	}
	return limit
}

// Status is a gate's state at one moment.
type Status struct {
	Rules *Rules
	// Used is how much of each meter's bucket is in use.
	Used [NumMeters]float64
	// InFlight and Waiting count this gate's attempts, and not those of other replicas.
	InFlight, Waiting int
	// Closed is the time for which the quota is known to admit nothing.
	Closed time.Duration
}

// Status returns what the gate knows without asking its ledger.
func (g *Gate) Status(now time.Time) Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.expireRulesLocked(now)
	s := Status{
		Rules:    g.rules,
		InFlight: g.inFlight,
		Waiting:  g.queue.len(),
		Closed:   g.closedForLocked(now),
	}
	for i := range s.Used {
		if g.rules.Meters[i].active() {
			s.Used[i] = g.usedLocked(now, i)
		}
	}
	return s
}
