package admit

import (
	"sync"
	"time"
)

// Memory is the Ledger of a single process. The zero Memory is ready for Take, with every bucket full.
//
// It has no timer: each call first brings the meters up to the time that it is given. Neither its
// time nor the version of its rules ever goes backwards.
type Memory struct {
	mu          sync.Mutex // guards the fields below
	at          time.Time  // the time up to which the meters have been refilled
	rules       *Rules     // the newest rules seen; nil before the first call
	meters      [NumMeters]meter
	minute      Minute
	inFlight    int
	admitted    uint64    // the Number of the latest receipt
	closedUntil time.Time // the end of a pause, or of one gap in the ramp after it
	rampEnd     time.Time
}

// Take implements Ledger.
func (l *Memory) Take(now time.Time, rules *Rules, cost Cost) Answer {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, rules = l.advanceLocked(now, rules)

	var answer Answer
	answer.Wait, answer.Firm = l.waitLocked(now, rules, cost)
	slots := rules.Slots()
	slotFree := slots == 0 || l.inFlight < slots
	if answer.Wait == 0 && slotFree {
		answer.Granted = true
		answer.Receipt = l.grantLocked(now, rules, cost)
	}
	answer.Used = l.usedLocked()
	return answer
}

// waitLocked returns an Answer's Wait and Firm for an attempt of the given cost.
func (l *Memory) waitLocked(now time.Time, rules *Rules, cost Cost) (wait, firm time.Duration) {
	if l.closedUntil.After(now) {
		firm = l.closedUntil.Sub(now)
	}
	for i := range l.meters {
		r := &rules.Meters[i]
		if !r.active() {
			continue
		}
		meterWait := l.meters[i].wait(now, cost[r.Unit], r)
		wait = max(wait, meterWait)
		if !r.Unit.isTokens() {
			firm = max(firm, meterWait)
		}
	}
	return max(wait, firm), firm
}

// grantLocked takes a slot, and cost from every meter.
func (l *Memory) grantLocked(now time.Time, rules *Rules, cost Cost) Receipt {
	l.inFlight++
	l.admitted++
	l.minute.Add(now, now, cost)
	if l.rampEnd.After(now) {
		// Truncation lets the gaps shrink to nothing in the ramp's last millisecond.
		rampLeft := l.rampEnd.Sub(now).Truncate(time.Millisecond)
		l.closedUntil = now.Add(rampLeft / rampSteps)
	}
	receipt := Receipt{At: now, Number: l.admitted, InFlight: l.inFlight}
	for i := range l.meters {
		r := &rules.Meters[i]
		l.meters[i].take(now, cost[r.Unit], r)
		receipt.Spent[i] = l.meters[i].spent
	}
	return receipt
}

// Amend implements Ledger.
func (l *Memory) Amend(now time.Time, rules *Rules, a Amendment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, rules = l.advanceLocked(now, rules)

	if a.Release {
		l.inFlight--
	}
	l.minute.Add(now, a.Receipt.At, a.Delta)
	if a.Pause > 0 {
		l.pauseLocked(now, a.Pause)
	}
	for i := range l.meters {
		if r := &rules.Meters[i]; a.Delta[r.Unit] != 0 {
			l.meters[i].correct(a.Receipt.At, a.Delta[r.Unit], r)
		}
	}
	if a.Drain {
		l.meters[GuessedRequests].lowerTo(0, &rules.Meters[GuessedRequests])
		l.meters[GuessedTokens].lowerTo(0, &rules.Meters[GuessedTokens])
	}
	l.applyReadingsLocked(now, rules, &a)
}

// pauseLocked closes the quota for the length of pause and sets up the ramp that follows. It never
// shortens a pause or a ramp that is under way.
func (l *Memory) pauseLocked(now time.Time, pause time.Duration) {
	end := now.Add(pause)
	if !end.After(l.closedUntil) {
		return
	}
	l.closedUntil = end
	if rampEnd := end.Add(min(pause, longestRamp)); rampEnd.After(l.rampEnd) {
		l.rampEnd = rampEnd
	}
}

// applyReadingsLocked brings the stated meters into line with what the provider said was left.
func (l *Memory) applyReadingsLocked(now time.Time, rules *Rules, a *Amendment) {
	for allowance, remaining := range a.Remaining {
		i := Stated + allowance
		m, r := &l.meters[i], &rules.Meters[i]
		if !a.Read[allowance] || !r.active() {
			continue
		}
		switch {
		case a.Refused:
			// The reading is fresh, but a refusal is no reason to send more.
			m.newestReading = max(m.newestReading, a.Receipt.Number)
			m.lowerTo(remaining, r)
		case a.Receipt.Number > m.newestReading:
			// The reading dates from when the attempt was sent, so it is carried forward to now.
			// Replies come back out of order, and one that is older than the last applied is ignored.
			m.newestReading = a.Receipt.Number
			refill := now.Sub(a.Receipt.At).Seconds() * r.Rate()
			spentSince := m.spent - a.Receipt.Spent[i]
			m.syncTo(remaining+refill-spentSince, a.Receipt.InFlight-1, r)
		}
	}
}

// Assume sets the meters as of a time, with used taken from each bucket and logged counted in each
// window. It lets a Memory take over from another ledger.
func (l *Memory) Assume(at time.Time, rules *Rules, used, logged [NumMeters]float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.at = at
	l.rules = rules
	for i := range l.meters {
		m := meter{used: used[i]}
		if logged[i] > 0 {
			m.log = []bin{{end: at, amount: logged[i]}}
			m.logged = logged[i]
		}
		l.meters[i] = m
	}
}

// Used returns how much of each bucket is in use. The ledger must have been given rules, by an
// earlier call of any other method.
func (l *Memory) Used(now time.Time) [NumMeters]float64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advanceLocked(now, l.rules)
	return l.usedLocked()
}

// InUse implements Ledger.
func (l *Memory) InUse(now time.Time, rules *Rules) InUse {
	l.mu.Lock()
	defer l.mu.Unlock()
	inUse := InUse{Minute: l.minute.AddTo(Cost{}, now), Slots: l.inFlight}
	// The meters are advanced in copies, so that looking changes nothing.
	for i, m := range l.meters {
		m.advance(now, max(0, now.Sub(l.at)), &rules.Meters[i])
		inUse.Buckets[i] = m.used
		if i == RPD {
			inUse.Day = m.logged
		}
	}
	return inUse
}

func (l *Memory) usedLocked() (used [NumMeters]float64) {
	for i := range l.meters {
		used[i] = l.meters[i].used
	}
	return used
}

// advanceLocked brings the meters up to now, under the rules that held meanwhile. A caller reads the
// time and the rules before it gets the lock, so either may be stale by then. It must go on with the
// ones returned, which are the latest that the ledger has seen.
func (l *Memory) advanceLocked(now time.Time, rules *Rules) (time.Time, *Rules) {
	if l.rules == nil {
		l.at = now
		l.rules = rules
	}
	elapsed := max(0, now.Sub(l.at))
	l.at = l.at.Add(elapsed)
	for i := range l.meters {
		overflow := l.meters[i].advance(l.at, elapsed, &l.rules.Meters[i])
		if isStated(i) {
			l.meters[i].spent += overflow // see Receipt.Spent
		}
	}
	if rules.Version >= l.rules.Version {
		l.rules = rules
	}
	return l.at, l.rules
}
