package drill

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"text/tabwriter"
)

// Report is the results of a plan's drills. Users' programs read its JSON form.
type Report struct {
	Model   string   `json:"model"`  // the route or model that was called
	Models  []string `json:"models"` // the models that could serve it, of which the first misbehaves
	Rate    float64  `json:"calls_per_minute"`
	Seconds float64  `json:"seconds"` // how long calls kept arriving
	Drills  []Result `json:"drills"`

	Disabled []string `json:"disabled,omitempty"` // the models that would be among Models if they were enabled
	// Shares has the percentage of the calls that each model gets while all are well, if weights decide that.
	Shares map[string]float64 `json:"shares,omitempty"`
}

// Result is one scenario, played without Weir and with it. Verdict, Findings and Missed are about the run
// with Weir.
type Result struct {
	Name     string    `json:"name"`
	Story    string    `json:"story"`
	Verdict  Verdict   `json:"verdict"`
	Without  Figures   `json:"without_weir"`
	With     Figures   `json:"with_weir"`
	Findings []Finding `json:"findings"`
	Missed   []string  `json:"missed"` // a description of each threshold that was missed
}

// Summary says what was drilled.
func (r *Report) Summary() string {
	others := "There is no other model."
	if len(r.Models) > 1 {
		others = "Its fallbacks stay healthy: " + strings.Join(r.Models[1:], ", ") + "."
	}
	var shares []string
	for _, name := range r.Models {
		if share, ok := r.Shares[name]; ok {
			shares = append(shares, fmt.Sprintf("%s %.3g%%", name, share))
		}
	}
	if len(shares) > 0 {
		others += " Shares by weight: " + strings.Join(shares, ", ") + "."
	}
	if len(r.Disabled) > 0 {
		others += " Left out as disabled: " + strings.Join(r.Disabled, ", ") + "."
	}
	// Both are rounded to hundredths, and %v then prints no trailing zeros.
	const secondsPerHundredth = 0.6 // of a minute
	rate := math.Round(r.Rate*100) / 100
	minutes := math.Round(r.Seconds/secondsPerHundredth) / 100
	return fmt.Sprintf("%v calls a minute to %q, for %v minutes. The model %q misbehaves. %s "+
		"Without Weir means that model alone, with an SDK's %d retries.",
		rate, r.Model, minutes, r.Models[0], others, sdkRetries)
}

// Table writes the report for a terminal.
func (r *Report) Table(w io.Writer) error {
	out := bufio.NewWriter(w)
	r.writeVerdicts(out)

	// The summary is too long for one line, so its last sentence goes on a second.
	fmt.Fprintf(out, "\n%s\n\n", strings.ReplaceAll(r.Summary(), ". Without", ".\nWithout"))
	table := newTable(out)
	fmt.Fprintf(table, "%-17s\t%s\t\n", "", strings.Join(cellTitles, "\t"))
	for _, d := range r.Drills {
		fmt.Fprintf(table, "%-10swithout\t%s\t\n", d.Name, strings.Join(d.Without.Cells(), "\t"))
		fmt.Fprintf(table, "%-10swith   \t%s\t\n", "", strings.Join(d.With.Cells(), "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}

	for _, d := range r.Drills {
		if len(d.Findings) > 0 {
			fmt.Fprintf(out, "\n%s: %s\n", d.Name, d.Story)
		}
		for _, f := range d.Findings {
			fmt.Fprintf(out, "  %s\n    %s\n", f.Setting, f.Text)
		}
	}
	return out.Flush()
}

// writeVerdicts writes what the table opens with: a verdict for each drill, and what to change.
func (r *Report) writeVerdicts(w io.Writer) {
	fmt.Fprintf(w, "%s\n\n", r.Headline())
	width := 0
	for _, d := range r.Drills {
		width = max(width, len(d.Verdict))
	}
	for _, d := range r.Drills {
		fmt.Fprintf(w, "  %-10s %-*s  %s\n", d.Name, width, d.Verdict.Title(), d.Gist())
	}

	for i, remedy := range r.Remedies() {
		if i == 0 {
			fmt.Fprint(w, "\nWhat to change\n")
		}
		fmt.Fprintf(w, "\n  For %s:\n  %s\n", remedy.For(), remedy.Advice)
		if remedy.YAML != "" {
			fmt.Fprintf(w, "    %s\n", strings.ReplaceAll(remedy.YAML, "\n", "\n    "))
		}
	}
}

// newTable returns a writer that aligns its cells to the right. A column of labels keeps to the left
// by being padded to one width.
func newTable(w io.Writer) *tabwriter.Writer {
	const gap = 3
	return tabwriter.NewWriter(w, 0, 0, gap, ' ', tabwriter.AlignRight)
}

// JSON writes the report for programs.
func (r *Report) JSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

// Err returns the thresholds that were missed as a [Missed], or nil if there were none.
func (r *Report) Err() error {
	var missed Missed
	for _, d := range r.Drills {
		for _, miss := range d.Missed {
			missed = append(missed, d.Name+": "+miss)
		}
	}
	if missed == nil {
		return nil
	}
	return missed
}

// Missed is the error of a report in which thresholds were missed. It holds a line for each.
type Missed []string

func (m Missed) Error() string { return "thresholds were missed:\n" + strings.Join(m, "\n") }

// ExitCode sets a miss apart from a drill that could not run, which exits with 1.
func (Missed) ExitCode() int { return 2 }
