package usage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// maxGroups bounds the rows of a report, and so the memory that it takes.
	maxGroups = 100_000
	// daysAtOnce is how many days are loaded side by side, so that a distant store takes fewer round trips.
	daysAtOnce = 8
)

// ErrTooManyRows is the error for a query whose answer would be too long.
var ErrTooManyRows = fmt.Errorf("the answer has over %d rows; ask for fewer days, or group by less", maxGroups)

// Report is the answer to a query.
type Report struct {
	Query
	// KeptSince is the first day that history can still have.
	KeptSince Day
	// Groups are in the order of their days, if the query is by day, and then dearest first.
	Groups []Group
	Total  Counts
	// Notices say why the figures may be incomplete.
	Notices []string
}

// Group is one row of a report.
type Group struct {
	// Names has a name for each dimension of the query, in its order.
	Names []string
	Counts
}

// Read answers a query from what a store has.
func Read(ctx context.Context, store Store, q Query) (*Report, error) {
	return read(ctx, store, q, nil)
}

// read also counts those of the batches that the store has not had.
func read(ctx context.Context, store Store, q Query, unsaved []Batch) (*Report, error) {
	today := DayOf(time.Now())
	report := &Report{Query: q, KeptSince: OldestKept(today)}
	// Tomorrow may have begun on a replica whose clock is ahead.
	last := min(q.Until, today+1)
	sums := grouping{by: q.By, sums: map[groupKey]*Counts{}}

	for first := max(q.Since, report.KeptSince); first <= last; first += daysAtOnce {
		days, err := load(store, first, min(last, first+daysAtOnce-1))
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		for i, stored := range days {
			day := first + Day(i)
			sums.add(day, stored.Rows)
			for _, b := range unsaved {
				if b.Day == day && b.Serial > stored.Serials[b.Writer] {
					sums.add(day, b.Rows)
				}
			}
			for _, damage := range stored.Damage {
				report.Notices = append(report.Notices, fmt.Sprintf("Usage of %v is missing: %v", day, damage))
			}
		}
		if len(sums.sums) > maxGroups {
			return nil, ErrTooManyRows
		}
	}

	report.Groups = sums.sorted()
	for _, group := range report.Groups {
		report.Total.add(&group.Counts)
	}
	return report, nil
}

// load returns the days from first to last, which it asks for all at once.
func load(store Store, first, last Day) ([]Stored, error) {
	days := make([]Stored, last-first+1)
	errs := make([]error, len(days))
	var loading sync.WaitGroup
	for i := range days {
		loading.Go(func() { days[i], errs[i] = store.LoadUsage(first + Day(i)) })
	}
	loading.Wait()
	return days, cmp.Or(errs...)
}

// grouping adds up the rows that are alike in some dimensions.
type grouping struct {
	by   []Dimension
	sums map[groupKey]*Counts
}

// groupKey has a name for each dimension that is grouped by, in their order. The rest are empty.
type groupKey [5]string

func (g grouping) add(day Day, rows []Row) {
	dayName := day.String()
	for _, row := range rows {
		var key groupKey
		for i, d := range g.by {
			key[i] = row.nameBy(d, dayName)
		}
		if g.sums[key] == nil {
			g.sums[key] = new(Counts)
		}
		g.sums[key].add(&row.Counts)
	}
}

// nameBy returns the name that k has in a dimension, on the day of a name.
func (k Key) nameBy(d Dimension, day string) string {
	switch d {
	case ByClient:
		return k.Client
	case ByModel:
		return k.Model
	case ByRoute:
		return k.Route
	case ByProvider:
		return k.Provider
	}
	return day
}

func (g grouping) sorted() []Group {
	groups := make([]Group, 0, len(g.sums))
	for key, counts := range g.sums {
		groups = append(groups, Group{Names: key[:len(g.by)], Counts: *counts})
	}
	dayAt := slices.Index(g.by, ByDay)
	slices.SortFunc(groups, func(a, b Group) int {
		if dayAt >= 0 && a.Names[dayAt] != b.Names[dayAt] {
			return cmp.Compare(a.Names[dayAt], b.Names[dayAt])
		}
		return cmp.Or(
			cmp.Compare(b.Cost, a.Cost),
			cmp.Compare(b.UnpricedTokens, a.UnpricedTokens),
			cmp.Compare(b.Calls, a.Calls),
			slices.Compare(a.Names, b.Names),
		)
	})
	return groups
}
