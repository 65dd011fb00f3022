package admit

import "time"

// sizePenalty is how much older a waiter counts as, for each second that the quota takes to earn its tokens.
const sizePenalty = 4

// enqueueLocked puts a in the queue, and refuses others if it has the better claim to their place.
// If a may not wait, it returns a nil waiter and the reason.
func (g *Gate) enqueueLocked(now time.Time, a Ask) (*waiter, Refusal) {
	a.Likely = g.rules.clip(a.Likely)
	wait := g.estimateWaitLocked(now, &a)
	if a.Patience > 0 && wait > a.Patience && g.queue.stand(&a) {
		wait = g.estimateWaitLocked(now, &a)
	}
	if a.Patience <= 0 || wait > a.Patience {
		return nil, Refusal{Cause: TooLate, Wait: wait}
	}
	for g.queueFullLocked(a.Bytes) {
		victim := g.queue.victim(&a)
		if victim == nil {
			return nil, Refusal{Cause: Full, Wait: g.estimateWaitLocked(now, &a)}
		}
		g.refuseLocked(now, victim, Full)
	}

	w := &waiter{Ask: a, deadline: now.Add(a.Patience), done: make(chan struct{})}
	w.freshAt = now.Add(-sizePenalty * g.rules.timeToEarn(a.Likely))
	g.queue.add(w)
	g.shedLocked(now, w)
	if g.queue.head(now) == w {
		g.wakeLocked(now)
	}
	return w, Refusal{}
}

// Decline gives back a ticket that has come too late for a to use, and returns a's refusal.
func (g *Gate) Decline(now time.Time, a *Ask, t *Ticket) Refusal {
	g.mu.Lock()
	wait := g.estimateWaitLocked(now, a)
	g.queue.stand(a)
	g.mu.Unlock()
	g.Return(now, t)
	return Refusal{Cause: TooLate, Wait: wait}
}

// shedLocked refuses the waiters that a newcomer to a standing queue has pushed so far back that their
// turn would come too late even if nobody else arrived.
func (g *Gate) shedLocked(now time.Time, newcomer *waiter) {
	f := newcomer.flow
	for f.standing {
		w := f.last()
		if w == newcomer || !w.Hurried || !now.Add(g.estimateWaitLocked(now, &w.Ask)).After(w.deadline) {
			return
		}
		g.refuseLocked(now, w, TooLate)
	}
}

// queueFullLocked reports whether one more waiter of the given size would exceed the queue's bounds.
func (g *Gate) queueFullLocked(bytes int64) bool {
	waiting := g.queue.len()
	if waiting == 0 {
		// Even a request that is larger than MaxBytes may wait, as long as it waits alone.
		return false
	}
	tooMany := g.limits.MaxWaiting > 0 && waiting >= g.limits.MaxWaiting
	tooLarge := g.limits.MaxBytes > 0 && g.queue.bytes+bytes > g.limits.MaxBytes
	return tooMany || tooLarge
}
