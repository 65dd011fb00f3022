package calls

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	defaultLimit = 50
	maxLimit     = 500
)

// Query asks for the latest calls that match all of its fields. An empty field matches any call.
type Query struct {
	ID     string
	Client string
	// Model matches a call that made an attempt on it, or ended at it.
	Model    string
	Outcomes []Outcome
	// Before is the Next of an earlier Result, whose list this one continues.
	Before uint64
	// Limit is the most calls to return, and must be positive.
	Limit int
}

// ParseQuery reads the query string of /calls. Its error names the parameter that is wrong.
func ParseQuery(raw string) (Query, error) {
	values, err := url.ParseQuery(raw)
	if err != nil {
		return Query{}, fmt.Errorf("the query is malformed: %w", err)
	}
	q := Query{Limit: defaultLimit}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if len(values[name]) > 1 {
			return Query{}, fmt.Errorf("%.40q is given more than once", name)
		}
		if err := q.set(name, strings.TrimSpace(values.Get(name))); err != nil {
			return Query{}, err
		}
	}
	return q, nil
}

func (q *Query) set(name, value string) (err error) {
	switch name {
	case "id":
		q.ID, err = parseID(value)
	case "client":
		q.Client = value
	case "model":
		q.Model = value
	case "outcome":
		q.Outcomes, err = parseOutcomes(value)
	case "before":
		q.Before, err = parseBefore(value)
	case "limit":
		q.Limit, err = parseLimit(value)
	default:
		err = fmt.Errorf("there is no parameter %.40q; there are id, client, model, outcome, limit and before", name)
	}
	return err
}

var idPattern = regexp.MustCompile(`\b[0-9a-f]{16}\b`)

// parseID finds the request ID in what was pasted, which may be a header, several of them, or a line of the log.
func parseID(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	text = strings.ToLower(text)
	if _, value, found := strings.Cut(text, "x-weir-request-id"); found {
		text = value // Other headers may have IDs that look like ours.
	}
	id := idPattern.FindString(text)
	if id == "" {
		return "", errors.New("id must hold an X-Weir-Request-Id, which is 16 hexadecimal digits; a provider's own ID will not do")
	}
	return id, nil
}

var (
	troubled = []Outcome{Delayed, Rescued, Failed, Refused, Invalid, Abandoned}
	outcomes = append([]Outcome{InFlight, Answered}, troubled...)
)

// parseOutcomes reads outcomes with commas between them.
func parseOutcomes(text string) ([]Outcome, error) {
	if text == "" {
		return nil, nil
	}
	var chosen []Outcome
	for name := range strings.SplitSeq(text, ",") {
		switch outcome := Outcome(strings.TrimSpace(name)); {
		case outcome == "troubled":
			chosen = append(chosen, troubled...)
		case slices.Contains(outcomes, outcome):
			chosen = append(chosen, outcome)
		default:
			return nil, fmt.Errorf("outcome %.40q is not troubled, or one of %v", outcome, outcomes)
		}
	}
	slices.Sort(chosen)
	return slices.Compact(chosen), nil
}

func parseBefore(text string) (uint64, error) {
	if text == "" {
		return 0, nil
	}
	before, err := strconv.ParseUint(text, 10, 64)
	if err != nil || before == 0 {
		return 0, errors.New(`before must be the "next" of an earlier reply`)
	}
	return before, nil
}

func parseLimit(text string) (int, error) {
	if text == "" {
		return defaultLimit, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > maxLimit {
		return 0, fmt.Errorf("limit must be a whole number from 1 to %d", maxLimit)
	}
	return limit, nil
}
