// Package headers reads the numbers and times that servers and SDKs put in HTTP headers. Any of them
// may be nonsense, so each parser answers with a sane value or with Absent.
package headers

import (
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Absent is what the parsers give for a value that is missing or nonsense. All else that they give is
// zero or more.
const Absent = -1

// MaxDuration is the longest time that is taken for anything but nonsense.
const MaxDuration = 366 * 24 * time.Hour

// A bare number in a reset header says by its size what it is. Up to the first of these it is seconds
// from now.
const (
	unixSecondsAbove = 1e8
	unixMillisAbove  = 1e11
	nonsenseAbove    = 1e14
)

// maxClockSkew is how far a Date header may be from now before the server's clock is taken to differ.
// The header is only good to the second, and has been on its way for a while.
const maxClockSkew = 3 * time.Second

// First is h.Get for a name that is already canonical.
func First(h http.Header, name string) string {
	if values := h[name]; len(values) > 0 {
		return values[0]
	}
	return ""
}

// Number reads a finite number that is not negative.
func Number(v string) float64 {
	// Looking at both ends first keeps out NaN and Inf, and saves allocating an error for the usual
	// things that are not numbers.
	if v == "" || !isDigit(v[0]) || !isDigit(v[len(v)-1]) {
		return Absent
	}
	n, err := strconv.ParseFloat(v, 64)
	if err != nil {
		return Absent
	}
	return n
}

// Units reads a number of the given unit, such as "1.5" seconds.
func Units(v string, unit time.Duration) time.Duration {
	d := Number(v) * float64(unit)
	if 0 <= d && d <= float64(MaxDuration) {
		return time.Duration(d + 0.5) // The half rounds it to the nearest nanosecond.
	}
	return Absent
}

// Duration reads "6m0s", or a bare number of seconds.
func Duration(v string) time.Duration {
	if v == "" || isDigit(v[len(v)-1]) {
		return Units(v, time.Second)
	}
	d, err := time.ParseDuration(v)
	if err != nil || d < 0 || d > MaxDuration {
		return Absent
	}
	return d
}

// Reset reads the time until a limit resets: a duration, seconds, RFC 3339, or a Unix time in seconds
// or milliseconds. The value came in a reply whose header is h.
func Reset(v string, h http.Header, now time.Time) time.Duration {
	if strings.Contains(v, ":") {
		t, err := time.Parse(time.RFC3339, v)
		if err != nil {
			return Absent
		}
		return Until(t, h, now)
	}
	switch n := Number(v); {
	case n > nonsenseAbove:
		return Absent
	case n > unixMillisAbove:
		return Until(time.UnixMilli(int64(n)), h, now)
	case n > unixSecondsAbove:
		return Until(time.UnixMilli(int64(n*1000)), h, now)
	}
	return Duration(v)
}

// Until returns the time left before a moment on the clock of the server whose reply has the header h.
func Until(t time.Time, h http.Header, now time.Time) time.Duration {
	if v := First(h, "Date"); v != "" {
		date, err := http.ParseTime(v)
		if err == nil && now.Sub(date).Abs() > maxClockSkew {
			now = date
		}
	}
	left := t.Sub(now)
	if left > MaxDuration {
		return Absent
	}
	return max(left, 0)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
