package usage

import (
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/weir/weir/internal/label"
)

// A day's rows are of two kinds, and each kind has its own room. The model of an unlisted row was named by
// a caller, under a prefix such as "*". All other names come from the configuration.
const (
	MaxListedRows   = 10_000
	maxUnlistedRows = 1000
	// maxUnprovenRows is how far a name may fill the unlisted rows if nothing shows that it is a model's.
	// The rest is kept for those that have answered, so that a flood of wrong names leaves room for them.
	maxUnprovenRows = 200

	maxNameBytes = 256
)

// Key names a row. A name is empty where a call had none, as with a model that was asked for by no route.
type Key struct {
	Client   string `json:"client"`
	Model    string `json:"model"`
	Route    string `json:"route"`
	Provider string `json:"provider"`
	Unlisted bool   `json:"unlisted,omitempty"`
}

// Overflow is the row that takes whatever no other has room for.
func Overflow() Key {
	return Key{Client: label.Other, Model: label.Other, Route: label.Other, Provider: label.Other}
}

// WithoutModel returns the listed row that stands in for an unlisted one which has no room. Only the
// model's name is lost.
func (k Key) WithoutModel() Key {
	k.Model = label.Other
	k.Unlisted = false
	return k
}

// Name returns a name as it is recorded: valid UTF-8, and cut short with an ellipsis if it is too long.
func Name(name string) string {
	const ellipsis = "…"
	if len(name) <= maxNameBytes && utf8.ValidString(name) {
		return name
	}
	name = strings.ToValidUTF8(name, "\uFFFD")
	if len(name) <= maxNameBytes {
		return name
	}
	// The cut may fall inside a character, whose first bytes are then dropped.
	return strings.ToValidUTF8(name[:maxNameBytes-len(ellipsis)], "") + ellipsis
}

// Row is the counts under one key.
type Row struct {
	Key
	Counts
}

// Room returns how many rows of its kind a day may have before r, if it is new, is turned away.
func (r *Row) Room() int {
	proven := r.Answered > 0 || r.Output > 0
	switch {
	case !r.Unlisted:
		return MaxListedRows
	case proven:
		return maxUnlistedRows
	}
	return maxUnprovenRows
}

// Table is a bounded set of rows. What has no room is added to a row that says less, so totals stay exact.
// The zero Table is empty, and it is not safe for concurrent use.
//
// weirredis/usage.lua makes the same choice of row, and TestUsageTablesAgree holds it to this one's.
type Table struct {
	rows     map[Key]*Counts
	unlisted int // how many of the rows are unlisted
}

// Add adds r to the row of its key, or to the one that stands in for it. It allocates only for a new row.
func (t *Table) Add(r *Row) {
	counts := t.find(r.Key, r.Room())
	if counts == nil && r.Unlisted {
		counts = t.find(r.WithoutModel(), MaxListedRows)
	}
	if counts == nil {
		counts = t.ensure(Overflow())
	}
	counts.add(&r.Counts)
}

// Restore puts back a row that a table has had. It needs no room, because it was given that once.
func (t *Table) Restore(r *Row) { t.ensure(r.Key).add(&r.Counts) }

// find returns the counts of a key. It returns nil if the key is new and its kind has filled the room.
func (t *Table) find(k Key, room int) *Counts {
	taken := len(t.rows) - t.unlisted
	if k.Unlisted {
		taken = t.unlisted
	}
	if taken >= room {
		return t.rows[k]
	}
	return t.ensure(k)
}

func (t *Table) ensure(k Key) *Counts {
	if counts := t.rows[k]; counts != nil {
		return counts
	}
	if t.rows == nil {
		t.rows = map[Key]*Counts{}
	}
	if k.Unlisted {
		t.unlisted++
		k.Model = strings.Clone(k.Model) // A caller's text may be part of a far larger string.
	}
	counts := new(Counts)
	t.rows[k] = counts
	return counts
}

// Rows yields a copy of each row, in no order.
func (t *Table) Rows() iter.Seq[Row] {
	return func(yield func(Row) bool) {
		for key, counts := range t.rows {
			if !yield(Row{Key: key, Counts: *counts}) {
				return
			}
		}
	}
}
