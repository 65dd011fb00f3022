//go:build unix

package e2e

import (
	"bytes"
	"encoding/csv"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

var sheetRows = flag.Int("rows", 2000, "rows of the spreadsheet that is run through kills and an outage")

func TestASpreadsheetSurvivesBadRowsKillsAndAnOutage(t *testing.T) {
	t.Parallel()
	const (
		inFlight = 50
		outage   = 10 * time.Second
		stretch  = 20 // of bad rows, at the start, the middle and the end
	)
	rows := *sheetRows
	isBad := func(i int) bool { return i < stretch || i >= rows-stretch || i >= rows/2 && i < rows/2+stretch }
	input := []string{"number,text"}
	for i := range rows {
		text := "fine"
		if isBad(i) {
			text = "poison"
		}
		input = append(input, fmt.Sprintf("%d,%s", i, text))
	}
	dir := t.TempDir()
	write(t, dir, "in.csv", "%s", strings.Join(input, "\n"))

	var (
		mu        sync.Mutex // guards the rest
		served    = map[string]int{}
		holdFrom  int // Once so many rows have been served, calls hang, so that a run cannot end before it is killed.
		downUntil time.Time
	)
	provider, url := provide(t, weirtest.Config{})
	provider.SetScript(func(c weirtest.Call) (none weirtest.Fault) {
		mu.Lock()
		defer mu.Unlock()
		prompt := gjson.GetBytes(c.Body, "messages.0.content").Str
		if len(served) >= rows*7/10 && downUntil.IsZero() {
			downUntil = time.Now().Add(outage)
		}
		switch {
		case time.Now().Before(downUntil), strings.Contains(prompt, "poison"):
			return weirtest.Status(500)
		case len(served) >= holdFrom:
			return weirtest.BlackHole()
		case strings.HasPrefix(prompt, "Row "):
			served[prompt]++
		}
		return none
	})
	reach := func(n int) {
		// Each wait is for a thousand rows, so that none is long.
		for goal := min(n, 1000); ; goal = min(n, goal+1000) {
			testenv.Eventually(t, "rows are served", func() bool {
				mu.Lock()
				defer mu.Unlock()
				return len(served) >= goal
			})
			if goal == n {
				return
			}
		}
	}
	hold := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		holdFrom = n
	}

	args := []string{
		"batch", "--upstream", url, "in.csv", "--prompt", "Row {number}: {text}", "--model", "m",
		"--output", "out.jsonl", "--table", "out.csv", "--concurrency", fmt.Sprint(inFlight),
	}
	for _, n := range []int{rows / 5, rows * 3 / 5} {
		hold(n + inFlight)
		p := start(t, dir, args...)
		reach(n)
		p.kill()
	}
	hold(rows)
	last := start(t, dir, args...)
	_ = last.Wait()
	if last.ProcessState.ExitCode() != 2 {
		t.Fatal(last.ProcessState)
	}

	if results := strings.Count(output(dir), "\n"); results != rows {
		t.Errorf("%d results", results)
	}
	text, _ := os.ReadFile(filepath.Join(dir, "out.csv"))
	table, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff")))).ReadAll()
	if err != nil || len(table) != 1+rows {
		t.Fatalf("%d lines in the table: %v", len(table), err)
	}
	for i, cells := range table[1:] {
		answered := cells[2] == weirtest.Text(16) && cells[3] == ""
		failed := cells[2] == "" && cells[3] != ""
		if cells[0] != fmt.Sprint(i) || answered == isBad(i) || failed != isBad(i) {
			t.Fatalf("row %d is %q", i, cells)
		}
	}
	mu.Lock()
	defer mu.Unlock()
	paidTwice := 0
	for _, times := range served {
		paidTwice += times - 1
	}
	t.Logf("%d of %d rows were paid for twice", paidTwice, rows)
	if paidTwice > 2*inFlight {
		t.Error("that is more than were in flight")
	}
}
