package usage

import (
	"maps"
	"slices"
	"sync"
)

// Store keeps a table for each day, until that day's [Day.Expiry]. It is safe for concurrent use.
type Store interface {
	// AddUsage adds all of a batch or none of it. It does nothing if the day has already had this batch,
	// or a later one, from the same writer. After an error the batch may or may not have been added.
	AddUsage(b Batch) error
	// LoadUsage returns a day as it was at one moment. A day with no usage is no error.
	LoadUsage(day Day) (Stored, error)
}

// Batch is some of one process's usage on one day.
type Batch struct {
	Writer string // the process's random name
	Serial int64  // higher for each later batch of that writer, and never zero
	Day    Day
	Rows   []Row
}

// Stored is what a store has of one day.
type Stored struct {
	Rows []Row
	// Serials has the serial of each writer's last batch.
	Serials map[string]int64
	// Damage names the parts of the day that could not be read, and so are missing from Rows.
	Damage []error
}

// Memory is a Store that lasts as long as its process. The zero Memory is ready.
type Memory struct {
	mu   sync.Mutex // guards days, and all in it
	days map[Day]*memoryDay
}

type memoryDay struct {
	table   Table
	serials map[string]int64
}

// AddUsage implements Store.
func (m *Memory) AddUsage(b Batch) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.days == nil {
		m.days = map[Day]*memoryDay{}
	}
	day := m.days[b.Day]
	if day == nil {
		maps.DeleteFunc(m.days, func(old Day, _ *memoryDay) bool { return old < OldestKept(b.Day) })
		day = &memoryDay{serials: map[string]int64{}}
		m.days[b.Day] = day
	}
	if b.Serial <= day.serials[b.Writer] {
		return nil
	}
	for _, row := range b.Rows {
		day.table.Add(&row)
	}
	day.serials[b.Writer] = b.Serial
	return nil
}

// LoadUsage implements Store.
func (m *Memory) LoadUsage(d Day) (Stored, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	day := m.days[d]
	if day == nil {
		return Stored{}, nil
	}
	return Stored{Rows: slices.Collect(day.table.Rows()), Serials: maps.Clone(day.serials)}, nil
}
