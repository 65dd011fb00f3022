package drill

import (
	"fmt"
	"slices"
	"strings"
)

// Verdict is how a configuration stood up to one drill.
type Verdict string

// The verdicts, from best to worst.
const (
	Holds           Verdict = "holds"            // fewer than one call in a hundred was lost, and nothing needs changing
	Strained        Verdict = "strained"         // as few were lost, but there is a finding, such as late answers
	LosesCalls      Verdict = "loses_calls"      // more were lost
	MissesThreshold Verdict = "misses_threshold" // whatever else is so
)

// Title returns the verdict as a report shows it.
func (v Verdict) Title() string {
	words := strings.ReplaceAll(string(v), "_", " ")
	return strings.ToUpper(words[:1]) + words[1:]
}

// judge returns the verdict on a result whose other fields are set.
func (d Result) judge() Verdict {
	switch {
	case len(d.Missed) > 0:
		return MissesThreshold
	case isMany(d.With.Calls-d.With.answers, d.With.Calls):
		return LosesCalls
	case len(d.Findings) > 0:
		return Strained
	}
	return Holds
}

// Gist says in a line what callers got, with Weir and without it.
func (d Result) Gist() string {
	return fmt.Sprintf("%s. Without Weir: %s.", d.With.Gist(), d.Without.Gist())
}

// Gist says in a few words what one client's callers got.
func (f Figures) Gist() string {
	if f.answers == 0 {
		return "0% answered"
	}
	return fmt.Sprintf("%s answered, p95 %v", percentCell(f.Answered), f.P95)
}

// Headline says how many of the drills the configuration stood up to.
func (r *Report) Headline() string {
	held := 0
	for _, d := range r.Drills {
		if d.Verdict == Holds {
			held++
		}
	}
	if len(r.Drills) == 1 {
		return fmt.Sprintf("The verdict on %q: %s.", r.Model, strings.ToLower(r.Drills[0].Verdict.Title()))
	}
	return fmt.Sprintf("%q holds in %d of %d drills.", r.Model, held, len(r.Drills))
}

// Remedy is a change, with the drills that call for it.
type Remedy struct {
	Change
	Drills []string
}

// For returns the names of the drills as a list.
func (m Remedy) For() string { return strings.Join(m.Drills, ", ") }

// Remedies returns each change of the findings once, beginning with the one that the most drills call for.
func (r *Report) Remedies() []Remedy {
	var remedies []Remedy
	for _, d := range r.Drills {
		for _, f := range d.Findings {
			i := slices.IndexFunc(remedies, func(m Remedy) bool { return m.Change == f.Change })
			switch {
			case i < 0:
				remedies = append(remedies, Remedy{Change: f.Change, Drills: []string{d.Name}})
			case !slices.Contains(remedies[i].Drills, d.Name):
				remedies[i].Drills = append(remedies[i].Drills, d.Name)
			}
		}
	}
	slices.SortStableFunc(remedies, func(a, b Remedy) int { return len(b.Drills) - len(a.Drills) })
	return remedies
}
