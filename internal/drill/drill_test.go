package drill

import (
	"cmp"
	"io"
	"slices"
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
	p.Patience = 5 * time.Minute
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
		if len(d.Findings) > 0 {
			t.Errorf("%s: there are findings: %v", d.Name, d.Findings)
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

func TestTheSettingIsNamed(t *testing.T) {
	for _, tt := range []struct {
		drill   string
		model   string // the settings of the only model
		setting string
		says    string
	}{
		{
			drill:   "flaky",
			model:   "retry: {max_retries: 0}, breaker: {failure_rate: 0.5, window: 10, open_for: 30s}",
			setting: "models.m.breaker",
			says:    "50% of 10 calls, open for 30s, locks out",
		},
		{drill: "flaky", model: "retry: {max_retries: 0}", setting: "models.m.retry.max_retries", says: "0 retries"},
		{drill: "overload", model: "name: m", setting: "models.m.fallback", says: "no quota in the 30s"},
		{drill: "outage", model: "name: m", setting: "models.m.fallback", says: "no other model"},
		{drill: "blackhole", model: "name: m", setting: "models.m.timeouts", says: "attempt is 10m0s"},
		{drill: "blackhole", model: "deadline: 20s", setting: "models.m.deadline", says: "20s"},
		{drill: "flaky", model: "limits: {rpd: 50}", setting: "models.m.limits.rpd", says: "day's 50"},
		{drill: "cut", model: "name: m", setting: "routes.NAME.stream", says: "stream: whole"},
		{
			drill:   "surge",
			model:   "limits: {rpm: 100}, queue: {max_wait: 5s}",
			setting: "models.m.queue.max_wait",
			says:    "5s",
		},
		{
			drill:   "surge",
			model:   "limits: {rpm: 100}, queue: {max_requests: 5}",
			setting: "models.m.queue.max_requests",
			says:    "of 5",
		},
	} {
		plan := Plan{Only: []string{tt.drill}, MinAnswered: 99, Duration: 10 * time.Minute}
		report := run(t, plan, "models: {m: {provider: p, "+tt.model+"}}")
		findings := report.Drills[0].Findings
		found := slices.ContainsFunc(findings, func(f Finding) bool {
			return f.Setting == tt.setting && strings.Contains(f.Text, tt.says)
		})
		if !found || report.Err() == nil {
			t.Errorf("%s with %s: %v, %v", tt.drill, tt.model, findings, report.Err())
		}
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
