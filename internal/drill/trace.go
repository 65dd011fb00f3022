package drill

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxTraceRows   = 1_000_000
	maxTraceTokens = 10_000_000
)

// ReadTrace reads a CSV file whose rows, after a header, hold a request's time, its input tokens and
// its output tokens. A time is a number of seconds, or a date and time. The first request comes at zero.
func ReadTrace(r io.Reader) ([]Arrival, error) {
	rows := csv.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	rows.ReuseRecord, rows.TrimLeadingSpace, rows.FieldsPerRecord = true, true, -1
	var trace []Arrival
	for header := true; ; header = false {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		a, err := readArrival(row)
		line, _ := rows.FieldPos(0)
		switch {
		case err != nil && header:
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", line, err)
		case len(trace) == maxTraceRows:
			return nil, fmt.Errorf("the trace is over the limit of %d rows", maxTraceRows)
		default:
			trace = append(trace, a)
		}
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

func readArrival(row []string) (a Arrival, err error) {
	if len(row) < 3 {
		return a, errors.New("a row needs a time, input tokens and output tokens, with commas between")
	}
	if s, err := strconv.ParseFloat(row[0], 64); err == nil && s >= 0 && s < 9e9 {
		a.At = time.Duration(s * float64(time.Second))
	} else if t, err := readTime(row[0]); err == nil && t.Year() >= 1970 && t.Year() < 2200 {
		a.At = time.Duration(t.UnixNano())
	} else {
		return a, errors.New("the time must be seconds, or like 2026-01-31 23:59:59.5")
	}
	for i, n := range []*int{&a.Input, &a.Output} {
		if *n, err = strconv.Atoi(strings.TrimSpace(row[1+i])); err != nil || *n < 0 || *n > maxTraceTokens {
			return a, fmt.Errorf("tokens must be a whole number from 0 to %d", maxTraceTokens)
		}
	}
	a.Output = max(a.Output, 1)
	return a, nil
}

// readTime takes a time with no zone to be in UTC.
func readTime(text string) (time.Time, error) {
	layout := time.DateTime
	if len(text) > len(layout) && strings.ContainsAny(text[len(layout):], "Z+-") {
		layout += "Z07:00"
	}
	return time.Parse(layout, strings.Replace(text, "T", " ", 1))
}

// GenerateTrace returns n requests that arrive at random, about one a second, with the log-normal
// sizes of a chat service.
func GenerateTrace(n int, seed uint64) []Arrival {
	dice := rand.New(rand.NewPCG(seed, seed))
	size := func(median float64) int { return 1 + int(median*math.Exp(0.7*dice.NormFloat64())) }
	trace, at := make([]Arrival, n), 0.0
	for i := range trace {
		trace[i] = Arrival{At: time.Duration(at * float64(time.Second)), Input: size(800), Output: size(150)}
		at += dice.ExpFloat64()
	}
	return trace
}

// Rate returns the mean number of requests a minute in a trace.
func Rate(trace []Arrival) float64 { return float64(len(trace)-1) / trace[len(trace)-1].At.Minutes() }

// Stretch returns a trace sped up or slowed down to a mean rate a minute, and repeated or cut to fill span.
func Stretch(trace []Arrival, perMinute float64, span time.Duration) (arrivals []Arrival) {
	scale := Rate(trace) / perMinute
	lap := float64(len(trace)) / perMinute * float64(time.Minute)
	for i := 0; ; i++ {
		a := trace[i%len(trace)]
		if a.At = time.Duration(float64(i/len(trace))*lap + float64(a.At)*scale); a.At >= span {
			return arrivals
		}
		arrivals = append(arrivals, a)
	}
}
