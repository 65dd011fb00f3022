package drill

import (
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/weir/weir"
)

const timelineSlices = 30

// Report is the results of the drills.
type Report struct {
	Model   string   `json:"model"`  // that was called
	Models  []string `json:"models"` // that could serve it; the first misbehaves
	Rate    float64  `json:"calls_per_minute"`
	Seconds float64  `json:"seconds"`
	Drills  []Result `json:"drills"`
}

// Result is one drill.
type Result struct {
	Name     string    `json:"name"`
	Story    string    `json:"story"`
	Without  Figures   `json:"without_weir"`
	With     Figures   `json:"with_weir"`
	Findings []Finding `json:"findings"`
	Missed   []string  `json:"missed"` // thresholds
}

// Figures are how one client fared.
type Figures struct {
	Calls    int      `json:"calls"`
	Answered float64  `json:"answered_percent"`
	Broken   int      `json:"broken_but_passed_as_whole"`
	P50      float64  `json:"p50_seconds"`
	P95      float64  `json:"p95_seconds"`
	Wasted   int      `json:"wasted_calls"` // to providers, beyond one for each answer
	Cost     weir.USD `json:"cost"`
	Unpriced bool     `json:"unpriced"`
	Timeline []Slice  `json:"timeline"`
}

// Slice is the calls that arrived in one of the equal parts of a drill.
type Slice struct {
	Answered int     `json:"answered"`
	Failed   int     `json:"failed"`
	Slowest  float64 `json:"slowest_seconds"`
}

// Cells returns the figures as the table and the page show them.
func (f Figures) Cells() []string {
	cost := fmt.Sprintf("$%.2f", f.Cost.Dollars())
	if f.Unpriced {
		if cost += "+?"; f.Cost == 0 {
			cost = "unpriced"
		}
	}
	return []string{fmt.Sprintf("%.1f%%", f.Answered), fmt.Sprint(f.Broken), fmt.Sprintf("%.1f s", f.P50), fmt.Sprintf("%.1f s", f.P95), fmt.Sprint(f.Wasted), cost}
}

// Columns returns the titles of the Cells.
func (*Report) Columns() []string {
	return []string{"Answered", "Broken unseen", "p50", "p95", "Wasted calls", "Cost"}
}

// Setting says what was drilled.
func (r *Report) Setting() string {
	others := "There is no other model."
	if len(r.Models) > 1 {
		others = "Its fallbacks stay healthy: " + strings.Join(r.Models[1:], ", ") + "."
	}
	return fmt.Sprintf("%v calls a minute to %q, for %v minutes. The model %q misbehaves. %s Without Weir means that model alone, with an SDK's %d retries.",
		math.Round(r.Rate*100)/100, r.Model, math.Round(r.Seconds/0.6)/100, r.Models[0], others, sdkRetries)
}

// Table writes the report for a terminal.
func (r *Report) Table(w io.Writer) error {
	fmt.Fprintf(w, "%s\n\n", strings.ReplaceAll(r.Setting(), ". Without", ".\nWithout"))
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', tabwriter.AlignRight)
	fmt.Fprintf(table, "%-17s\t%s\t\n", "", strings.Join(r.Columns(), "\t"))
	for _, d := range r.Drills {
		fmt.Fprintf(table, "%-10swithout\t%s\t\n", d.Name, strings.Join(d.Without.Cells(), "\t"))
		fmt.Fprintf(table, "%-10swith   \t%s\t\n", "", strings.Join(d.With.Cells(), "\t"))
	}
	err := table.Flush()
	for _, d := range r.Drills {
		if len(d.Findings) > 0 {
			fmt.Fprintf(w, "\n%s: %s\n", d.Name, d.Story)
		}
		for _, f := range d.Findings {
			fmt.Fprintf(w, "  %s\n    %s\n", f.Setting, f.Text)
		}
	}
	return err
}

// JSON writes the report for programs.
func (r *Report) JSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

//go:embed report.html
var page string

// HTML writes the report as one page that loads nothing.
func (r *Report) HTML(w io.Writer) error {
	return template.Must(template.New("report").Parse(page)).Execute(w, r)
}

// Chart is one client's timeline, in percent of the chart's height.
type Chart struct {
	Title string
	Bars  []Bar
}

// Bar is a Slice, to the scale of its drill.
type Bar struct {
	Slice
	Good, Bad, Slow float64
}

// Scale returns the most calls and the slowest answer in any slice.
func (d Result) Scale() (most Slice) {
	for _, s := range append(d.With.Timeline[:len(d.With.Timeline):len(d.With.Timeline)], d.Without.Timeline...) {
		most.Answered, most.Slowest = max(most.Answered, s.Answered+s.Failed, 1), max(most.Slowest, s.Slowest, 1)
	}
	return most
}

// Charts returns both timelines, to one scale.
func (d Result) Charts() []Chart {
	charts, most := []Chart{{Title: "Without Weir"}, {Title: "With Weir"}}, d.Scale()
	for i, f := range []Figures{d.Without, d.With} {
		for _, s := range f.Timeline {
			charts[i].Bars = append(charts[i].Bars, Bar{s, 100 * float64(s.Answered) / float64(most.Answered), 100 * float64(s.Failed) / float64(most.Answered), 100 * s.Slowest / most.Slowest})
		}
	}
	return charts
}

// Missed is the error of a report in which thresholds were missed.
type Missed []string

func (m Missed) Error() string { return "thresholds were missed:\n" + strings.Join(m, "\n") }

// ExitCode sets a miss apart from a drill that could not run.
func (Missed) ExitCode() int { return 2 }

// Err returns the thresholds that were missed, or nil.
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
