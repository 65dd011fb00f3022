package admit

import "time"

// Outcome is what an attempt came to, as far as its quota is concerned.
type Outcome struct {
	Charged    Cost
	Refused    bool          // with a 429, so that it cost only the call
	Tokens     bool          // that 429 named a limit on tokens
	Pause      time.Duration // that the provider asked for
	Allowances *Allowances   // nil if the reply stated none, or they were heard before
}

// Hear learns from the headers of a reply that is still arriving.
func (g *Gate) Hear(now time.Time, t *Ticket, allowances *Allowances) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.amendLocked(now, Amendment{Receipt: t.receipt}, allowances)
}

// Settle frees the attempt's slot and corrects its reservation.
func (g *Gate) Settle(now time.Time, t *Ticket, o Outcome) {
	a := Amendment{Receipt: t.receipt, Release: true, Delta: o.Charged, Pause: o.Pause, Refused: o.Refused}
	if o.Refused {
		a.Delta = Cost{Calls: 1}
	}
	a.Delta.add(t.cost, -1)

	g.mu.Lock()
	defer g.mu.Unlock()
	g.refundable.add(t.cost, -1)
	g.refundable.add(t.likely, 1)
	if g.inFlight--; g.inFlight == 0 {
		g.refundable = Cost{}
	}
	if a.Delta[Requests] == 0 {
		g.held += (now.Sub(t.receipt.At).Seconds() - g.held) / 16
	}
	if o.Refused && !explains(o.Allowances, t) {
		g.rules, g.firm = g.guess.refused(now, g.rules, t, o.Tokens, g.queue.len() > 0, &a), time.Time{}
	} else if a.Delta[Requests] == 0 {
		g.guess.served(g.rules, t)
	}
	g.amendLocked(now, a, o.Allowances)
}

// Return gives back a ticket whose attempt was never sent.
func (g *Gate) Return(now time.Time, t *Ticket) { g.Settle(now, t, Outcome{}) }

// amendLocked tells the ledger, with the lock released meanwhile.
func (g *Gate) amendLocked(now time.Time, a Amendment, allowances *Allowances) {
	before := g.rules
	if allowances != nil {
		g.rules = g.stated.hear(now, g.rules, allowances, g.limits, &a)
	}
	rules := g.rules
	g.mu.Unlock()
	g.ledger.Amend(now, rules, a)
	g.mu.Lock()

	if rules != before || a.Delta[Calls] < 0 {
		g.firm = time.Time{} // it may be sooner now; the ledger will say
	}
	for i := range g.used {
		if r := &rules.Meters[i]; r.Limit > 0 {
			g.used[i] += a.Delta[r.Unit]
		}
	}
	if a.Pause > 0 {
		g.closeLocked(now, a.Pause)
	}
	g.wakeLocked(now)
}

func (g *Gate) forgetLocked(now time.Time) {
	if rules := g.guess.forget(now, g.stated.forget(now, g.rules)); rules != g.rules {
		g.rules, g.firm = rules, time.Time{}
	}
}
