package admit

import (
	"sync"
	"time"

	"github.com/weir/weir/internal/dialect"
)

// Ledger keeps the books of one quota. It is safe for concurrent use.
type Ledger interface {
	// Take takes a slot and cost from every meter, or nothing.
	Take(now time.Time, rules *Rules, cost Cost) Answer
	// Amend books what has become known about an attempt.
	Amend(now time.Time, rules *Rules, a Amendment)
}

// Answer is a ledger's decision, and the state that it left.
type Answer struct {
	Granted bool
	Receipt Receipt
	// Wait is the time until asking again makes sense. It is zero if only a slot is missing and the
	// gate will see it freed. Firm is the part that no refund of tokens can shorten.
	Wait, Firm time.Duration
	Used       [NumMeters]float64
	// Learned is not nil if another replica has learned rules of a later Version. Their learned
	// part was enforced in place of the one given.
	Learned *Rules
}

// Receipt marks where in a ledger's history an attempt was admitted. Its figures include that attempt.
type Receipt struct {
	At       time.Time // by the clock of the caller of Take
	Books    int64     // differs between ledgers whose figures cannot be compared
	Number   uint64
	InFlight int
	// Spent is, for each meter, all that it ever took less what it refunded.
	// For a stated meter it also has the refill that a full bucket lost.
	Spent [NumMeters]float64
	// Private is the ledger's own, such as the name of a lease.
	Private [2]int64
}

// Amendment is news about an admitted attempt.
type Amendment struct {
	Receipt Receipt
	Release bool // its slot is free
	Delta   Cost // what it cost beyond what was taken; negative for a refund
	Pause   time.Duration
	Drain   bool // the guessed buckets are empty now

	// Remaining is what the provider said was left, where Read is set. That was when the attempt
	// arrived: long ago for a slow answer, but just now for one that was Refused.
	Remaining [dialect.NumAllowances]float64
	Read      [dialect.NumAllowances]bool
	Refused   bool
}

// After a pause the quota reopens over a ramp as long as the pause, up to LongestRamp. Each attempt
// holds the next back by one RampSteps-th of what is left of it, so the first goes alone and the
// gaps shrink from there.
const (
	LongestRamp = 2 * time.Second
	RampSteps   = 4
)

// Memory is the Ledger of a single process. The zero Memory is ready.
type Memory struct {
	mu      sync.Mutex // guards the rest
	at      time.Time
	rules   *Rules
	meters  [NumMeters]meter
	slots   int
	number  uint64
	closed  time.Time // nothing is admitted before this
	rampEnd time.Time
}

// Take implements Ledger.
func (l *Memory) Take(now time.Time, rules *Rules, cost Cost) (a Answer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, rules = l.advanceLocked(now, rules)

	if l.closed.After(now) {
		a.Firm = l.closed.Sub(now)
	}
	for i := range l.meters {
		if r := &rules.Meters[i]; r.Limit > 0 {
			wait := l.meters[i].wait(now, cost[r.Unit], r)
			a.Wait = max(a.Wait, wait)
			if r.Unit < Tokens {
				a.Firm = max(a.Firm, wait)
			}
		}
	}
	a.Wait = max(a.Wait, a.Firm)
	a.Granted = a.Wait == 0 && (rules.Slots() == 0 || l.slots < rules.Slots())

	if a.Granted {
		l.slots++
		l.number++
		if l.rampEnd.After(now) {
			l.closed = now.Add(l.rampEnd.Sub(now).Truncate(time.Millisecond) / RampSteps)
		}
		for i := range l.meters {
			r := &rules.Meters[i]
			l.meters[i].take(now, cost[r.Unit], r)
		}
		a.Receipt = Receipt{At: now, Number: l.number, InFlight: l.slots}
		for i := range l.meters {
			a.Receipt.Spent[i] = l.meters[i].spent
		}
	}
	for i := range l.meters {
		a.Used[i] = l.meters[i].used
	}
	return a
}

// Amend implements Ledger.
func (l *Memory) Amend(now time.Time, rules *Rules, a Amendment) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, rules = l.advanceLocked(now, rules)

	if a.Release {
		l.slots--
	}
	if end := now.Add(a.Pause); a.Pause > 0 && end.After(l.closed) {
		l.closed = end
		if ramp := end.Add(min(a.Pause, LongestRamp)); ramp.After(l.rampEnd) {
			l.rampEnd = ramp
		}
	}
	for i := range l.meters {
		if r := &rules.Meters[i]; a.Delta[r.Unit] != 0 {
			l.meters[i].correct(a.Receipt.At, a.Delta[r.Unit], r)
		}
	}
	for i := GuessedRequests; a.Drain && i < Stated; i++ {
		l.meters[i].level(0, false, &rules.Meters[i])
	}
	for i, left := range a.Remaining {
		m, r := &l.meters[Stated+i], &rules.Meters[Stated+i]
		switch {
		case !a.Read[i] || r.Limit == 0:
		case a.Refused:
			m.read = max(m.read, a.Receipt.Number)
			m.level(left, false, r)
		case a.Receipt.Number > m.read:
			m.read = a.Receipt.Number
			m.level(left+now.Sub(a.Receipt.At).Seconds()*r.Rate()-(m.spent-a.Receipt.Spent[Stated+i]), true, r)
		}
	}
}

// Assume starts the books at a time with so much of each bucket and each window in use.
func (l *Memory) Assume(at time.Time, rules *Rules, used, logged [NumMeters]float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.at, l.rules = at, rules
	for i := range l.meters {
		l.meters[i] = meter{used: used[i]}
		if n := logged[i]; n > 0 {
			l.meters[i].log, l.meters[i].logged = []bin{{at, n}}, n
		}
	}
}

// Used returns how much of each bucket is in use.
func (l *Memory) Used(now time.Time) (used [NumMeters]float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.advanceLocked(now, l.rules)
	for i := range l.meters {
		used[i] = l.meters[i].used
	}
	return used
}

// advanceLocked brings the meters up to now, under the rules that held meanwhile. Callers get the
// time and the rules before they get the lock, so it returns the latest of each.
func (l *Memory) advanceLocked(now time.Time, rules *Rules) (time.Time, *Rules) {
	if l.rules == nil {
		l.at, l.rules = now, rules
	}
	elapsed := max(0, now.Sub(l.at))
	l.at = l.at.Add(elapsed)
	for i := range l.meters {
		if lost := l.meters[i].advance(l.at, elapsed, &l.rules.Meters[i]); i >= Stated {
			l.meters[i].spent += lost
		}
	}
	if rules.Version >= l.rules.Version {
		l.rules = rules
	}
	return l.at, l.rules
}
