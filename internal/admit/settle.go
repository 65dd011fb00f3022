package admit

import (
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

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
	before := g.rules
	amendment := Amendment{Receipt: t.receipt}
	g.hearLocked(now, allowances, &amendment)
	g.amendLocked(now, before, amendment)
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
	before := g.rules
	g.hearLocked(now, o.Allowances, &amendment)
	if accepted {
		g.guess.accept(g.rules, t)
	} else {
		g.guess.recent.remove(now, t.receipt.At, t.cost)
	}
	if o.Refused && !explains(&o, t) {
		g.rules = g.guess.refuse(now, g.rules, t, &o, &amendment)
	}
	g.amendLocked(now, before, amendment)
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

// hearLocked puts the allowances in force, unless they are nil, and notes their readings in a.
func (g *Gate) hearLocked(now time.Time, allowances *Allowances, a *Amendment) {
	if allowances != nil {
		g.setRulesLocked(g.stated.hear(now, g.rules, allowances, g.limits, a))
	}
}

// amendLocked sends a to the ledger, and then wakes the queue. before are the rules that were in force
// until a's news came. It releases g.mu meanwhile.
func (g *Gate) amendLocked(now time.Time, before *Rules, a Amendment) {
	rules := g.rules

	g.mu.Unlock()
	g.ledger.Amend(now, rules, a)
	g.mu.Lock()

	requestRefunded := a.Delta[Requests] < 0
	mayHaveRisen := a.Read[ratelimit.Requests] && !a.Refused
	if rules != before || requestRefunded || mayHaveRisen {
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
