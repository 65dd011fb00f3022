package admit

import "time"

// windowBins is the number of bins into which a sliding window's period is cut, which bounds the
// memory that it takes. Spending leaves the window with its whole bin, so late and never early.
const windowBins = 600

// epsilon absorbs rounding errors in sums of floats.
const epsilon = 1e-6

// meter is the state of one Rule: a token bucket and, if the rule asks for one, a sliding window.
//
// It counts what is used and not what is left. So the zero meter has a full bucket, and a rule can
// change without anything being forgotten. The rule is passed to each method for the same reason.
type meter struct {
	// used is what has been taken from the bucket and not yet refilled. Any part of it above the
	// rule's Burst is a debt, run up by an attempt that cost more than the bucket had.
	used float64
	// spent is the running total described at Receipt.Spent. It is kept even while there is no limit,
	// because a limit may be learned from an attempt that was admitted before it was known.
	spent float64
	// newestReading is the Number of the newest receipt whose reading has been applied.
	newestReading uint64

	log    []bin   // the sliding window, oldest first
	logged float64 // the sum of the amounts in log
}

// bin is what was spent in the slice of a window that finishes at end.
type bin struct {
	end    time.Time
	amount float64
}

func binWidth(r *Rule) time.Duration { return r.Period / windowBins }

// binEnd returns the end of the bin that t falls in. Bins are aligned to the Unix epoch.
func binEnd(t time.Time, r *Rule) time.Time {
	width := binWidth(r)
	return t.Add(width - time.Duration(t.UnixNano())%width)
}

// advance refills the bucket for the elapsed time that ended at now, and drops the bins that have
// left the window. It returns the refill for which the bucket had no room.
func (m *meter) advance(now time.Time, elapsed time.Duration, r *Rule) (overflow float64) {
	if !r.active() {
		m.used = 0
		m.log = nil
		m.logged = 0
		return 0
	}
	m.used -= elapsed.Seconds() * r.Rate()
	if m.used < 0 {
		overflow = -m.used
		m.used = 0
	}
	for len(m.log) > 0 {
		oldest := &m.log[0]
		// A rule that has stopped being a window keeps no bins at all.
		if r.Window && now.Sub(oldest.end) < r.Span() {
			break
		}
		m.logged -= oldest.amount
		m.log = m.log[1:]
	}
	return overflow
}

// wait returns the time until both the bucket and the window have room for n.
func (m *meter) wait(now time.Time, n float64, r *Rule) time.Duration {
	var wait time.Duration

	// An amount that is more than the bucket can hold waits for a full bucket, and leaves a debt.
	mostUsed := max(0, r.Burst-r.Spare-n)
	if excess := m.used - mostUsed; excess > epsilon {
		wait = seconds(excess / r.Rate())
	}

	// The window has room once enough of its oldest bins have left it.
	excess := m.logged + n - r.Limit
	for i := 0; excess > epsilon && i < len(m.log); i++ {
		excess -= m.log[i].amount
		leaves := m.log[i].end.Add(r.Span())
		wait = max(wait, leaves.Sub(now))
	}
	return wait
}

// take spends n, whether or not there is room for it.
func (m *meter) take(now time.Time, n float64, r *Rule) {
	m.spent += n
	if !r.active() {
		return
	}
	m.used += n
	if !r.Window {
		return
	}
	end := binEnd(now, r)
	if len(m.log) == 0 || end.After(m.log[len(m.log)-1].end) {
		m.log = append(m.log, bin{end: end})
	}
	m.log[len(m.log)-1].amount += n
	m.logged += n
}

// correct changes what was taken at a past time by delta. The window is corrected in the bin of that
// time, if it still has that bin.
func (m *meter) correct(at time.Time, delta float64, r *Rule) {
	m.spent += delta
	if !r.active() {
		return
	}
	m.used = max(0, m.used+delta)
	for i := len(m.log) - 1; i >= 0 && m.log[i].end.After(at); i-- {
		b := &m.log[i]
		if b.end.Sub(at) <= binWidth(r) {
			delta = max(delta, -b.amount) // a bin cannot refund more than it holds
			b.amount += delta
			m.logged += delta
			return
		}
	}
}

// lowerTo leaves no more than remaining in the bucket.
func (m *meter) lowerTo(remaining float64, r *Rule) {
	if used := usedWhenLeft(remaining, r); used > m.used {
		m.used = used
	}
}

// syncTo sets the bucket to what the provider says is remaining, whether that is more or less. others is
// the number of attempts that were in flight before the one that brought the reading.
func (m *meter) syncTo(remaining float64, others int, r *Rule) {
	if r.Unit != Requests {
		m.used = usedWhenLeft(remaining, r)
		return
	}
	m.lowerTo(remaining, r)
	// A bucket that a window backs is there to pace, and would pace nothing if every reply filled it.
	if !r.Window {
		// Requests that are sent together can overtake each other, so the reading may lack the others.
		m.used = min(m.used, usedWhenLeft(remaining-float64(others), r))
	}
}

// usedWhenLeft returns how much of r's bucket is in use when it holds remaining, or as near to that
// as it can.
func usedWhenLeft(remaining float64, r *Rule) float64 {
	return r.Burst - min(max(remaining, 0), r.Burst)
}
