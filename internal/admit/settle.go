package admit

import "time"

// holdSmoothing is the weight of the newest attempt in the moving average Gate.holdSeconds.
const holdSmoothing = 1.0 / 16

// Outcome is how an attempt ended, as far as its quota is concerned. The zero Outcome is that of an
// attempt that was never sent.
type Outcome struct {
	// Charged is what the provider counted against the quota. It is ignored if Refused is set.
	Charged Cost
	// Refused means that the provider answered 429, so the attempt cost one call and nothing else.
	Refused bool
	// Tokens means that the 429 named a limit on tokens.
	Tokens bool
	// Pause is how long the provider asked us to send nothing.
	Pause time.Duration
	// Allowances is nil if the reply stated none, or if they have been passed to Hear already.
	Allowances *Allowances
}

// Hear learns from the headers of a reply that is still arriving. The ticket must still be settled.
func (g *Gate) Hear(now time.Time, t *Ticket, allowances *Allowances) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.amendLocked(now, Amendment{Receipt: t.receipt}, allowances)
}

// Settle frees the attempt's slot, corrects its reservation and learns from its outcome.
func (g *Gate) Settle(now time.Time, t *Ticket, o Outcome) {
	delta := o.Charged
	if o.Refused {
		delta = Cost{Calls: 1}
	}
	delta.sub(t.cost)
	// The request that was reserved is refunded unless the provider accepted the attempt.
	accepted := delta[Requests] == 0
	amendment := Amendment{
		Receipt: t.receipt,
		Release: true,
		Delta:   delta,
		Pause:   o.Pause,
		Refused: o.Refused,
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	g.releaseLocked(t)
	if accepted {
		held := now.Sub(t.receipt.At).Seconds()
		g.holdSeconds += (held - g.holdSeconds) * holdSmoothing
	}
	switch {
	case o.Refused && !explains(o.Allowances, t):
		// No newly stated limit accounts for this refusal, so it is evidence of an unstated one.
		backlogged := g.queue.len() > 0
		g.rules = g.guess.refused(now, g.rules, t, o.Tokens, backlogged, &amendment)
		g.reopenLocked()
	case accepted:
		g.guess.served(g.rules, t)
	}
	g.amendLocked(now, amendment, o.Allowances)
}

// Return gives back a ticket whose attempt was never sent.
func (g *Gate) Return(now time.Time, t *Ticket) { g.Settle(now, t, Outcome{}) }

// releaseLocked takes t out of the gate's totals for the attempts in flight.
func (g *Gate) releaseLocked(t *Ticket) {
	g.refundable.sub(t.cost)
	g.refundable.add(t.likely)
	g.inFlight--
	if g.inFlight == 0 {
		// Starting again from an exact zero keeps rounding errors from building up.
		g.refundable = Cost{}
	}
}

// amendLocked sends a to the ledger, along with what allowances say if they are not nil, and then
// wakes the queue. It releases g.mu meanwhile.
func (g *Gate) amendLocked(now time.Time, a Amendment, allowances *Allowances) {
	before := g.rules
	if allowances != nil {
		g.rules = g.stated.hear(now, g.rules, allowances, g.limits, &a)
	}
	rules := g.rules

	g.mu.Unlock()
	g.ledger.Amend(now, rules, a)
	g.mu.Lock()

	callRefunded := a.Delta[Calls] < 0
	if rules != before || callRefunded {
		g.reopenLocked()
	}
	for i := range g.used {
		if r := &rules.Meters[i]; r.active() {
			g.used[i] += a.Delta[r.Unit]
		}
	}
	if a.Pause > 0 {
		g.closeLocked(now, a.Pause)
	}
	g.wakeLocked(now)
}
