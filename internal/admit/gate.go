package admit

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/clock"
)

// Ask is an attempt's request for admission.
type Ask struct {
	Cost   Cost // what to reserve
	Likely Cost // what will probably be charged in the end
	Bytes  int64

	Class  Class
	Caller string
	Weight float64 // zero means 1
	Place  uint64  // the call's number in order of arrival; a retry keeps it

	// Patience is the longest wait of any use. Recheck, if not zero, ends the wait sooner so that
	// the caller can look elsewhere.
	Patience, Recheck time.Duration
}

func (a *Ask) weight() float64 {
	if a.Weight > 0 {
		return a.Weight
	}
	return 1
}

// Ticket is an admitted attempt's hold on its quota. It must be settled or returned, once.
type Ticket struct {
	receipt      Receipt
	cost, likely Cost
	rules        *Rules  // under which it was admitted
	recent       traffic // what came before it
}

// Refusal says why an attempt was not admitted. The zero Refusal means that it was.
type Refusal struct {
	Cause Cause
	Wait  time.Duration // until it probably would be; zero if unknown
}

// Cause is the reason for a Refusal.
type Cause uint8

// The causes.
const (
	TooLate Cause = iota + 1 // it cannot be served within its patience
	Full                     // the queue has no room
	Recheck                  // the wait that it asked for is over
	Left                     // its context ended
)

// Gate admits attempts to one quota. It is safe for concurrent use.
type Gate struct {
	clock  clock.Clock
	ledger Ledger

	mu     sync.Mutex // guards the rest; never held while the ledger is asked
	limits Limits
	rules  *Rules
	stated stated
	guess  guesser
	queue  queue

	timer       *time.Timer // runs dispatch, and only while the queue is not empty
	dispatching bool
	changed     bool // since dispatch last asked the ledger

	// What is known of the ledger without asking.
	used   [NumMeters]float64
	usedAt time.Time
	firm   time.Time // nothing is admitted before this

	inFlight   int
	refundable Cost    // reserved by those in flight beyond their likely cost
	held       float64 // how many seconds a slot is held, on a moving average
}

// NewGate returns a gate that keeps its books in ledger.
func NewGate(c clock.Clock, ledger Ledger, limits Limits) *Gate {
	return &Gate{clock: c, ledger: ledger, limits: limits, rules: limits.rules(), queue: newQueue()}
}

// SetLimits replaces what is configured. What has been learned or spent stays, and so does the queue.
func (g *Gate) SetLimits(now time.Time, limits Limits) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if limits != g.limits {
		g.limits, g.rules, g.firm = limits, limits.rules().adopt(g.rules), time.Time{}
		g.wakeLocked(now)
	}
}

