package calls

import (
	"fmt"
	"slices"
	"time"
)

// Result is the answer to a Query.
type Result struct {
	// Calls are the latest first. Matching is how many there would be with no Limit and no Before.
	Calls    []Call `json:"calls"`
	Matching int    `json:"matching"`
	// Next is the Before that gives the calls after these, or zero if there are none.
	Next uint64 `json:"next,omitempty"`
	// ID is the one that was asked for, without whatever was pasted around it. NotFound says why it is missing.
	ID       string `json:"id,omitempty"`
	NotFound string `json:"not_found,omitempty"`

	// Kept is how many calls the store has. They include all that have ended after CompleteSince.
	Kept          int       `json:"kept"`
	CompleteSince time.Time `json:"complete_since"`
}

// Find returns the calls that q asks for, as they stand at a time.
//
// It looks at every call. That takes a fraction of a millisecond, where an index would tax each call that is recorded.
func (s *Store) Find(now time.Time, q Query) Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	result := Result{Calls: []Call{}, ID: q.ID, CompleteSince: s.completeSince}
	var hasID bool
	var lastListed uint64
	for r := s.newest; r != nil; r = r.older {
		result.Kept++
		if q.ID != "" && r.ID != q.ID {
			continue
		}
		hasID = true
		if !q.passes(r) {
			continue
		}
		result.Matching++
		switch {
		case q.Before != 0 && r.serial >= q.Before:
			// An earlier reply had it.
		case len(result.Calls) < q.Limit:
			result.Calls = append(result.Calls, r.story(now))
			lastListed = r.serial
		default:
			result.Next = lastListed
		}
	}

	switch {
	case q.ID == "" || result.Matching > 0:
	case hasID:
		result.NotFound = fmt.Sprintf("Call %s is kept, but does not match the other filters.", q.ID)
	default:
		result.NotFound = s.whyMissing(now, q.ID)
	}
	return result
}

// passes reports whether a call gets through the query's three filters.
func (q *Query) passes(r *record) bool {
	client := q.Client == "" || r.Client == q.Client
	model := q.Model == "" || r.Model == q.Model || slices.Contains(r.tried, q.Model)
	outcome := len(q.Outcomes) == 0 || slices.Contains(q.Outcomes, r.Outcome)
	return client && model && outcome
}

func (s *Store) whyMissing(now time.Time, id string) string {
	ago := func(t time.Time) time.Duration { return now.Sub(t).Truncate(time.Second) }
	reach := fmt.Sprintf("It has every call since it started %v ago, and none from before.", ago(s.started))
	if s.completeSince.After(s.started) {
		const format = "It has every call that ended in the last %v. From before that, back to its start %v ago, " +
			"it has only calls that had trouble (%d of them)."
		reach = fmt.Sprintf(format, ago(s.completeSince), ago(s.started), s.archive.calls)
	}
	return fmt.Sprintf("This gateway has no call %s. %s If there are other replicas, each keeps its own calls.", id, reach)
}
