//go:build linux

package e2e

import (
	"bufio"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/weir/weir/weirtest"
)

// BenchmarkMillionRows measures the peak resident memory of weir batch, and fails if that is not under 250 MB.
func BenchmarkMillionRows(b *testing.B) {
	const (
		rows         = 1_000_000
		maxMegabytes = 250
	)
	text := strings.Repeat("Some words. ", 25)
	for _, input := range []struct {
		name, header, row string // The row is a format for its number.
		flags             []string
		says              string
	}{
		{
			name:   "in.csv",
			header: "id,text\n",
			row:    "%d," + text + "\n",
			flags:  []string{"--prompt", "Row {id}: {text}", "--model", "m", "--table", "out.csv"},
			says:   fmt.Sprint(rows, " rows have a whole answer"),
		},
		{
			name: "in.jsonl",
			row:  `{"custom_id":"r%d","body":{"model":"m","messages":[{"role":"user","content":"` + text + `"}]}}` + "\n",
			says: fmt.Sprint(rows, " answered"),
		},
	} {
		b.Run(input.name, func(b *testing.B) {
			server := httptest.NewServer(weirtest.New(weirtest.Config{}))
			defer server.Close()
			dir := b.TempDir()
			writeRows(b, filepath.Join(dir, input.name), input.header, input.row, rows)
			args := append([]string{"batch", "--upstream", server.URL + "/v1", input.name, "--output", "out.jsonl"}, input.flags...)

			for b.Loop() {
				_ = os.Remove(filepath.Join(dir, "out.jsonl"))
				cmd := exec.CommandContext(b.Context(), binary, args...)
				cmd.Dir = dir
				said, err := cmd.Output()
				if err != nil || !strings.Contains(string(said), input.says) {
					b.Fatalf("%v: %s", err, said)
				}
				state := cmd.ProcessState
				megabytes := float64(state.SysUsage().(*syscall.Rusage).Maxrss) * 1024 / 1e6
				b.ReportMetric(megabytes, "peak-MB")
				b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), "cpu-s")
				if megabytes >= maxMegabytes {
					b.Errorf("it took %.0f MB", megabytes)
				}
			}
		})
	}
}

// writeRows does not hold the file in memory, since Linux begins a child's peak at its parent's.
func writeRows(b *testing.B, path, header, row string, rows int) {
	f, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	w := bufio.NewWriter(f)
	fmt.Fprint(w, header)
	for i := range rows {
		fmt.Fprintf(w, row, i)
	}
	if err := errors.Join(w.Flush(), f.Close()); err != nil {
		b.Fatal(err)
	}
}
