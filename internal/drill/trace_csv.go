package drill

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxTraceRows   = 1_000_000
	maxTraceTokens = 10_000_000 // of one request's input, and of its output
)

// A row's time is held in a Duration, which overflows at 292 years. These bounds keep it below that.
const (
	maxTraceSeconds = 9e9
	firstTraceYear  = 1970
	lastTraceYear   = 2199
)

// ReadTrace reads a CSV file whose rows, after an optional header, hold a request's time, its input
// tokens and its output tokens. A time is a number of seconds, or a date and time. The rows may be
// in any order. The trace is sorted, and its first request comes at zero.
func ReadTrace(r io.Reader) ([]Arrival, error) {
	trace, err := readRows(r)
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(trace, func(a, b Arrival) int { return cmp.Compare(a.At, b.At) })
	if len(trace) < 2 || trace[0].At == trace[len(trace)-1].At {
		return nil, errors.New("a trace needs requests at two different times, at least")
	}
	start := trace[0].At
	for i := range trace {
		trace[i].At -= start
	}
	return trace, nil
}

// readRows returns the arrivals in the order of the file, with their times as it gives them.
func readRows(r io.Reader) ([]Arrival, error) {
	// Spreadsheets begin a file with a byte order mark, and may write UTF-16.
	rows := csv.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	rows.ReuseRecord = true
	rows.TrimLeadingSpace = true
	rows.FieldsPerRecord = -1 // Rows may have further columns, which are ignored.

	var arrivals []Arrival
	for n := 0; ; n++ {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return arrivals, nil
		}
		if err != nil {
			return nil, err
		}

		a, err := parseArrival(row)
		if err != nil && n == 0 {
			continue // A first row that does not parse is the header.
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		if len(arrivals) == maxTraceRows {
			return nil, fmt.Errorf("the trace is over the limit of %d rows", maxTraceRows)
		}
		arrivals = append(arrivals, a)
	}
}

func parseArrival(row []string) (Arrival, error) {
	if len(row) < 3 {
		return Arrival{}, errors.New("a row needs a time, input tokens and output tokens, with commas between")
	}
	at, err := parseTime(row[0])
	if err != nil {
		return Arrival{}, err
	}
	input, err := parseTokens(row[1])
	if err != nil {
		return Arrival{}, err
	}
	output, err := parseTokens(row[2])
	if err != nil {
		return Arrival{}, err
	}
	// Output becomes the request's cap, and the simulator takes a cap of zero for none.
	return Arrival{At: at, Input: input, Output: max(output, 1)}, nil
}

func parseTokens(text string) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < 0 || n > maxTraceTokens {
		return 0, fmt.Errorf("tokens must be a whole number from 0 to %d", maxTraceTokens)
	}
	return n, nil
}

// parseTime reads a number of seconds, or a date and time as the time since the Unix epoch.
func parseTime(text string) (time.Duration, error) {
	seconds, err := strconv.ParseFloat(text, 64)
	if err == nil && seconds >= 0 && seconds < maxTraceSeconds {
		return time.Duration(seconds * float64(time.Second)), nil
	}
	t, err := parseDateTime(text)
	if err == nil && t.Year() >= firstTraceYear && t.Year() <= lastTraceYear {
		return time.Duration(t.UnixNano()), nil
	}
	return 0, errors.New("the time must be seconds, or like 2026-01-31 23:59:59.5")
}

// parseDateTime accepts a space or a T between the date and the time. With no zone, it assumes UTC.
func parseDateTime(text string) (time.Time, error) {
	layout := time.DateTime
	hasZone := len(text) > len(layout) && strings.ContainsAny(text[len(layout):], "Z+-")
	if hasZone {
		layout += "Z07:00"
	}
	return time.Parse(layout, strings.Replace(text, "T", " ", 1))
}
