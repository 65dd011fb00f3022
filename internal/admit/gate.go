package admit

import (
	"context"
	"sync"
	"time"

	"github.com/weir/weir/internal/clock"
)

// Gate admits attempts to one quota. It is safe for concurrent use.
//
// An attempt that finds nobody waiting asks the ledger on its own goroutine. Any other joins the
// queue, and a timer runs dispatch whenever the head of the queue may have become admissible. The
// timer is armed only while the queue is not empty, so an idle gate needs no closing.
//
// The ledger alone decides what is admitted. The gate keeps what the ledger last told it, but only to
// estimate waits and to avoid asking when the answer is sure to be no.
type Gate struct {
	clock  clock.Clock
	ledger Ledger

	mu sync.Mutex // guards the fields below, and is never held while the ledger is called

	limits Limits
	rules  *Rules // made from limits and from what stated and guess have learned
	stated stated
	guess  guesser
	// othersBurst is the one that FollowBurst last found.
	othersBurst float64

	queue       queue
	timer       *time.Timer // runs dispatch; nil until first needed
	dispatching bool        // dispatch is running
	// changed is set by any event that may outdate an answer which dispatch is waiting for.
	changed bool
	// batchSize is for how many waiters dispatch may next ask at once. See batch.go.
	batchSize int

	// used is how much of each bucket was in use at usedAt, plus the corrections made since.
	used   [NumMeters]float64
	usedAt time.Time
	// closedUntil is a time before which the ledger is known to admit nothing.
	closedUntil time.Time

	inFlight int
	// refundable is what the attempts in flight have reserved beyond their likely cost.
	refundable Cost
	// holdSeconds is a moving average of how long an attempt holds its slot.
	holdSeconds float64
}

// NewGate returns a gate that enforces limits, and whatever it learns later, through ledger.
func NewGate(c clock.Clock, ledger Ledger, limits Limits) *Gate {
	return &Gate{
		clock:  c,
		ledger: ledger,
		limits: limits,
		rules:  limits.rules(),
		queue:  newQueue(),
	}
}

// SetLimits replaces what is configured. What has been learned or spent stays, and so does the queue.
func (g *Gate) SetLimits(now time.Time, limits Limits) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if limits == g.limits {
		return
	}
	g.limits = limits
	g.setRulesLocked(limits.rules().withLearned(g.rules))
	g.reopenLocked()
	g.wakeLocked(now)
}

// Try fills in the ticket of an attempt that need not wait, and reports whether this is one. It heeds only the
// costs of the Ask, so most attempts need never work out their patience.
func (g *Gate) Try(now time.Time, a *Ask, ticket *Ticket) (granted bool) {
	g.mu.Lock()
	g.expireRulesLocked(now)
	if mayBeOpen := g.queue.len() == 0 && !g.closedUntil.After(now); mayBeOpen {
		granted, _ = g.takeLocked(now, a, ticket)
	}
	g.mu.Unlock()
	return granted
}

// Queue waits for the turn of an attempt that Try has just turned down. If that is expected to come too
// late, it refuses at once. The ticket is valid only if the Refusal is zero.
func (g *Gate) Queue(ctx context.Context, now time.Time, a *Ask, ticket *Ticket) Refusal {
	g.mu.Lock()
	w, refusal := g.enqueueLocked(now, *a)
	g.mu.Unlock()
	if w == nil {
		return refusal
	}
	g.await(ctx, w)
	*ticket = w.ticket
	return w.refusal
}

// await returns once w has been admitted or refused. It refuses w itself if w's time runs out or
// ctx ends.
func (g *Gate) await(ctx context.Context, w *waiter) {
	timeout, cause := w.timeout()
	timer := time.NewTimer(g.clock.Real(timeout))
	defer timer.Stop()
	select {
	case <-w.done:
		return
	case <-timer.C:
	case <-ctx.Done():
		cause = Left
	case <-w.Interrupt:
		cause = Interrupted
	case <-w.Withdrawn:
		cause = Withdrawn
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	// Someone else may have decided w's fate while we waited for the lock. If so, that stands.
	if w.queued() {
		now := g.clock.Now()
		if cause == TooLate || cause == Left {
			// It has run out of time, or its caller has hung up, whatever the estimate said.
			g.queue.stand(&w.Ask)
		}
		g.refuseLocked(now, w, cause)
		g.wakeLocked(now)
	}
}

// takeLocked asks the ledger to admit a, and fills in the ticket if it does. Otherwise it returns the
// Answer's Wait. It releases g.mu meanwhile.
func (g *Gate) takeLocked(now time.Time, a *Ask, ticket *Ticket) (granted bool, wait time.Duration) {
	rules := g.rules
	*ticket = Ticket{}
	ticket.cost = rules.clip(a.Cost)
	ticket.likely = rules.clip(a.Likely)

	g.mu.Unlock()
	answer := g.ledger.Take(now, rules, ticket.cost)
	g.mu.Lock()

	g.noteLocked(now, &answer)
	if !answer.Granted {
		g.closeLocked(now, answer.Firm)
		return false, answer.Wait
	}
	ticket.receipt = answer.Receipt
	g.issueLocked(now, ticket)
	return true, 0
}

// noteLocked keeps what an answer says of the buckets, and of what other replicas have learned.
func (g *Gate) noteLocked(now time.Time, answer *Answer) {
	g.used = answer.Used
	g.usedAt = now
	if answer.Learned != nil && answer.Learned.Version > g.rules.Version {
		g.stated.adopt(now, g.rules, answer.Learned)
		g.setRulesLocked(g.rules.withLearned(answer.Learned))
	}
}

// issueLocked completes a ticket that has its costs and its receipt, and counts it as in flight.
func (g *Gate) issueLocked(now time.Time, ticket *Ticket) {
	ticket.rules = g.rules
	waited := g.queue.len() > 0
	g.rules = g.guess.admit(now, g.rules, ticket, waited)
	g.inFlight++
	g.refundable.add(ticket.cost)
	g.refundable.sub(ticket.likely)
}

// expireRulesLocked drops the stated and guessed limits that nothing has confirmed for a long time.
func (g *Gate) expireRulesLocked(now time.Time) {
	rules := g.stated.forget(now, g.rules)
	if g.queue.len() == 0 {
		// A queue would all be let loose at once.
		rules = g.guess.forget(now, rules)
	}
	if rules != g.rules {
		g.setRulesLocked(rules)
		g.reopenLocked()
	}
}

// setRulesLocked puts rules in force whose configured or stated limits may have changed.
func (g *Gate) setRulesLocked(rules *Rules) {
	g.rules = g.limits.fitBurst(rules, max(rules.statedBurst(), g.othersBurst))
}

// FollowBurst lets g, which hears nothing from the provider, allow the burst that other has heard of.
func (g *Gate) FollowBurst(other *Gate) {
	other.mu.Lock()
	burst := other.rules.statedBurst()
	other.mu.Unlock()

	g.mu.Lock()
	defer g.mu.Unlock()
	if burst != g.othersBurst {
		g.othersBurst = burst
		g.setRulesLocked(g.rules)
		g.reopenLocked()
	}
}
