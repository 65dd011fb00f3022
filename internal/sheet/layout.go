package sheet

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// The header is looked for in this many lines.
	maxHeaderLine = 50
	// The lines that are read to find it, and to see how the rows below fit it, end at either bound.
	maxHeadLines = 2 * maxHeaderLine
	maxHeadBytes = 1 << 20
)

// fence begins and ends a block of code in Markdown.
const fence = "```"

// separatorLine is Excel's way for a file to state its separator.
var separatorLine = regexp.MustCompile(`(?i)^"?sep=([^"\n])`)

// Layout is where a file's header is, and what it says.
type Layout struct {
	// Columns are the header's cells, without spaces around them, up to the last that has a name.
	Columns []string
	// Line is the number of the header's line.
	Line int
	// Titled says that there is text above the header, which is no row.
	Titled bool

	dialect
	cells  int  // in the header, with the unnamed ones at its end
	fenced bool // The text was copied out of Markdown, with the fences around it.
}

// FindLayout finds the header that has columns of these names. If there is none, it returns the line that
// is most like a header, so that [Layout.Column] can say what is missing.
func FindLayout(file io.Reader, names []string) (*Layout, error) {
	head, err := readHead(file)
	if err != nil {
		return nil, err
	}
	all := candidates(head, names)
	top := slices.IndexFunc(head, func(line string) bool { return !isEmptyRow(line) && !separatorLine.MatchString(line) })
	hasNames := slices.ContainsFunc(all, func(c *candidate) bool { return c.found == len(names) })
	if !hasNames && top >= 0 && strings.Count(head[top], `"`)%2 == 1 {
		return nil, &Error{top + 1, fmt.Sprintf("a quote is not closed on this line, and no header has %s", list(names))}
	}
	if len(all) == 0 {
		return nil, errors.New("it has no header")
	}
	header, err := chooseHeader(all, names)
	if err != nil {
		return nil, err
	}
	header.Titled = header.Line > all[0].Line
	header.fenced = header.Titled && strings.HasPrefix(head[all[0].Line-1], fence)
	return &header.Layout, nil
}

// readHead returns the first lines.
func readHead(file io.Reader) ([]string, error) {
	var head []string
	lines := newLineReader(file)
	for size := 0; len(head) < maxHeadLines && size < maxHeadBytes; size += len(lines.row) {
		err := lines.beginRow()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		head = append(head, string(lines.row))
	}
	return head, nil
}

// isEmptyRow reports whether a line is an empty row under some separator.
func isEmptyRow(line string) bool { return strings.Trim(line, ",;\t|\" \n") == "" }

// candidate is a line that might be the header, as one separator splits it.
type candidate struct {
	Layout
	found   int  // how many of the wanted names it has
	filled  int  // how many of its cells are not blank
	fitting bool // Most of the rows below have as many cells.
}

// candidates returns them by line, and for each line by the number of cells, the most first.
func candidates(head, names []string) []*candidate {
	separators := []rune{noSeparator, ',', ';', '\t', '|'}
	var all []*candidate
	for i, line := range head[:min(len(head), maxHeaderLine)] {
		if stated := separatorLine.FindStringSubmatch(line); stated != nil && len(all) == 0 {
			separator, _ := utf8.DecodeRuneInString(stated[1])
			separators = []rune{separator}
			continue
		}
		text := strings.Join(head[i:], "")
		for _, separator := range separators {
			if c := newCandidate(text, separator, names); c != nil {
				c.Line = i + 1
				all = append(all, c)
			}
		}
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Or(a.Line-b.Line, b.cells-a.cells) })
	return all
}

// newCandidate takes the first line of text for a header. It returns nil if the line is an empty row, or
// cannot be read with that separator.
func newCandidate(text string, separator rune, names []string) *candidate {
	line, _, _ := strings.Cut(text, "\n")
	if isEmptyRow(line) {
		return nil
	}
	c := new(candidate)
	c.separator = separator
	count := strings.Count(line, string(separator))
	c.padded = separator != '\t' && count > 0 && count == strings.Count(line, string(separator)+" ")

	var sample []record
	for rec, err := range c.records(strings.NewReader(text), 1) {
		if err != nil {
			break // The separator may be wrong, or the text may end within a cell.
		}
		sample = append(sample, rec)
	}
	if len(sample) == 0 || sample[0].line > 1 {
		return nil
	}
	cells, below := sample[0].cells, sample[1:]
	c.cells = len(cells)
	for _, cell := range cells[:Width(cells)] {
		c.Columns = append(c.Columns, strings.TrimSpace(cell))
	}
	c.filled = countFunc(cells, func(cell string) bool { return !isBlank(cell) })
	c.found = countFunc(names, c.Has)
	c.fitting = 2*countFunc(below, func(rec record) bool { return len(rec.cells) == c.cells }) > len(below)
	return c
}

// chooseHeader returns the first candidate that has the most names. A title can hold a column's name too,
// so a later one takes its place if it has more columns and the rows below fit it.
func chooseHeader(all []*candidate, names []string) (*candidate, error) {
	var header *candidate
	for _, c := range all {
		switch {
		case c.found == 0:
		case header == nil || c.found > header.found:
			header = c
		case c.found == header.found && c.fitting && len(c.Columns) > len(header.Columns):
			header = c
		}
	}
	if header == nil {
		return likeliestHeader(all), nil
	}
	// A name that no column has may still be the text of a cell, which does not make that row the header.
	above := rowAbove(all, header)
	switch {
	case above == nil:
		return header, nil
	case header.found < len(names):
		return above, nil
	}
	const cause = "%s is here, but line %d looks like the header, with the columns %s; if that is a title, put an empty row below it"
	return nil, &Error{header.Line, fmt.Sprintf(cause, list(names), above.Line, list(above.Columns))}
}

// rowAbove returns the first line that is as much a row as c is, among those that run up from it to an
// empty one. It returns nil if they can all be titles.
func rowAbove(all []*candidate, c *candidate) *candidate {
	var row *candidate
	top := c.Line
	for _, above := range slices.Backward(all) {
		if above.Line == top-1 {
			top--
		}
		// A title's commas have spaces after them, which makes its dialect another.
		alike := above.dialect == c.dialect && above.filled >= max(c.filled, 2)
		if alike && top <= above.Line && above.Line < c.Line {
			row = above
		}
	}
	return row
}

// likeliestHeader chooses when no name can help: the first line that begins a table of several columns,
// or else the first line.
func likeliestHeader(all []*candidate) *candidate {
	for _, c := range all {
		if c.filled > 1 && c.fitting && !c.padded {
			return c
		}
	}
	return all[0]
}

func countFunc[T any](items []T, counts func(T) bool) int {
	n := 0
	for _, item := range items {
		if counts(item) {
			n++
		}
	}
	return n
}
