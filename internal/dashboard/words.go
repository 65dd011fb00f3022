package dashboard

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/weir/weir"
)

const day = 24 * time.Hour

// percent returns part as a percentage of whole, or nil if that is zero. It is rounded down to a tenth, so
// that nearly all is never given as all.
func percent(part, whole float64) *float64 {
	if whole == 0 {
		return nil
	}
	return new(math.Floor(1000*part/whole) / 10)
}

// number writes a count with commas between its thousands.
func number(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func amount(n float64) string { return number(int(math.Round(n))) }

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return number(n) + " " + noun + "s"
}

// someOf lists the first few names, and says how many more there are.
func someOf(names []string) string {
	const mostNamed = 3
	if len(names) <= mostNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
}

// duration writes d in the largest unit of which it has at least two.
func duration(d time.Duration) string {
	in := func(unit time.Duration) string { return number(int(d.Round(unit) / unit)) }
	switch {
	case d < 2*time.Minute:
		return in(time.Second) + " s"
	case d < 2*time.Hour:
		return in(time.Minute) + " min"
	case d < 2*day:
		return in(time.Hour) + " h"
	}
	return in(day) + " days"
}

// dollars writes an amount to the cent or, below ten cents, to two figures. Only nothing is $0.00.
func dollars(u weir.USD) string {
	const tenCents = weir.Dollar / 10
	if u == 0 || u >= tenCents {
		cents := int(math.Round(100 * u.Dollars()))
		return fmt.Sprintf("$%s.%02d", number(cents/100), cents%100)
	}
	step := weir.USD(1)
	for u/step >= 100 {
		step *= 10
	}
	return ((u + step/2) / step * step).String()
}
