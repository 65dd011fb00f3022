package disk

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weir/weir/internal/usage"
)

const christmas usage.Day = 20812 // of 2026

func oneCall(writer string, serial int64, day usage.Day) usage.Batch {
	row := usage.Row{Key: usage.Key{Client: "team", Model: "m"}, Counts: usage.Counts{Calls: 1, Cost: 1<<53 + 1}}
	return usage.Batch{Writer: writer, Serial: serial, Day: day, Rows: []usage.Row{row}}
}

func add(t *testing.T, s Store, b usage.Batch) {
	t.Helper()
	if err := s.AddUsage(b); err != nil {
		t.Error(err)
	}
}

func load(t *testing.T, s Store, day usage.Day) (calls int64, stored usage.Stored) {
	t.Helper()
	stored, err := s.LoadUsage(day)
	if err != nil {
		t.Error(err)
	}
	for _, row := range stored.Rows {
		calls += row.Calls
	}
	return calls, stored
}

func put(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func names(dir string) (list []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		list = append(list, entry.Name())
	}
	return list
}

// formatOne is a day's file as it was first written. Later code must read it, so never edit it.
const formatOne = `{"format":1,"writers":[{"name":"w","serial":7}],"rows":[{"client":"équipe","model":"m","route":"r","provider":"p",` +
	`"unlisted":true,"calls":6,"answered":3,"failed":2,"abandoned":1,"input_tokens":90,"cache_read_tokens":20,"cache_write_tokens":10,` +
	`"output_tokens":40,"unpriced_tokens":5,"cost":90071.99254740993,"estimated_cost":0.00000000001}]}` + "\n"

func TestFormatOneIsReadAndWritten(t *testing.T) {
	row := usage.Row{
		Key: usage.Key{Client: "équipe", Model: "m", Route: "r", Provider: "p", Unlisted: true},
		Counts: usage.Counts{
			Calls: 6, Answered: 3, Failed: 2, Abandoned: 1, UnpricedTokens: 5, Cost: 1<<53 + 1, EstimatedCost: 1,
			Tokens: usage.Tokens{Input: 90, CacheRead: 20, CacheWrite: 10, Output: 40},
		},
	}
	s := In(t.TempDir())
	add(t, s, usage.Batch{Writer: "w", Serial: 7, Day: christmas, Rows: []usage.Row{row}})
	if text, err := os.ReadFile(filepath.Join(s.Dir, "2026-12-25.json")); string(text) != formatOne {
		t.Errorf("%s %v", text, err)
	}
	if _, stored := load(t, s, christmas); !slices.Equal(stored.Rows, []usage.Row{row}) || stored.Serials["w"] != 7 {
		t.Errorf("%+v", stored)
	}
}

func TestWritersShareAFolderWhileItIsRead(t *testing.T) {
	const writers, batches = 4, 10
	s := In(t.TempDir())
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for serial := range int64(batches) {
				add(t, s, oneCall(fmt.Sprint(w), serial+1, christmas))
				add(t, s, oneCall(fmt.Sprint(w), serial+1, christmas))
				calls, stored := load(t, s, christmas)
				for _, taken := range stored.Serials {
					calls -= taken
				}
				if calls != 0 || len(stored.Damage) > 0 {
					t.Errorf("a reader saw %+v", stored)
				}
			}
		})
	}
	writing.Wait()
	if calls, stored := load(t, s, christmas); calls != writers*batches || stored.Rows[0].Cost != writers*batches*(1<<53+1) {
		t.Errorf("%+v", stored)
	}
}

func TestAFileThatIsNotUnderstoodIsNamedAndLeftAlone(t *testing.T) {
	for text, says := range map[string]string{
		"":                         "damaged",
		"null":                     "damaged",
		formatOne[:100]:            "damaged",
		formatOne + "\x00":         "damaged",
		`{"format":2,"rows":"?"}`:  "a later version",
		`{"format":1,"rowz":[{}]}`: "damaged",
		strings.Replace(formatOne, `"calls":6`, `"calls":-6`, 1): "damaged",
	} {
		s := In(t.TempDir())
		add(t, s, oneCall("w", 1, christmas-1))
		path := s.path(christmas, 0)
		put(t, path, text)
		put(t, filepath.Join(s.Dir, draftName), strings.Repeat("left by a crash ", 100))
		add(t, s, oneCall("w", 8, christmas))
		add(t, s, oneCall("w", 9, christmas))

		calls, stored := load(t, s, christmas)
		damage := fmt.Sprint(stored.Damage)
		if calls != 2 || len(stored.Damage) != 1 || !strings.Contains(damage, path) || !strings.Contains(damage, says) {
			t.Errorf("with %q there are %d calls, and %s", text, calls, damage)
		}
		if kept, _ := os.ReadFile(path); string(kept) != text {
			t.Errorf("%q has become %q", text, kept)
		}
		if calls, _ := load(t, s, christmas-1); calls != 1 {
			t.Errorf("the day before has %d calls", calls)
		}
		put(t, path, formatOne)
		if calls, stored := load(t, s, christmas); calls != 8 || len(stored.Damage) > 0 {
			t.Errorf("once it is mended there are %d calls, and %v", calls, stored.Damage)
		}
	}
}

func TestOnlyExpiredDaysAreRemoved(t *testing.T) {
	s := In(t.TempDir())
	add(t, s, oneCall("w", 1, christmas-1))
	for _, name := range []string{"2025-10-31.json", "2025-10-31.1.json", "2025-11-01.json", "2020-01-01.json.bak", "1-notes.txt"} {
		put(t, filepath.Join(s.Dir, name), formatOne)
	}
	add(t, s, oneCall("w", 2, christmas))
	want := []string{"1-notes.txt", "2020-01-01.json.bak", "2025-11-01.json", "2026-12-24.json", "2026-12-25.json", "lock"}
	if got := names(s.Dir); !slices.Equal(got, want) {
		t.Errorf("the folder has %v", got)
	}
}

func TestTheBoundHoldsAcrossWriters(t *testing.T) {
	s := In(t.TempDir())
	var room int
	for w := range 3 {
		b := usage.Batch{Writer: fmt.Sprint(w), Serial: 1, Day: christmas}
		for i := range 150 {
			b.Rows = append(b.Rows, usage.Row{Key: usage.Key{Model: fmt.Sprint(w, i), Unlisted: true}, Counts: usage.Counts{Calls: 1}})
		}
		room = b.Rows[0].Room()
		add(t, s, b)
	}
	if calls, stored := load(t, s, christmas); calls != 450 || len(stored.Rows) != room+1 {
		t.Errorf("%d rows have %d calls", len(stored.Rows), calls)
	}
}

func TestCheckingAndReadingLeaveNothing(t *testing.T) {
	dir := t.TempDir()
	s := In(filepath.Join(dir, "not", "yet"))
	if err := s.Check(); err != nil {
		t.Error(err)
	}
	if _, stored := load(t, s, christmas); len(stored.Damage) > 0 || len(names(dir)) > 0 {
		t.Errorf("damage %v, files %v", stored.Damage, names(dir))
	}
	put(t, filepath.Join(dir, "not"), "a file")
	if err := s.Check(); err == nil || !strings.Contains(err.Error(), s.Dir+" cannot be written") {
		t.Errorf("below a file: %v", err)
	}
}
