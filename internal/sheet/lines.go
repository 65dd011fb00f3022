package sheet

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRow bounds the bytes of a row.
const maxRow = 8 << 20

// Error is a fault in a file's text.
type Error struct {
	Line  int
	Cause string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Cause) }

// lineReader hands a file to encoding/csv one line at a time, so that nothing is read ahead and the text
// of the current row is known. Each line ends in a line feed, whatever ended it in the file.
type lineReader struct {
	scanner  *bufio.Scanner
	searched int // how much of the scanner's data is known to hold no line break

	lines  int    // how many have been read
	start  int    // the number of the current row's first line
	row    []byte // the lines of that row so far
	handed int    // how much of it Read has returned
}

func newLineReader(r io.Reader) *lineReader {
	// A byte-order mark is dropped, and UTF-16 that has one becomes UTF-8.
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	l := &lineReader{scanner: bufio.NewScanner(decoded)}
	l.scanner.Buffer(nil, maxRow)
	l.scanner.Split(l.split)
	return l
}

// split is a bufio.SplitFunc for lines that end in CR, LF or both.
func (l *lineReader) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := len(data)
	if i := bytes.IndexAny(data[l.searched:], "\r\n"); i >= 0 {
		end = l.searched + i
	}
	rest := data[end:]
	mayGoOn := len(rest) == 0 || string(rest) == "\r"
	if len(data) == 0 || (mayGoOn && !atEOF) {
		l.searched = end
		return 0, nil, nil
	}
	l.searched = 0
	if bytes.HasPrefix(rest, []byte("\r\n")) {
		return end + 2, data[:end], nil
	}
	return min(end+1, len(data)), data[:end], nil
}

// beginRow forgets the current row, and reads the first line of the next.
func (l *lineReader) beginRow() error {
	l.start = l.lines + 1
	l.row = l.row[:0]
	l.handed = 0
	return l.extendRow()
}

// extendRow reads one more line. It returns io.EOF if there is none.
func (l *lineReader) extendRow() error {
	more := l.scanner.Scan()
	line := l.scanner.Bytes()
	err := l.scanner.Err()
	switch {
	case errors.Is(err, bufio.ErrTooLong) || len(l.row)+len(line) >= maxRow:
		return &Error{l.start, fmt.Sprintf("the row is over the limit of %d MiB, or has a quote that is never closed", maxRow>>20)}
	case err != nil:
		return err
	case !more:
		return io.EOF
	}
	l.lines++
	// Workbooks, and UTF-16 without its mark, can begin with valid UTF-8, but it has zeros.
	binary := l.lines == 1 && bytes.IndexByte(line, 0) >= 0
	if binary || !utf8.Valid(line) {
		return &Error{l.lines, `this is not UTF-8 text; save the file as "CSV UTF-8", or as UTF-16 with a byte-order mark`}
	}
	l.row = append(l.row, line...)
	l.row = append(l.row, '\n')
	return nil
}

// Read implements io.Reader.
func (l *lineReader) Read(p []byte) (int, error) {
	if l.handed == len(l.row) {
		if err := l.extendRow(); err != nil {
			return 0, err
		}
	}
	n := copy(p, l.row[l.handed:])
	l.handed += n
	return n, nil
}
