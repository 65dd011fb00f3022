// Package spend keeps what each client has spent, by day and by month.
//
// A budget holds under concurrency because an attempt takes the most that it is likely to cost
// before it is sent, and gives back the difference afterwards. So a process that dies leaves its
// attempts in flight charged, as the provider may well have.
package spend

import (
	"maps"
	"sync"
	"time"
)

// Period is the stretch of time that a budget covers. Periods begin at midnight UTC.
type Period string

// The periods.
const (
	Day   Period = "day"
	Month Period = "month"
)

// Name returns the name of the period that holds t, such as 2026-12-25 or 2026-12.
func (p Period) Name(t time.Time) string {
	if p == Month {
		return t.UTC().Format("2006-01")
	}
	return t.UTC().Format(time.DateOnly)
}

// End returns when the period that holds t ends.
func (p Period) End(t time.Time) time.Time {
	year, month, day := t.UTC().Date()
	if p == Month {
		return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
	}
	return time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
}

// Book keeps the totals. Every amount goes into both its day and its month, so that a budget can
// change its period. Amounts are those of weir.USD. A Book is safe for concurrent use.
type Book interface {
	// Take sets amount aside at a time, unless that would bring the period's total, with all that is
	// set aside, above limit.
	Take(client string, at time.Time, per Period, amount, limit int64) bool
	// Settle replaces what was set aside at a time by what it cost. It does not block.
	Settle(client string, at time.Time, setAside, cost int64)
	// Total returns what has been spent in the period that holds a time, as last known, without what
	// living processes have set aside. It does no I/O.
	Total(client string, at time.Time, per Period) int64
}

// Entry names one total.
type Entry struct{ Client, Period string }

// Memory is the Book of a single process. It forgets periods that ended before last month. The
// zero Memory is ready.
type Memory struct {
	mu     sync.Mutex // guards the rest
	totals map[Entry]int64
	held   map[Entry]int64 // the part of each that is set aside, where there is any
}

// Take implements Book.
func (m *Memory) Take(client string, at time.Time, per Period, amount, limit int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.totals[Entry{client, per.Name(at)}]+amount > limit {
		return false
	}
	m.addLocked(client, at, amount, amount)
	return true
}

// Settle implements Book.
func (m *Memory) Settle(client string, at time.Time, setAside, cost int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.addLocked(client, at, cost-setAside, -setAside)
}

func (m *Memory) addLocked(client string, at time.Time, amount, held int64) {
	day := Entry{client, Day.Name(at)}
	if m.totals == nil {
		m.totals = map[Entry]int64{}
	} else if _, known := m.totals[day]; !known {
		oldest := Month.Name(Month.End(at).AddDate(0, -2, 0))
		maps.DeleteFunc(m.totals, func(e Entry, _ int64) bool { return e.Period < oldest })
	}
	if m.held == nil {
		m.held = map[Entry]int64{}
	}
	for _, e := range [...]Entry{day, {client, Month.Name(at)}} {
		m.totals[e] += amount
		if m.held[e] += held; m.held[e] == 0 {
			delete(m.held, e)
		}
	}
}

// Total implements Book.
func (m *Memory) Total(client string, at time.Time, per Period) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := Entry{client, per.Name(at)}
	return m.totals[e] - m.held[e]
}

// Totals returns a copy of every total, with what is set aside.
func (m *Memory) Totals() map[Entry]int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.totals)
}

// Set replaces one total with what is known from elsewhere.
func (m *Memory) Set(e Entry, total int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.totals == nil {
		m.totals = map[Entry]int64{}
	}
	m.totals[e] = total
}
