package drill

import (
	"cmp"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/config"
)

// providers have real addresses, which a drill must replace with simulated ones.
const providers = `
providers:
  p: {base_url: 'https://api.openai.com/v1', api_key: k}
  q: {base_url: 'https://api.anthropic.com/v1'}
`

// run runs a plan on virtual time, with the providers above and the further settings in YAML.
func run(t *testing.T, p Plan, settings string) *Report {
	t.Helper()
	file, err := config.Parse("weir.yaml", []byte(providers+settings), nil)
	if err != nil {
		t.Fatal(err)
	}
	p.Config = file.Config
	p.Patience = cmp.Or(p.Patience, 5*time.Minute)
	p.Rate = cmp.Or(p.Rate, 60)
	p.Trace = GenerateTrace(5000, 1)
	for i := range p.Trace {
		// These calls are quick to simulate, and just long enough to be cut after ten tokens.
		p.Trace[i].Input = 1
		p.Trace[i].Output = 12
	}

	var report *Report
	synctest.Test(t, func(t *testing.T) {
		report, err = p.Run(t.Context(), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
	})
	return report
}

// render returns what one of a report's methods writes.
func render(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out strings.Builder
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestASoundConfiguration(t *testing.T) {
	report := run(t, Plan{MinAnswered: 100, Rate: 20}, `
defaults: {timeouts: {first_token: 5s, attempt: 20s}}
models: {"<b>": {provider: p, price: {input: 1, output: 1}}, spare: {provider: q}}
routes: {chat: {models: ["<b>", spare], stream: whole}}`)

	for _, d := range report.Drills {
		// An SDK's retries can be enough for a provider that is only flaky, and a slow one fails no call.
		if d.Without.Answered == 100 && d.Name != "flaky" && d.Name != "slow" {
			t.Errorf("%s: no call failed without Weir: %v", d.Name, d.Without.Cells())
		}
		if (d.Without.Broken > 0) != (d.Name == "cut") {
			t.Errorf("%s: %d answers were broken without Weir", d.Name, d.Without.Broken)
		}
		if d.With.Broken > 0 || d.With.Cost == 0 {
			t.Errorf("%s: with Weir, want a cost and nothing broken: %v", d.Name, d.With.Cells())
		}
		if len(d.Findings) > 0 || d.Verdict != Holds {
			t.Errorf("%s: the verdict is %s, with the findings %v", d.Name, d.Verdict, d.Findings)
		}
	}
	if err := report.Err(); err != nil {
		t.Fatal(err)
	}

	if table := render(t, report.Table); strings.Count(table, "100.0%") < 8 {
		t.Errorf("the table does not show eight drills fully answered:\n%s", table)
	}
	percentages := gjson.Get(render(t, report.JSON), "drills.#.with_weir.answered_percent").Raw
	if percentages != "[100,100,100,100,100,100,100,100]" {
		t.Errorf("the JSON has %s percent answered", percentages)
	}
	html := render(t, report.HTML)
	escapesNames := strings.Contains(html, "&lt;b&gt;")
	rejectedAValue := strings.Contains(html, "ZgotmplZ") // html/template puts this in place of an unsafe one.
	linksOut := strings.Contains(html, "http")
	if !escapesNames || rejectedAValue || linksOut {
		t.Error(html)
	}
}

func TestPrefixesAndInnerRoutesAreDrilled(t *testing.T) {
	report := run(t, Plan{Model: "gpt-9", Only: Names()[:1], Duration: time.Minute}, `
models:
  "gpt-*": {provider: p, fallback: chat, params: {max_output: 11}}
  east: {provider: p, disabled: true}
  west: {provider: p}
routes: {chat: {models: [regions]}, regions: {models: [east, west], order: balanced}}
`)
	const want = `The model "gpt-*" misbehaves. Its fallbacks stay healthy: west. Left out as disabled: east.`
	if got := report.Summary(); !strings.Contains(got, want) {
		t.Errorf("the summary is %q", got)
	}
	if with := report.Drills[0].With; with.Answered != 100 {
		t.Errorf("with Weir: %+v", with)
	}
}

func TestTheLargestShareOfTheOuterRouteMisbehaves(t *testing.T) {
	report := run(t, Plan{Only: Names()[:1], Duration: time.Minute}, `
models:
  canary: {provider: p}
  main: {provider: p, weight: 99}
  spare: {provider: p, weight: 500}
routes: {a-split: {models: [canary, main], order: balanced}, chat: {models: [a-split, spare]}}
`)
	const want = `The model "main" misbehaves. Its fallbacks stay healthy: canary, spare. Shares by weight: main 99%, canary 1%.`
	if got := report.Summary(); report.Model != "chat" || !strings.Contains(got, want) {
		t.Errorf("the summary is %q", got)
	}
}

func TestLongAnswersTakeTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := Plan{
			Config:   weir.Config{Models: map[string]weir.Model{"m": {Price: &weir.Price{Output: 1}}}},
			Only:     []string{"flaky"},
			Rate:     5,
			Duration: time.Minute,
			Patience: time.Hour,
			Trace:    []Arrival{{Output: 8000}, {At: time.Second, Output: 8000}},
		}
		report, err := plan.Run(t.Context(), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		if with := report.Drills[0].With; with.Cost.Dollars() != 0.04 || with.P50 < 60 {
			t.Errorf("five answers of 8,000 tokens: %v", with.Cells())
		}
	})
}
