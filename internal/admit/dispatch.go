package admit

import "time"

// dispatch admits waiters from the head of the queue until the ledger turns one away.
func (g *Gate) dispatch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	// The timer can fire while an earlier run has released the lock to call the ledger.
	if g.dispatching {
		return
	}
	g.dispatching = true
	defer func() { g.dispatching = false }()

	for g.queue.len() > 0 {
		now := g.clock.Now()
		w := g.queue.head(now)
		g.expireRulesLocked(now)
		g.changed = false
		if size := min(g.batchSize, g.queue.len()); size > 1 {
			firm := g.admitBatchLocked(now, size)
			if firm > 0 && !g.changed {
				g.scheduleLocked(firm)
				return
			}
			continue
		}
		var ticket Ticket
		granted, wait := g.takeLocked(now, &w.Ask, &ticket)
		if granted {
			g.resizeBatchLocked(now, 1)
		}
		switch {
		case granted && w.queued():
			g.grantLocked(w, &ticket)
		case granted:
			// The waiter left while the ledger was being asked, so nobody will use its ticket.
			g.mu.Unlock()
			g.Return(now, &ticket)
			g.mu.Lock()
		case g.changed:
			// The refusal may be out of date already, or the queue may have a new head. Ask again.
		case wait > 0:
			g.scheduleLocked(wait)
			return
		default:
			// Only a slot is missing, and the Settle that frees one will wake the queue.
			return
		}
	}
}

// grantLocked takes w out of the queue and hands it its ticket.
func (g *Gate) grantLocked(w *waiter, ticket *Ticket) {
	g.queue.serve(w)
	w.ticket = *ticket
	w.ticket.Queued = true
	close(w.done)
}

// refuseLocked takes w out of the queue and tells it why.
func (g *Gate) refuseLocked(now time.Time, w *waiter, cause Cause) {
	g.queue.remove(w)
	w.refusal = Refusal{Cause: cause, Wait: g.estimateWaitLocked(now, &w.Ask)}
	close(w.done)
}

// wakeLocked has the head of the queue ask the ledger as soon as that can help.
func (g *Gate) wakeLocked(now time.Time) {
	g.changed = true
	if !g.dispatching {
		g.scheduleLocked(g.closedForLocked(now))
	}
}

// scheduleLocked sets dispatch to run after d, in place of any run already scheduled. If nobody is
// waiting, it stops the timer instead.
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

// closeLocked notes that nothing will be admitted for d, and refuses the waiters that cannot wait
// that long.
func (g *Gate) closeLocked(now time.Time, d time.Duration) {
	if until := now.Add(d); until.After(g.closedUntil) {
		g.closedUntil = until
	}
	for {
		w := g.queue.byDeadline.top()
		if w == nil || !w.deadline.Before(g.closedUntil) {
			return
		}
		g.refuseLocked(now, w, TooLate)
		g.changed = true
	}
}

// reopenLocked forgets that the quota is closed, after a change that may have opened it sooner. That
// is always safe: if it is still closed, the ledger's next answer will say so.
func (g *Gate) reopenLocked() {
	g.closedUntil = time.Time{}
}

// closedForLocked returns the time for which the quota is known to admit nothing.
func (g *Gate) closedForLocked(now time.Time) time.Duration {
	if !g.closedUntil.After(now) {
		return 0
	}
	return g.closedUntil.Sub(now)
}
