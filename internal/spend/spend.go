// Package spend keeps what each client has spent, by day and by month.
//
// A budget holds under concurrency because an attempt takes the most that it is likely to cost
// before it is sent, and gives back the difference afterwards. So a process that dies leaves its
// attempts in flight charged, as the provider may well have.
package spend

import "time"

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

// Start returns when the period that holds t began.
func (p Period) Start(t time.Time) time.Time {
	year, month, day := t.UTC().Date()
	if p == Month {
		day = 1
	}
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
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
type Entry struct {
	Client string
	Period string // as Period.Name gives it
}
