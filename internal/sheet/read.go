package sheet

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// noSeparator is the separator of a file with one column, whose cells may hold any of the usual ones.
// encoding/csv needs some character, and Unicode keeps this one out of text.
const noSeparator = '\uFFFF'

// dialect is how a file sets its cells apart.
type dialect struct {
	separator rune
	padded    bool // A space follows each separator, and is no part of the next cell.
}

// Row is a row that is not empty.
type Row struct {
	Line int // on which it begins
	// Cells has one for each of the header's, named or not. If the row has too many, the last holds the rest.
	Cells []string
	// Problem is empty, or says why the cells may not be in their columns.
	Problem string
}

// Rows reads the file from its start, and yields the rows below the header. It ends at the first error.
func (l *Layout) Rows(file io.Reader) iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		for rec, err := range l.records(file, l.Line) {
			if err != nil {
				yield(Row{}, err)
				return
			}
			isHeader := rec.line == l.Line
			isFence := l.fenced && len(rec.cells) == 1 && rec.cells[0] == fence
			if !isHeader && !isFence && !yield(l.fit(rec), nil) {
				return
			}
		}
	}
}

// fit puts a record's cells under the header. Programs leave out empty cells at the end of a row, and add
// them, so neither is a problem.
func (l *Layout) fit(rec record) Row {
	row := Row{Line: rec.line, Cells: rec.cells}
	if used := Width(rec.cells); len(rec.cells) > l.cells && used > len(l.Columns) {
		row.Problem = fmt.Sprintf("the row has %d cells, and the header has %d; a cell that holds %q must be in quotes",
			used, len(l.Columns), l.separator)
		last := len(l.Columns) - 1
		rest := strings.Join(rec.cells[last:used], string(l.separator))
		row.Cells = append(row.Cells[:last], rest)
	}
	if missing := l.cells - len(row.Cells); missing > 0 {
		row.Cells = append(row.Cells, make([]string, missing)...)
	}
	row.Cells = row.Cells[:l.cells]
	return row
}

// Width counts cells up to the last that is not blank.
func Width(cells []string) int {
	for i, cell := range slices.Backward(cells) {
		if !isBlank(cell) {
			return i + 1
		}
	}
	return 0
}

func isBlank(cell string) bool { return strings.TrimSpace(cell) == "" }

// record is a row as the file has it.
type record struct {
	line  int
	cells []string
}

// records yields those that are not empty, from the line of that number on. It ends at the first error.
func (d dialect) records(file io.Reader, from int) iter.Seq2[record, error] {
	return func(yield func(record, error) bool) {
		lines := newLineReader(file)
		parser := csv.NewReader(lines)
		parser.Comma = d.separator
		parser.TrimLeadingSpace = d.padded
		parser.FieldsPerRecord = -1
		parser.LazyQuotes = true // A quote in the middle of a cell, as in 5" nail, is text.
		for {
			var cells []string
			err := lines.beginRow()
			if err == nil && lines.start >= from {
				cells, err = d.readCells(lines, parser)
			}
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(record{}, err)
				return
			case Width(cells) > 0 && !yield(record{lines.start, cells}, nil):
				return
			}
		}
	}
}

// quotedWords matches a cell such as `"Great" service`, which no program that quotes cells would write.
var quotedWords = regexp.MustCompile(`(^|\t)"[^"\t\n]+"[^"\t\n]`)

// readCells reads the row that lines has begun.
func (d dialect) readCells(lines *lineReader, parser *csv.Reader) ([]string, error) {
	if string(lines.row) == "\n" {
		return nil, nil // The parser would go on to the next line.
	}
	// TSV and plain lists are often written with no quoting at all.
	mayBeUnquoted := d.separator == '\t' || d.separator == noSeparator
	if mayBeUnquoted && quotedWords.Match(lines.row) {
		line := strings.TrimSuffix(string(lines.row), "\n")
		return strings.Split(line, string(d.separator)), nil
	}
	cells, err := parser.Read()
	if err != nil {
		return nil, err
	}
	if i := d.misquoted(string(lines.row), cells); i >= 0 {
		const cause = `cell %d opens a quote that is not closed at the cell's end; inside quotes, write a quote as ""`
		return nil, &Error{lines.start, fmt.Sprintf(cause, i+1)}
	}
	return cells, nil
}

// misquoted returns the index of the first cell that begins with a quote and is not properly quoted, or -1.
// The parser takes such a cell without complaint, and with it the rows that follow.
func (d dialect) misquoted(text string, cells []string) int {
	for i, cell := range cells {
		if d.padded {
			text = strings.TrimLeftFunc(text, unicode.IsSpace)
		}
		if strings.HasPrefix(text, `"`) {
			cell = quote(cell)
		}
		rest, found := strings.CutPrefix(text, cell)
		if !found {
			return i
		}
		text = strings.TrimPrefix(rest, string(d.separator))
	}
	return -1
}

func quote(text string) string { return `"` + strings.ReplaceAll(text, `"`, `""`) + `"` }
