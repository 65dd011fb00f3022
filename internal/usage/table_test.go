package usage

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/label"
)

func TestMadeUpNamesCrowdNothingOut(t *testing.T) {
	var table Table
	calls := int64(0)
	add := func(k Key, answered int64) {
		table.Add(&Row{Key: k, Counts: Counts{Calls: 1, Answered: answered}})
		calls++
	}
	flood := func(stem string, answered int64) {
		for i := range 2 * MaxListedRows {
			add(Key{Client: "noisy", Model: fmt.Sprint(stem, i), Provider: "p", Unlisted: true}, answered)
		}
	}

	flood("wrong", 0)
	proven := Key{Client: "quiet", Model: "gpt-4.1", Provider: "p", Unlisted: true}
	add(proven, 1)
	flood("accepted", 1)
	add(proven, 0)
	if got := table.rows[proven]; got == nil || got.Calls != 2 {
		t.Errorf("a model that has answered has %+v", got)
	}
	standIn := table.rows[Key{Client: "noisy", Model: label.Other, Provider: "p"}]
	if want := calls - 2 - (maxUnlistedRows - 1); standIn.Calls != want {
		t.Errorf("the client's other models have %d calls, want %d", standIn.Calls, want)
	}

	// The stand-in has taken one listed row, so all but the last of these have room.
	for i := range MaxListedRows {
		add(Key{Client: fmt.Sprint(i), Model: "listed"}, 1)
	}
	if got := table.rows[Overflow()].Calls; got != 1 {
		t.Errorf("%d listed rows had no room, want 1", got)
	}
	var total Counts
	for row := range table.Rows() {
		total.add(&row.Counts)
	}
	if want := MaxListedRows + maxUnlistedRows + 1; len(table.rows) != want || total.Calls != calls {
		t.Errorf("%d rows have %d calls, want %d and %d", len(table.rows), total.Calls, want, calls)
	}
}

func TestNamesAreBounded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "東", "\xff", strings.Repeat("é", 60)}), 0, 12).Draw(t, "pieces")
		name := strings.Join(pieces, "")
		got := Name(name)
		wasFine := len(name) <= maxNameBytes && !slices.Contains(pieces, "\xff")
		if len(got) > maxNameBytes || !utf8.ValidString(got) || (got == name) != wasFine {
			t.Errorf("%q is recorded as %q", name, got)
		}
	})
}

func TestAFigureNeverWrapsAround(t *testing.T) {
	c := Counts{Cost: math.MaxInt64 - 1, Calls: 1}
	c.add(&Counts{Cost: 5, Calls: -7})
	if c.Cost != math.MaxInt64 || c.Calls != 1 {
		t.Errorf("%+v", c)
	}
}