// Admit waits for the attempt's turn. If that will come too late, it refuses at once.
func (g *Gate) Admit(ctx context.Context, now time.Time, a Ask) (Ticket, Refusal) {
	g.mu.Lock()
	g.forgetLocked(now)
	if g.queue.len() == 0 && !g.firm.After(now) {
		if t, answer := g.takeLocked(now, &a); answer.Granted {
			g.mu.Unlock()
			return t, Refusal{}
		}
	}
	w, refusal := g.joinLocked(now, a)
	g.mu.Unlock()
	if w == nil {
		return Ticket{}, refusal
	}

	wait, cause := a.Patience, TooLate
	if a.Recheck > 0 && a.Recheck < wait {
		wait, cause = a.Recheck, Recheck
	}
	timer := time.NewTimer(g.clock.Real(wait))
	defer timer.Stop()
	select {
	case <-w.done:
		return w.ticket, w.refusal
	case <-timer.C:
	case <-ctx.Done():
		cause = Left
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if w.flow != nil {
		now = g.clock.Now()
		g.refuseLocked(now, w, cause)
		g.wakeLocked(now)
	}
	return w.ticket, w.refusal
}

// takeLocked asks the ledger, with the lock released meanwhile.
func (g *Gate) takeLocked(now time.Time, a *Ask) (t Ticket, answer Answer) {
	rules := g.rules
	t.cost, t.likely = rules.clip(a.Cost), rules.clip(a.Likely)
	g.mu.Unlock()
	answer = g.ledger.Take(now, rules, t.cost)
	g.mu.Lock()

	g.used, g.usedAt = answer.Used, now
	if answer.Learned != nil && answer.Learned.Version > g.rules.Version {
		g.rules = g.rules.adopt(answer.Learned)
		for i := range g.stated.heard {
			g.stated.heard[i] = now
		}
	}
	if !answer.Granted {
		g.closeLocked(now, answer.Firm)
		return Ticket{}, answer
	}
	t.receipt, t.rules = answer.Receipt, g.rules
	g.rules = g.guess.admitted(now, g.rules, &t, g.queue.len() > 0)
	g.inFlight++
	g.refundable.add(t.cost, 1)
	g.refundable.add(t.likely, -1)
	return t, answer
}

// joinLocked puts a in the queue, or says why not.
func (g *Gate) joinLocked(now time.Time, a Ask) (*waiter, Refusal) {
	a.Likely = g.rules.clip(a.Likely)
	if wait := g.expectLocked(now, &a); wait > a.Patience || a.Patience <= 0 {
		return nil, Refusal{TooLate, wait}
	}
	for g.fullLocked(a.Bytes) {
		victim := g.queue.victim(&a)
		if victim == nil {
			return nil, Refusal{Full, g.expectLocked(now, &a)}
		}
		g.refuseLocked(now, victim, Full)
	}
	w := &waiter{Ask: a, until: now.Add(a.Patience), done: make(chan struct{})}
	g.queue.add(w)
	if g.queue.head() == w {
		g.wakeLocked(now)
	}
	return w, Refusal{}
}

func (g *Gate) fullLocked(bytes int64) bool {
	n, l := g.queue.len(), &g.limits
	return l.MaxWaiting > 0 && n >= l.MaxWaiting || l.MaxBytes > 0 && n > 0 && g.queue.bytes+bytes > l.MaxBytes
}

// expectLocked estimates a's wait. It errs on the short side, since a long one gets a refused.
func (g *Gate) expectLocked(now time.Time, a *Ask) time.Duration {
	closed := g.closedLocked(now)
	ahead := g.queue.ahead(a)
	var wait, trust float64
	if g.rules.Guess.settled() {
		trust = 0.5
	}
	for i := range g.rules.Meters {
		if r := &g.rules.Meters[i]; r.Limit > 0 {
			used := g.used[i] - g.refundable[r.Unit] - (now.Sub(g.usedAt)+closed).Seconds()*r.Rate()
			need := max(0, used) + ahead[r.Unit] + min(a.Cost[r.Unit], r.Burst) - r.Burst
			if i == GuessedRequests || i == GuessedTokens {
				need *= trust
			}
			wait = max(wait, need/r.Rate())
		}
	}
	if slots := g.rules.Slots(); slots > 0 { // calls vary much in length, so count on half the usual
		wait = max(wait, ahead[Calls]/float64(slots)*g.held/2)
	}
	return closed + seconds(wait)
}

func (g *Gate) refuseLocked(now time.Time, w *waiter, cause Cause) {
	g.queue.remove(w)
	w.refusal = Refusal{cause, g.expectLocked(now, &w.Ask)}
	close(w.done)
}

// closeLocked notes that nothing will be admitted for d, and turns away those who cannot wait that long.
func (g *Gate) closeLocked(now time.Time, d time.Duration) {
	if until := now.Add(d); until.After(g.firm) {
		g.firm = until
	}
	for w := g.queue.byUntil.top(); w != nil && w.until.Before(g.firm); w = g.queue.byUntil.top() {
		g.refuseLocked(now, w, TooLate)
		g.changed = true
	}
}

func (g *Gate) closedLocked(now time.Time) time.Duration {
	if !g.firm.After(now) {
		return 0
	}
	return g.firm.Sub(now)
}

// wakeLocked has the head of the queue ask the ledger as soon as that can help.
func (g *Gate) wakeLocked(now time.Time) {
	g.changed = true
	if !g.dispatching {
		g.scheduleLocked(g.closedLocked(now))
	}
}

func (g *Gate) scheduleLocked(d time.Duration) {
	switch {
	case g.queue.len() == 0:
		if g.timer != nil {
			g.timer.Stop()
		}
	case g.timer == nil:
		g.timer = time.AfterFunc(g.clock.Real(d), g.dispatch)
	default:
		g.timer.Reset(g.clock.Real(d))
	}
}

// dispatch admits waiters from the head of the queue until the ledger turns one away.
func (g *Gate) dispatch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.dispatching {
		return
	}
	g.dispatching = true
	defer func() { g.dispatching = false }()

	for w := g.queue.head(); w != nil; w = g.queue.head() {
		now := g.clock.Now()
		g.forgetLocked(now)
		g.changed = false
		switch t, answer := g.takeLocked(now, &w.Ask); {
		case answer.Granted && w.flow != nil:
			g.queue.serve(w)
			w.ticket = t
			close(w.done)
		case answer.Granted: // it left while the ledger was being asked
			g.mu.Unlock()
			g.Return(now, &t)
			g.mu.Lock()
		case !g.changed:
			if answer.Wait > 0 {
				g.scheduleLocked(answer.Wait)
			}
			return
		}
	}
}
