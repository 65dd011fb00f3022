package usage

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Dimension is something that usage can be grouped by.
type Dimension string

// The dimensions.
const (
	ByDay      Dimension = "day"
	ByClient   Dimension = "client"
	ByModel    Dimension = "model"
	ByRoute    Dimension = "route"
	ByProvider Dimension = "provider"
)

// DefaultBy is the grouping of a query that names none.
const DefaultBy = "client,model"

// Query asks for the usage of a span of days, which includes both Since and Until.
type Query struct {
	By    []Dimension `json:"by"`
	Since Day         `json:"since"`
	Until Day         `json:"until"`
}

// ParseQuery reads a query as a user gives it. Any part may be empty. The span then ends today, and begins
// with the month in which it ends. An error begins with the name of the part that is wrong.
func ParseQuery(by, since, until string, today Day) (q Query, err error) {
	q.By, err = parseDimensions(cmp.Or(by, DefaultBy))
	if err != nil {
		return Query{}, fmt.Errorf("by: %w", err)
	}
	q.Until = today
	if until != "" {
		_, q.Until, err = parseSpan(until)
		if err != nil {
			return Query{}, fmt.Errorf("until: %w", err)
		}
	}
	q.Since = q.Until.firstOfMonth(0)
	if since != "" {
		q.Since, _, err = parseSpan(since)
		if err != nil {
			return Query{}, fmt.Errorf("since: %w", err)
		}
	}
	if until == "" {
		q.Until = max(q.Until, q.Since)
	}
	if q.Since > q.Until {
		return Query{}, fmt.Errorf("since: %v is after until, which is %v", q.Since, q.Until)
	}
	return q, nil
}

func parseDimensions(list string) ([]Dimension, error) {
	known := []Dimension{ByClient, ByModel, ByRoute, ByProvider, ByDay}
	var by []Dimension
	for name := range strings.SplitSeq(list, ",") {
		d := Dimension(strings.TrimSpace(name))
		switch {
		case !slices.Contains(known, d):
			return nil, fmt.Errorf("%.40q is not client, model, route, provider or day", d)
		case slices.Contains(by, d):
			return nil, fmt.Errorf("%s is named twice", d)
		}
		by = append(by, d)
	}
	return by, nil
}

// parseSpan reads a day or a month, and returns its first and last days.
func parseSpan(text string) (first, last Day, err error) {
	if day, err := parseDay(text); err == nil {
		return day, day, nil
	}
	first, err = parseDay(text + "-01")
	if err != nil {
		example := time.Now().UTC()
		return 0, 0, fmt.Errorf("%.40q is not a day such as %s, or a month such as %s",
			text, example.Format(time.DateOnly), example.Format("2006-01"))
	}
	return first, first.firstOfMonth(1) - 1, nil
}
