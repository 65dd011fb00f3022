package drill

import (
	"io"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"
)

func forms(r *Report) map[string]func(io.Writer) error {
	return map[string]func(io.Writer) error{"table": r.Table, "html": r.HTML, "markdown": r.Markdown}
}

func TestCallsThatAllFailedHaveNoLatency(t *testing.T) {
	plan := Plan{Only: []string{"flaky"}, Duration: 20 * time.Second, Patience: time.Millisecond, MaxP95: time.Minute}
	report := run(t, plan, "models: {m: {provider: p}}")

	latency := regexp.MustCompile(`\d s\b|\b0s\b`)
	for form, write := range forms(report) {
		text := render(t, write)
		if shown := latency.FindString(text); shown != "" || !strings.Contains(text, "0% answered") {
			t.Errorf("the %s shows %q:\n%s", form, shown, text)
		}
	}
	got := gjson.Get(render(t, report.JSON), "drills.0.[with_weir.p50_seconds,without_weir.p95_seconds,with_weir.timeline.0.slowest_seconds,verdict]").Raw
	if got != `[null,null,null,"misses_threshold"]` {
		t.Errorf("the JSON has %s", got)
	}
	if err := report.Err(); err == nil || !strings.Contains(err.Error(), "no call was answered") {
		t.Errorf("the threshold gives %v", err)
	}
}

func TestTheReportOpensWithVerdictsAndChanges(t *testing.T) {
	report := run(t, Plan{Only: []string{"overload", "flaky", "outage"}, Rate: 20}, `
models: {large: {provider: p}, "a|<b>": {provider: p}}
routes: {support: {models: [large]}}`)

	if remedies := report.Remedies(); len(remedies) != 1 || remedies[0].For() != "overload, outage" {
		t.Errorf("two drills call for one change, and the changes are %+v", remedies)
	}
	for form, write := range forms(report) {
		rest := render(t, write)
		for _, want := range []string{"holds in 1 of 3", "Loses calls", "Holds", "Loses calls", "What to change", "support:", "Billed in vain"} {
			var found bool
			if _, rest, found = strings.Cut(rest, want); !found {
				t.Fatalf("the %s lacks %q in its place:\n%s", form, want, render(t, write))
			}
		}
	}
	if markdown := render(t, report.Markdown); !strings.Contains(markdown, `go on to "a\|\<b\>"`) {
		t.Errorf("a name is not kept as text:\n%s", markdown)
	}
}

func TestFiguresDoNotFlatter(t *testing.T) {
	cells := Figures{Answered: 99.96, Cost: 1}.Cells()
	if got := cells[0] + " " + cells[len(cells)-1]; got != "99.9% <$0.01" {
		t.Errorf("got %s", got)
	}
}
