package admit

// A ledger that is far away would admit one waiter in each round trip, so dispatch asks it for several
// at once. These asks are for nobody in particular. Each is large enough for any waiter, and the grants
// go to whoever is at the head when they come back. So the queue alone still decides the order.

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

const (
	// farRoundTrip is the time from which a ledger counts as far away.
	farRoundTrip = 2 * time.Millisecond
	// maxBatch bounds the asks that dispatch has in flight.
	maxBatch = 64
	// batchGrowth is how many asks follow each grant of the round before.
	batchGrowth = 2
)

// resizeBatchLocked sizes the next batch by the grants of a round trip that began at asked.
func (g *Gate) resizeBatchLocked(asked time.Time, granted int) {
	if _, inMemory := g.ledger.(*Memory); inMemory {
		return
	}
	g.batchSize = 0
	if g.clock.Now().Sub(asked) >= farRoundTrip {
		g.batchSize = min(batchGrowth*granted, maxBatch)
	}
}

// admitBatchLocked admits up to size waiters in one round trip, and returns the time for which the quota
// is then closed. It releases g.mu meanwhile.
func (g *Gate) admitBatchLocked(now time.Time, size int) (firm time.Duration) {
	rules := g.rules
	reserved := rules.clip(g.queue.largestCost())

	g.mu.Unlock()
	answers := takeAtOnce(g.ledger, now, rules, reserved, size)
	g.mu.Lock()

	var receipts []Receipt
	for i := range answers {
		answer := &answers[i]
		g.noteLocked(now, answer)
		if answer.Granted {
			receipts = append(receipts, answer.Receipt)
		}
		firm = max(firm, answer.Firm)
	}
	g.resizeBatchLocked(now, len(receipts))
	refunds := g.handOutLocked(now, receipts, reserved)
	g.closeLocked(now, firm)
	for _, refund := range refunds {
		g.amendLocked(g.clock.Now(), g.rules, refund)
	}
	return firm
}

// takeAtOnce asks a ledger for the same cost n times. The answers are in the order of their receipts.
func takeAtOnce(ledger Ledger, now time.Time, rules *Rules, cost Cost, n int) []Answer {
	answers := make([]Answer, n)
	var asks sync.WaitGroup
	for i := range answers {
		asks.Go(func() { answers[i] = ledger.Take(now, rules, cost) })
	}
	asks.Wait()
	slices.SortFunc(answers, func(a, b Answer) int { return cmp.Compare(a.Receipt.Number, b.Receipt.Number) })
	return answers
}

// handOutLocked gives each receipt to the head of the queue. It returns the amendments that give back
// what was reserved and is not needed.
func (g *Gate) handOutLocked(asked time.Time, receipts []Receipt, reserved Cost) (refunds []Amendment) {
	var corrected Cost // the sum of the refunds' deltas
	for _, receipt := range receipts {
		var ticket Ticket
		w := g.queue.head(g.clock.Now())
		// The waiters may have left, or a larger one may have come to the head, since the batch was sent.
		usable := w != nil && reserved.covers(g.rules.clip(w.Cost))
		if usable {
			ticket.cost = g.rules.clip(w.Cost)
			ticket.likely = g.rules.clip(w.Likely)
		}
		delta := ticket.cost
		delta.sub(reserved)
		if !usable || delta != (Cost{}) {
			refunds = append(refunds, Amendment{Receipt: receipt, Release: !usable, Delta: delta})
		}
		if !usable {
			continue
		}

		// The provider never sees the excess, so its refund must not pass for room gained since admission.
		corrected.add(delta)
		for i := range receipt.Spent {
			receipt.Spent[i] += corrected[g.rules.Meters[i].Unit]
		}
		ticket.receipt = receipt
		g.issueLocked(asked, &ticket)
		g.grantLocked(w, &ticket)
	}
	return refunds
}

// largestCost returns the least cost that covers that of each waiter.
func (q *queue) largestCost() (largest Cost) {
	for _, w := range q.byDeadline.items {
		for unit, amount := range w.Cost {
			largest[unit] = max(largest[unit], amount)
		}
	}
	return largest
}

// covers reports whether c is at least other in every unit.
func (c *Cost) covers(other Cost) bool {
	for unit, amount := range other {
		if amount > c[unit] {
			return false
		}
	}
	return true
}
