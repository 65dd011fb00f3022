package spend

import "sync"

// The levels of a budget, in percent. Below the first, the level is zero.
const (
	nearlySpent = 80
	allSpent    = 100
)

// Reading is a budget at one moment.
type Reading struct {
	Period       string // its name
	Limit, Spent int64
	Refused      int64 // the amount that has just been refused, if any
}

// Gauge turns readings of one budget into levels, and knows which level was last announced. A small call
// may fit after a large one was refused, but the level never falls until the period or the limit
// changes. The zero Gauge is ready, and safe for concurrent use.
type Gauge struct {
	mu        sync.Mutex // guards the rest
	period    string
	limit     int64
	level     int
	announced int
}

// Level returns 0, 80 once that percentage is spent, or 100 once all is, or an amount has been refused
// after that.
func (g *Gauge) Level(r Reading) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	if r.Period != g.period || r.Limit != g.limit {
		g.period = r.Period
		g.limit = r.Limit
		g.level = 0
	}
	// It is worked out this way round because a limit times a percentage could overflow.
	margin := r.Limit / (allSpent / (allSpent - nearlySpent))
	near := r.Spent >= r.Limit-margin
	switch {
	case r.Spent >= r.Limit, near && r.Spent+r.Refused > r.Limit:
		g.level = allSpent
	case near:
		g.level = max(g.level, nearlySpent)
	}
	return g.level
}

// IsNews reports whether a level from Level is to be announced, which is so once for each change. A level
// that has been overtaken since is no news.
func (g *Gauge) IsNews(level int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if level != g.level || level == g.announced {
		return false
	}
	g.announced = level
	return true
}
