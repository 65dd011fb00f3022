package admit

import (
	"slices"
	"time"
)

// InUse is how much of a quota is taken. It is for people to read, and no admission depends on it.
type InUse struct {
	// Minute is what was admitted in the last minute.
	Minute Cost
	// Day is what the window of the meter RPD holds.
	Day float64
	// Buckets is how much of each meter's bucket is in use.
	Buckets [NumMeters]float64
	// Slots counts the attempts in flight.
	Slots int
	// Shared says that all replicas are counted, and not only this one.
	Shared bool
}

// Of returns how much of a meter's limit has been used in its period.
//
// A bucket alone would not tell. It refills as it is drawn on, so under steady traffic just below the limit
// it is always full. But a stated bucket follows the provider's own count, which includes other users of the key.
func (u *InUse) Of(meter int, r *Rule) float64 {
	switch {
	case meter == RPD:
		return u.Day
	case r.longTerm():
		return u.Buckets[meter]
	case isStated(meter):
		return max(u.Minute[r.Unit], u.Buckets[meter])
	}
	return u.Minute[r.Unit]
}

// InUse returns how much of the quota is taken. It does no I/O.
func (g *Gate) InUse(now time.Time, rules *Rules) InUse { return g.ledger.InUse(now, rules) }

// Limited reports whether the rules limit anything.
func (r *Rules) Limited() bool {
	return r.Slots() > 0 || slices.ContainsFunc(r.Meters[:], func(rule Rule) bool { return rule.active() })
}

// Minute is a log of the last minute's costs, oldest first. Those within a second of each other share an
// entry, so it has at most sixty, and a cost may leave it up to a second early. The zero Minute is empty.
type Minute []Entry

// Entry is the costs of the second that begins at a time.
type Entry struct {
	From time.Time
	Cost Cost
}

// Add logs a cost, or a correction to one, under the time at which its attempt was admitted.
func (m *Minute) Add(now, admitted time.Time, cost Cost) {
	if now.Sub(admitted) >= time.Minute {
		return
	}
	log := *m
	next := len(log)
	for next > 0 && log[next-1].From.After(admitted) {
		next--
	}
	if next > 0 && admitted.Sub(log[next-1].From) < time.Second {
		log[next-1].Cost.add(cost)
		return
	}
	log = slices.Insert(log, next, Entry{From: admitted, Cost: cost})
	*m = slices.DeleteFunc(log, func(e Entry) bool { return now.Sub(e.From) >= time.Minute })
}

// AddTo returns sum with the costs of the minute up to now added.
func (m Minute) AddTo(sum Cost, now time.Time) Cost {
	for _, e := range m {
		if now.Sub(e.From) < time.Minute {
			sum.add(e.Cost)
		}
	}
	for unit := range sum {
		sum[unit] = max(0, sum[unit]) // A refund can outlast its cost by a moment.
	}
	return sum
}
