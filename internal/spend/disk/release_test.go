package disk

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/weir/weir/internal/spend"
)

// testdata/7a6dd3b/spend.db was left by a gateway of that release, which was killed with a call in
// flight. record.sh, beside it, made it. Never edit or regenerate the file with later code.
func TestTheReleasesFileIsUnderstood(t *testing.T) {
	const (
		cent  = 1_000_000_000
		night = "équipe de nuit"
	)
	recorded := time.Date(2026, 12, 26, 23, 47, 0, 0, time.UTC)
	want := map[spend.Entry]int64{
		{Client: "search", Period: "2026-12-26"}: 48 * cent,
		{Client: "search", Period: "2026-12"}:    48 * cent,
		// This client had spent 16 cents. The 20 set aside for its call in flight count as spent too.
		{Client: night, Period: "2026-12-26"}: 36 * cent,
		{Client: night, Period: "2026-12"}:    36 * cent,
	}
	dir := t.TempDir()
	file, err := os.ReadFile("testdata/7a6dd3b/spend.db")
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "spend.db"), file, 0o600); err != nil {
		t.Fatal(err)
	}
	openWithTotals := func() *Store {
		t.Helper()
		s := new(Store)
		if err := s.Open(dir, func(err error) { t.Error("saving:", err) }); err != nil {
			t.Fatal(err)
		}
		if got := s.Totals(); !maps.Equal(got, want) {
			t.Errorf("the totals are %v, want %v", got, want)
		}
		return s
	}

	s := openWithTotals()
	for _, per := range []spend.Period{spend.Day, spend.Month} {
		if got := s.Total(night, recorded, per); got != 36*cent {
			t.Errorf("the %s's total is %d, want 36 cents", per, got)
		}
	}
	if s.Take("search", recorded, spend.Day, 52*cent+1, 100*cent) {
		t.Error("more than the rest of the budget was taken")
	}
	if !s.Take("search", recorded, spend.Day, 52*cent, 100*cent) {
		t.Error("the rest of the budget was refused")
	}
	s.Settle("search", recorded, 52*cent, 2*cent)
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}

	// What is added goes under the release's keys, and the other totals stay.
	want[spend.Entry{Client: "search", Period: "2026-12-26"}] = 50 * cent
	want[spend.Entry{Client: "search", Period: "2026-12"}] = 50 * cent
	if err := openWithTotals().Close(); err != nil {
		t.Fatal(err)
	}
}
