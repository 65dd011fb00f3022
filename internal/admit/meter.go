package admit

import "time"

// WindowBins is how many pieces a window's log is kept in. Spending leaves with its whole bin.
const WindowBins = 600

// epsilon absorbs rounding in sums of floats.
const epsilon = 1e-6

// meter keeps the books for one Rule. The zero meter is full.
type meter struct {
	used float64 // of the bucket; above the rule's Burst it is a debt
	// spent is described at Receipt.Spent. Its growth between two moments turns a reading of the
	// first into the level at the second.
	spent  float64
	read   uint64 // the number of the newest receipt whose reading was applied
	log    []bin
	logged float64 // the sum of log
}

type bin struct {
	end    time.Time
	amount float64
}

func binEnd(t time.Time, r *Rule) time.Time {
	width := r.Period / WindowBins
	return t.Add(width - time.Duration(t.UnixNano())%width)
}

// advance refills the bucket for the time that ended at now, and drops what has left the window.
// It returns the refill for which there was no room.
func (m *meter) advance(now time.Time, elapsed time.Duration, r *Rule) (lost float64) {
	if r.Limit == 0 {
		m.used, m.log, m.logged = 0, nil, 0
		return 0
	}
	m.used -= elapsed.Seconds() * r.Rate()
	if m.used < 0 {
		lost, m.used = -m.used, 0
	}
	for len(m.log) > 0 && (!r.Window || now.Sub(m.log[0].end) >= r.Span()) {
		m.logged -= m.log[0].amount
		m.log = m.log[1:]
	}
	return lost
}

// wait returns the time until n can be taken. More than the bucket holds waits for a full one.
func (m *meter) wait(now time.Time, n float64, r *Rule) (wait time.Duration) {
	if over := m.used - max(0, r.Burst-r.Spare-n); over > epsilon {
		wait = seconds(over / r.Rate())
	}
	over := m.logged + n - r.Limit
	for i := 0; over > epsilon && i < len(m.log); i++ {
		over -= m.log[i].amount
		wait = max(wait, m.log[i].end.Add(r.Span()).Sub(now))
	}
	return wait
}

func (m *meter) take(now time.Time, n float64, r *Rule) {
	m.spent += n
	if r.Limit == 0 {
		return
	}
	m.used += n
	if !r.Window {
		return
	}
	if end := binEnd(now, r); len(m.log) == 0 || end.After(m.log[len(m.log)-1].end) {
		m.log = append(m.log, bin{end: end})
	}
	m.log[len(m.log)-1].amount += n
	m.logged += n
}

// correct changes what was taken at a past time by delta.
func (m *meter) correct(at time.Time, delta float64, r *Rule) {
	m.spent += delta
	if r.Limit == 0 {
		return
	}
	m.used = max(0, m.used+delta)
	for i := len(m.log) - 1; i >= 0 && m.log[i].end.After(at); i-- {
		if b := &m.log[i]; b.end.Sub(at) <= r.Period/WindowBins {
			delta = max(delta, -b.amount)
			b.amount += delta
			m.logged += delta
			return
		}
	}
}

// level sets what is left in the bucket. The bucket that paces a minute's requests only ever
// falls, or every reply would top it up.
func (m *meter) level(left float64, raise bool, r *Rule) {
	used := r.Burst - min(max(left, 0), r.Burst)
	if used > m.used || raise && (r.Unit != Requests || r.Period > time.Minute) {
		m.used = used
	}
}
