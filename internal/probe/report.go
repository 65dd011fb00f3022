package probe

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// maxText is how many characters of a name or a note are shown.
const maxText = 400

// State is what became of a model's probe.
type State string

// The states.
const (
	Answered State = "ok"
	Failed   State = "FAILED"
	Skipped  State = "skipped"
)

// Result is what the probe has found of one model.
type Result struct {
	Model    string
	Provider string
	State    State
	// Finding says in a few words what is wrong with a model that has failed.
	Finding string
	// Took is the time of the call that was answered, with that of connecting.
	Took time.Duration
	// Limits are those that the provider has stated.
	Limits []string
	// Notes give the evidence and the remedy, the reason for a skip, or advice. They hold no key, but may
	// hold a provider's words.
	Notes []string
}

func (r *Result) skipped(why string) Result {
	return Result{Model: r.Model, Provider: r.Provider, State: Skipped, Notes: []string{why}}
}

// Report has a result for each model, sorted by name.
type Report []Result

// Err returns an error if a model has failed. It also does if all were skipped, since nothing is then known.
func (r Report) Err() error {
	count := map[State]int{}
	for _, result := range r {
		count[result.State]++
	}
	switch {
	case count[Failed] > 0:
		return fmt.Errorf("the probe failed for %d of %d models", count[Failed], len(r))
	case count[Answered] == 0:
		return errors.New("no model could be probed")
	}
	return nil
}

// String returns a table of the results, and below it their notes. It is safe to print to a terminal.
func (r Report) String() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODEL\tPROVIDER\tRESULT\tTIME\tSTATED LIMITS")
	for _, result := range r {
		state := string(result.State)
		took := "-"
		limits := "-"
		switch result.State {
		case Answered:
			took = fmt.Sprintf("%d ms", result.Took.Milliseconds())
			limits = "none"
		case Failed:
			state += ": " + result.Finding
		}
		limits = cmp.Or(strings.Join(result.Limits, ", "), limits)
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", printable(result.Model), printable(result.Provider), state, took, limits)
	}
	_ = table.Flush() // A Builder takes any write.

	for _, result := range r {
		if len(result.Notes) > 0 {
			fmt.Fprintf(&out, "\n%s\n", printable(result.Model))
		}
		for _, note := range result.Notes {
			fmt.Fprintf(&out, "  %s\n", printable(note))
		}
	}
	return out.String()
}

// printable returns text as one line of bounded length, with nothing that a terminal would act on.
func printable(text string) string {
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxText {
		return string(line[:maxText]) + "…"
	}
	return string(line)
}
