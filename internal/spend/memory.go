package spend

import (
	"maps"
	"sync"
	"time"
)

// Memory is the Book of a single process. The zero Memory is ready.
//
// A total includes what is set aside, so that Take has one figure to compare and a saved total errs
// on the high side. Periods that ended before last month are forgotten.
type Memory struct {
	mu     sync.Mutex // guards the rest
	totals map[Entry]int64
	held   map[Entry]int64 // the part of each total that is set aside, where there is any
}

func entryFor(client string, at time.Time, per Period) Entry {
	return Entry{Client: client, Period: per.Name(at)}
}

// Take implements Book.
func (m *Memory) Take(client string, at time.Time, per Period, amount, limit int64) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.totals[entryFor(client, at, per)]+amount > limit {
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

// addLocked changes the totals of the day and the month that hold a time, and their held parts.
func (m *Memory) addLocked(client string, at time.Time, amount, held int64) {
	if m.totals == nil {
		m.totals = map[Entry]int64{}
	}
	if m.held == nil {
		m.held = map[Entry]int64{}
	}
	day := entryFor(client, at, Day)
	month := entryFor(client, at, Month)
	// Looking for old totals once a day for each client is often enough to bound the map.
	if _, known := m.totals[day]; !known {
		m.forgetOldLocked(at)
	}
	for _, e := range [...]Entry{day, month} {
		m.totals[e] += amount
		m.held[e] += held
		if m.held[e] == 0 {
			delete(m.held, e)
		}
	}
}

// forgetOldLocked drops the totals of periods that ended before last month.
func (m *Memory) forgetOldLocked(now time.Time) {
	nextMonth := Month.End(now)
	lastMonth := Month.Name(nextMonth.AddDate(0, -2, 0))
	// Names sort by time, and a month's name sorts just before those of its days.
	maps.DeleteFunc(m.totals, func(e Entry, _ int64) bool { return e.Period < lastMonth })
}

// Total implements Book.
func (m *Memory) Total(client string, at time.Time, per Period) int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	e := entryFor(client, at, per)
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
