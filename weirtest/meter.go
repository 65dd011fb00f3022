package weirtest

import (
	"math"
	"time"
)

// tolerance keeps floating-point rounding from refusing a caller who keeps exactly to the rate.
const tolerance = 1e-6

// meter enforces one limit. It holds an amount in use, and a charge fits if it would not take that
// amount over the capacity. The windows differ only in how the amount falls: steadily at limit per
// period (TokenBucket), to zero when a period of the clock ends (FixedWindow), or by each charge one
// period after it was made (SlidingWindow).
//
// The zero meter has no limit. Every method speaks of the time last given to advance.
type meter struct {
	window   Window
	period   time.Duration
	limit    int // per period; there is none unless it is positive
	capacity int // the most that can be in use; only a bucket's differs from its limit

	now  time.Time
	used float64
	// log holds a sliding window's charges, oldest first. They add up to used, and each is at least 1,
	// so the log is no longer than a limit.
	log []logEntry
}

// logEntry is a charge that still counts in a sliding window.
type logEntry struct {
	expires time.Time
	amount  int
}

// reading is the state of a meter, as headers tell it. It is zero if there is no limit.
type reading struct {
	limit     int
	remaining int
	reset     time.Duration // until nothing is in use
}

func (m *meter) unlimited() bool { return m.limit <= 0 }

// configure changes the limit. What is in use stays so, unless the limit is lifted or the window changes.
func (m *meter) configure(w Window, period time.Duration, limit, capacity int) {
	if w != m.window || limit <= 0 {
		*m = meter{}
	}
	m.window = w
	m.period = period
	m.limit = limit
	m.capacity = capacity
	if w == TokenBucket {
		// A bucket that shrinks can be left empty, but not in debt.
		m.used = min(m.used, float64(max(capacity, 0)))
	}
}

// advance moves the meter on to now, and frees what has expired. It ignores a time that is not later.
func (m *meter) advance(now time.Time) {
	if m.unlimited() || !now.After(m.now) {
		return
	}
	switch m.window {
	case TokenBucket:
		refilled := float64(now.Sub(m.now)) * float64(m.limit) / float64(m.period)
		m.used = max(0, m.used-refilled)
	case FixedWindow:
		if windowStart := now.Truncate(m.period); windowStart.After(m.now) {
			m.used = 0
		}
	case SlidingWindow:
		for len(m.log) > 0 && !m.log[0].expires.After(now) {
			m.used -= float64(m.log[0].amount)
			m.log = m.log[1:]
		}
	}
	m.now = now
}

// wait returns how long it will be until n more fit, or until nothing is in use if they never do.
func (m *meter) wait(n int) time.Duration {
	// The excess is what must be freed first, which cannot be more than is in use.
	excess := min(m.used+float64(n-m.capacity), m.used)
	if m.unlimited() || excess <= tolerance {
		return 0
	}
	switch m.window {
	case FixedWindow:
		windowEnd := m.now.Truncate(m.period).Add(m.period)
		return windowEnd.Sub(m.now)
	case SlidingWindow:
		return m.whenFreed(excess).Sub(m.now)
	default:
		return time.Duration(math.Ceil(excess * float64(m.period) / float64(m.limit)))
	}
}

// whenFreed returns when so much of what is in use will have left a sliding window.
func (m *meter) whenFreed(amount float64) time.Time {
	// Every reading asks when all of it will have, so that answer is given without a walk.
	if amount >= m.used {
		return m.log[len(m.log)-1].expires
	}
	i := 0
	for amount > float64(m.log[i].amount) {
		amount -= float64(m.log[i].amount)
		i++
	}
	return m.log[i].expires
}

// take puts n more in use. The caller has checked that they fit.
func (m *meter) take(n int) {
	if m.unlimited() || n == 0 {
		return
	}
	m.used += float64(n)
	if m.window == SlidingWindow {
		m.log = append(m.log, logEntry{expires: m.now.Add(m.period), amount: n})
	}
}

func (m *meter) read() reading {
	if m.unlimited() {
		return reading{}
	}
	return reading{
		limit:     m.limit,
		remaining: max(0, int(float64(m.capacity)-m.used+tolerance)),
		reset:     m.wait(m.capacity),
	}
}
