package weirtest

import (
	"math"
	"time"
)

// slack keeps rounding from refusing a caller who keeps exactly to the rate.
const slack = 1e-6

// meter enforces one limit. Its methods speak of the time last given to advance.
type meter struct {
	window Window
	period time.Duration
	limit  int // per period; none unless positive
	size   int // the most that can be in use

	now  time.Time
	used float64
	log  []spend // a sliding window's contents, oldest first; no longer than a limit
}

type spend struct {
	expires time.Time
	n       int
}

// gauge is a meter's reading. Its limit is zero if there is none.
type gauge struct {
	limit, remaining int
	reset            time.Duration // until nothing is in use
}

func (m *meter) set(w Window, period time.Duration, limit, size int) {
	if w != m.window || limit <= 0 {
		*m = meter{}
	}
	m.window, m.period, m.limit, m.size = w, period, limit, size
	if w == TokenBucket {
		m.used = min(m.used, float64(max(size, 0)))
	}
}

func (m *meter) advance(now time.Time) {
	if m.limit <= 0 || !now.After(m.now) {
		return
	}
	switch m.window {
	case TokenBucket:
		m.used = max(0, m.used-float64(now.Sub(m.now))*float64(m.limit)/float64(m.period))
	case FixedWindow:
		if now.Truncate(m.period).After(m.now) {
			m.used = 0
		}
	case SlidingWindow:
		for len(m.log) > 0 && !m.log[0].expires.After(now) {
			m.used -= float64(m.log[0].n)
			m.log = m.log[1:]
		}
	}
	m.now = now
}

// wait returns how long it will be until n more fit, or until the meter is empty if they never do.
func (m *meter) wait(n int) time.Duration {
	over := min(m.used+float64(n-m.size), m.used)
	if m.limit <= 0 || over <= slack {
		return 0
	}
	switch m.window {
	case FixedWindow:
		return m.now.Truncate(m.period).Add(m.period).Sub(m.now)
	case SlidingWindow:
		i := len(m.log) - 1
		if n < m.size { // or else all must go, and the walk can be saved
			for i = 0; over > float64(m.log[i].n); i++ {
				over -= float64(m.log[i].n)
			}
		}
		return m.log[i].expires.Sub(m.now)
	default:
		return time.Duration(math.Ceil(over * float64(m.period) / float64(m.limit)))
	}
}

func (m *meter) take(n int) {
	if m.limit <= 0 || n == 0 {
		return
	}
	m.used += float64(n)
	if m.window == SlidingWindow {
		m.log = append(m.log, spend{m.now.Add(m.period), n})
	}
}

func (m *meter) gauge() gauge {
	if m.limit <= 0 {
		return gauge{}
	}
	return gauge{m.limit, max(0, int(float64(m.size)-m.used+slack)), m.wait(m.size)}
}
