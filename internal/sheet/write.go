package sheet

import (
	"bufio"
	"io"
	"regexp"
	"strings"
	"unicode/utf16"
)

// byteOrderMark is what tells Excel that a file is in UTF-8.
const byteOrderMark = "\uFEFF"

// formulaSigns can begin a formula. Spreadsheets in East Asian locales also take their full-width forms.
const formulaSigns = `[-=+@－＝＋＠]`

var (
	number = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)
	// word matches the text that no reader splits, whatever it takes for the separator.
	word = regexp.MustCompile(`^[\w./-]*$`)
	// formula allows for the spaces and invisible characters that an import may strip.
	formula = regexp.MustCompile(`^[\pZ\pC]*` + formulaSigns)
	// formulaAfterSemicolon matters where the decimal mark is a comma. Excel then splits at semicolons,
	// even inside a quoted cell.
	formulaAfterSemicolon = regexp.MustCompile(`;("*` + formulaSigns + `)`)
)

// Writer writes rows as in RFC 4180, after a byte order mark. It is not safe for concurrent use.
//
// A spreadsheet runs a cell that looks like a formula, whoever wrote it, and quotes do not stop that. So
// such a cell gets an apostrophe before it. A plain number stays as it is, even if it is negative.
type Writer struct {
	// Separator is a comma, unless it is changed before the first row.
	Separator rune

	out *bufio.Writer // It keeps its first error, so only the last write of a row needs to be checked.
}

// NewWriter returns a Writer that writes to w. It must be flushed.
func NewWriter(w io.Writer) *Writer {
	out := bufio.NewWriter(w)
	_, _ = out.WriteString(byteOrderMark)
	return &Writer{Separator: ',', out: out}
}

// Write adds a row. After an error, every later Write and Flush returns that error.
func (w *Writer) Write(row []string) error {
	cells := make([]string, len(row))
	for i, text := range row {
		cells[i] = encode(text)
	}
	line := strings.Join(cells, string(w.Separator))
	if line == "" {
		line = `""` // Readers skip an empty line.
	}
	_, err := w.out.WriteString(line + "\r\n")
	return err
}

// Flush writes what is buffered.
func (w *Writer) Flush() error { return w.out.Flush() }

// encode returns text as a cell. encoding/csv will not do, because it leaves tabs and semicolons unquoted.
func encode(text string) string {
	if number.MatchString(text) {
		return text
	}
	text = strings.ToValidUTF8(text, "\uFFFD")
	if formula.MatchString(text) {
		text = "'" + text
	}
	if word.MatchString(text) {
		return text
	}
	text = formulaAfterSemicolon.ReplaceAllString(text, ";'$1")
	return quote(text)
}

// CutMark ends a cell that does not hold all of its text.
const CutMark = " [cut]"

// Fit cuts text that is too long for a cell. Excel would read what is over as a further row, which could
// begin with a formula.
func Fit(text string) (cell string, whole bool) {
	const maxUnits = 32_767 // of UTF-16
	units := len("'") + len(CutMark)
	for i, r := range text {
		units += utf16.RuneLen(r)
		if r == ';' {
			units += len("'") // It may get one.
		}
		if units > maxUnits {
			return text[:i] + CutMark, false
		}
	}
	return text, true
}
