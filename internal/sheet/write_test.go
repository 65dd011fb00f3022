package sheet

import (
	"encoding/csv"
	"errors"
	"io"
	"strconv"
	"strings"
	"testing"
)

func written(t *testing.T, row ...string) string {
	t.Helper()
	var out strings.Builder
	w := NewWriter(&out)
	if err := errors.Join(w.Write(row), w.Flush()); err != nil {
		t.Fatal(err)
	}
	text, marked := strings.CutPrefix(out.String(), "\xef\xbb\xbf")
	if !marked {
		t.Errorf("%q has no byte order mark", text)
	}
	return text
}

func TestCells(t *testing.T) {
	for text, want := range map[string]string{
		"gpt-4.1":      `gpt-4.1`,
		"":             `""`,
		"-12.50":       `-12.50`,
		"équipe 東京":    `"équipe 東京"`,
		`a, "b"`:       `"a, ""b"""`,
		"list\n- item": "\"list\n- item\"",
		"a\tb":         "\"a\tb\"",
		"a; - b":       `"a; - b"`,
		"a\xffb":       "\"a\uFFFDb\"",
		"=1+1":         `"'=1+1"`,
		"+A1":          `"'+A1"`,
		"-A1":          `"'-A1"`,
		"-1-1":         `"'-1-1"`,
		"@SUM(A1)":     `"'@SUM(A1)"`,
		"＝A1":          `"'＝A1"`,
		" \t\r\x00=A1": "\"' \t\r\x00=A1\"",
		`a;=A1;"=A2`:   `"a;'=A1;'""=A2"`,
	} {
		if got := written(t, text); got != want+"\r\n" {
			t.Errorf("%q is written as %q, want %q", text, got, want)
		}
	}
}

func TestAnErrorIsKept(t *testing.T) {
	r, broken := io.Pipe()
	r.Close()
	w := NewWriter(broken)
	writeErr := w.Write([]string{strings.Repeat("a", 1<<16)})
	if flushErr := w.Flush(); writeErr == nil || flushErr == nil {
		t.Errorf("Write gave %v, and Flush %v", writeErr, flushErr)
	}
}

// Whatever the text, a reader finds the same cells but for apostrophes, and none of them is a formula.
func FuzzCells(f *testing.F) {
	f.Add("=1", `",=2`)
	f.Add("\n@a", "-1")
	f.Fuzz(func(t *testing.T, first, second string) {
		rows, err := csv.NewReader(strings.NewReader(written(t, first, second))).ReadAll()
		if err != nil || len(rows) != 1 || len(rows[0]) != 2 {
			t.Fatalf("%q, %v", rows, err)
		}
		bare := strings.NewReplacer("'", "", "\r", "").Replace // The reader drops the CR of a CRLF.
		for i, text := range []string{first, second} {
			cell := rows[0][i]
			if bare(cell) != bare(strings.ToValidUTF8(text, "\uFFFD")) {
				t.Errorf("%q is read as %q", text, cell)
			}
			_, notNumber := strconv.ParseFloat(cell, 64)
			if errors.Is(notNumber, strconv.ErrSyntax) && strings.IndexAny(strings.TrimSpace(cell), "=+-@") == 0 {
				t.Errorf("%q is a formula", cell)
			}
		}
	})
}
