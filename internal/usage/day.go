package usage

import "time"

// monthsKept is how long a month is kept after it has ended. Months go whole, so that none shows only a
// part of what it cost.
const monthsKept = 13

const secondsInDay = 24 * 60 * 60

// Day is a day in UTC, counted from the first of 1970.
type Day int

// DayOf returns the day that holds t.
func DayOf(t time.Time) Day { return Day(t.Unix() / secondsInDay) }

// parseDay reads a day such as 2026-12-25.
func parseDay(text string) (Day, error) {
	t, err := time.Parse(time.DateOnly, text)
	return DayOf(t), err
}

// Start returns the midnight at which d begins.
func (d Day) Start() time.Time { return time.Unix(int64(d)*secondsInDay, 0).UTC() }

// String returns d in the form 2026-12-25.
func (d Day) String() string { return d.Start().Format(time.DateOnly) }

// MarshalText writes d as String does.
func (d Day) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Expiry returns the moment from which d is no longer kept.
func (d Day) Expiry() time.Time { return d.firstOfMonth(1 + monthsKept).Start() }

// OldestKept returns the first day that has not expired by today.
func OldestKept(today Day) Day { return today.firstOfMonth(-monthsKept) }

// firstOfMonth returns the first day of the month that comes so many months after d's.
func (d Day) firstOfMonth(later time.Month) Day {
	year, month, _ := d.Start().Date()
	return DayOf(time.Date(year, month+later, 1, 0, 0, 0, 0, time.UTC))
}
