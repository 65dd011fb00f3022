package calls

import (
	"cmp"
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
	var matches []entry
	for e := range s.entries {
		result.Kept++
		if q.ID != "" && !e.hasID(q.ID) {
			continue
		}
		hasID = true
		if e.passes(&q) {
			matches = append(matches, e)
		}
	}
	result.Matching = len(matches)

	listedEarlier := func(e entry) bool { return q.Before != 0 && e.serial >= q.Before }
	matches = slices.DeleteFunc(matches, listedEarlier)
	slices.SortFunc(matches, func(a, b entry) int { return cmp.Compare(b.serial, a.serial) })
	listed := matches[:min(len(matches), q.Limit)]
	for _, e := range listed {
		result.Calls = append(result.Calls, e.story(now))
		if len(listed) < len(matches) {
			result.Next = e.serial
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

// entry is a call that is kept, in one form or the other.
type entry struct {
	serial uint64
	record *record
	plain  *plainCall
}

// entries yields all the calls that are kept.
func (s *Store) entries(yield func(entry) bool) {
	for r := s.newest; r != nil; r = r.older {
		if !yield(entry{serial: r.serial, record: r}) {
			return
		}
	}
	for i := range s.plain.calls {
		p := &s.plain.calls[i]
		if !yield(entry{serial: p.serial, plain: p}) {
			return
		}
	}
}

func (e entry) hasID(id string) bool {
	if e.plain != nil {
		return string(e.plain.id[:]) == id
	}
	return e.record.ID == id
}

func (e entry) story(now time.Time) Call {
	if e.plain != nil {
		return e.plain.story()
	}
	return e.record.story(now)
}

// passes reports whether a call gets through a query's three filters.
func (e entry) passes(q *Query) bool {
	if p := e.plain; p != nil {
		return q.takes(p.client, p.model, nil, Answered)
	}
	r := e.record
	return q.takes(r.Client, r.Model, r.tried, r.Outcome)
}

func (q *Query) takes(client, model string, tried []string, outcome Outcome) bool {
	takesClient := q.Client == "" || client == q.Client
	takesModel := q.Model == "" || model == q.Model || slices.Contains(tried, q.Model)
	takesOutcome := len(q.Outcomes) == 0 || slices.Contains(q.Outcomes, outcome)
	return takesClient && takesModel && takesOutcome
}

func (s *Store) whyMissing(now time.Time, id string) string {
	ago := func(t time.Time) time.Duration { return now.Sub(t).Truncate(time.Second) }
	reach := fmt.Sprintf("It has every call since it started %v ago, and none from before.", ago(s.started))
	if s.completeSince.After(s.started) {
		const format = "It has every call that ended in the last %v. From before that, back to its start %v ago, " +
			"it has mainly calls that had trouble (%d of them)."
		reach = fmt.Sprintf(format, ago(s.completeSince), ago(s.started), s.olderTroubles())
	}
	return fmt.Sprintf("This gateway has no call %s. %s If there are other replicas, each keeps its own calls.", id, reach)
}

// olderTroubles counts the calls with trouble that are kept from the time of which some are forgotten.
func (s *Store) olderTroubles() (n int) {
	for r := s.newest; r != nil; r = r.older {
		hadTrouble := r.Outcome != Answered && r.Outcome != InFlight
		if hadTrouble && !r.Began.Add(r.Duration).After(s.completeSince) {
			n++
		}
	}
	return n
}
