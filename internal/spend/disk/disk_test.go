package disk

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/weir/weir/internal/spend"
)

var day = time.Date(2026, 12, 25, 23, 0, 0, 0, time.UTC)

// written returns a folder whose file has a format and one total, written as the package comment says.
func written(t *testing.T, format, total string) string {
	dir := t.TempDir()
	db, err := bolt.Open(filepath.Join(dir, "spend.db"), 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_ = db.Update(func(tx *bolt.Tx) error {
		meta, _ := tx.CreateBucket([]byte("meta"))
		totals, _ := tx.CreateBucket([]byte("totals"))
		_ = meta.Put([]byte("format"), []byte(format))
		return totals.Put([]byte("2026-12 a team"), []byte(total))
	})
	return dir
}

func TestFormat1(t *testing.T) {
	dir := written(t, "1", "70")
	for run, want := range [][2]int64{{0, 70}, {5, 75}} {
		var s Store
		if err := s.Open(dir, nil); err != nil {
			t.Fatal(err)
		}
		if got := [2]int64{s.Total("a team", day, spend.Day), s.Total("a team", day, spend.Month)}; got != want {
			t.Errorf("run %d: the day and the month have %v, want %v", run, got, want)
		}
		if s.Take("a team", day, spend.Month, 31, 100) {
			t.Errorf("run %d: the budget was passed: %v", run, s.Totals())
		}
		if !s.Take("a team", day, spend.Month, 5, 100) {
			t.Errorf("run %d: an amount that fits was refused: %v", run, s.Totals())
		}
		if s.Total("a team", day.Add(time.Hour), spend.Day) != 0 {
			t.Errorf("run %d: the next day does not begin at zero: %v", run, s.Totals())
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFilesThatCannotBeUsed(t *testing.T) {
	var first Store
	inUse := t.TempDir()
	if err := first.Open(inUse, nil); err != nil {
		t.Fatal(err)
	}
	defer first.Close()
	garbage := t.TempDir()
	_ = os.WriteFile(filepath.Join(garbage, "spend.db"), []byte(strings.Repeat("x", 1<<16)), 0o600)
	for dir, want := range map[string]string{written(t, "2", "1"): "later version", written(t, "1", "x"): "damaged", inUse: "in use", garbage: "invalid"} {
		if err := new(Store).Open(dir, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFailedSaveIsMadeUpForOrReported(t *testing.T) {
	const cent = 1e9
	dir := t.TempDir()
	var s Store
	if err := s.Open(dir, nil); err != nil {
		t.Fatal(err)
	}
	// The test saves in place of the goroutine, and a closed file stands for a failing disk.
	close(s.stop)
	s.running.Wait()
	s.stop = make(chan struct{})
	s.db.Close()
	s.Settle("k", day, 0, 100*cent)
	if s.save() == nil {
		t.Fatal("a closed file was written")
	}
	db, err := bolt.Open(filepath.Join(dir, fileName), 0o600, nil)
	if err != nil {
		t.Fatal(err)
	}
	s.db = db
	if err := s.save(); err != nil {
		t.Fatal(err)
	}

	s.db.Close()
	s.Settle("k", day, 0, 25*cent)
	if err := s.Close(); err == nil || !strings.HasPrefix(err.Error(), "$0.25 ") {
		t.Errorf("got %v, want the 25 cents named", err)
	}
	var next Store
	if err := next.Open(dir, nil); err != nil {
		t.Fatal(err)
	}
	defer next.Close()
	if got := next.Total("k", day, spend.Day); got != 100*cent {
		t.Errorf("the file has %d, want one dollar", got)
	}
}
