package drill

import (
	"bytes"
	"cmp"
	"fmt"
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

const providers = "providers: {p: {base_url: 'https://api.openai.com/v1', api_key: k}, q: {base_url: 'https://api.anthropic.com/v1'}}\n"

func run(t *testing.T, p Plan, settings string) (report *Report) {
	t.Helper()
	f, err := config.Parse("weir.yaml", []byte(providers+settings), nil)
	if err != nil {
		t.Fatal(err)
	}
	p.Config, p.Patience, p.Rate, p.Trace = f.Config, 5*time.Minute, cmp.Or(p.Rate, 60), GenerateTrace(5000, 1)
	for i := range p.Trace { // long enough to be cut, and quick to simulate
		p.Trace[i].Input, p.Trace[i].Output = 1, 12
	}
	synctest.Test(t, func(t *testing.T) {
		if report, err = p.Run(t.Context(), io.Discard); err != nil {
			t.Fatal(err)
		}
	})
	return report
}

func TestASoundConfiguration(t *testing.T) {
	report := run(t, Plan{MinAnswered: 100, Rate: 20}, `
defaults: {timeouts: {first_token: 5s, attempt: 20s}}
models: {"<b>": {provider: p, price: {input: 1, output: 1}}, spare: {provider: q}}
routes: {chat: {models: ["<b>", spare], stream: whole}}`)
	for _, d := range report.Drills {
		if d.Without.Answered == 100 && d.Name != "flaky" || len(d.Findings) > 0 || d.With.Broken > 0 || d.With.Cost == 0 || (d.Without.Broken > 0) != (d.Name == "cut") {
			t.Errorf("%s: %v, then %v: %v", d.Name, d.Without.Cells(), d.With.Cells(), d.Findings)
		}
	}
	var table, data, page bytes.Buffer
	if err := report.Err(); err != nil || report.Table(&table) != nil || report.JSON(&data) != nil || report.HTML(&page) != nil {
		t.Fatal(err)
	}
	if strings.Count(table.String(), "100.0%") < 6 || gjson.Get(data.String(), "drills.#.with_weir.answered_percent").Raw != "[100,100,100,100,100,100]" {
		t.Errorf("%s\n%.500s", &table, &data)
	}
	if html := page.String(); !strings.Contains(html, "&lt;b&gt;") || strings.Contains(html, "ZgotmplZ") || strings.Contains(html, "http") {
		t.Error(html)
	}
}

func TestTheSettingIsNamed(t *testing.T) {
	for _, tt := range []struct{ drill, model, setting, says string }{
		{"flaky", "retry: {max_retries: 0}, breaker: {failure_rate: 0.5, window: 10, open_for: 30s}", "models.m.breaker", "50% of 10 calls, open for 30s, locks out"},
		{"flaky", "retry: {max_retries: 0}", "models.m.retry.max_retries", "0 retries"},
		{"outage", "name: m", "models.m.fallback", "no other model"},
		{"blackhole", "name: m", "models.m.timeouts", "attempt is 10m0s"},
		{"blackhole", "deadline: 20s", "models.m.deadline", "20s"},
		{"flaky", "limits: {rpd: 50}", "models.m.limits.rpd", "day's 50"},
		{"cut", "name: m", "routes.NAME.stream", "stream: whole"},
		{"surge", "limits: {rpm: 100}, queue: {max_wait: 5s}", "models.m.queue.max_wait", "5s"},
		{"surge", "limits: {rpm: 100}, queue: {max_requests: 5}", "models.m.queue.max_requests", "of 5"},
	} {
		report := run(t, Plan{Only: []string{tt.drill}, MinAnswered: 99, Duration: 10 * time.Minute}, "models: {m: {provider: p, "+tt.model+"}}")
		found := slices.ContainsFunc(report.Drills[0].Findings, func(f Finding) bool { return f.Setting == tt.setting && strings.Contains(f.Text, tt.says) })
		if !found || report.Err() == nil {
			t.Errorf("%s with %s: %v, %v", tt.drill, tt.model, report.Drills[0].Findings, report.Err())
		}
	}
}

func TestLongAnswersTakeTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := Plan{Only: []string{"flaky"}, Rate: 5, Duration: time.Minute, Patience: time.Hour, Trace: []Arrival{{Output: 8000}, {At: time.Second, Output: 8000}}}
		p.Config.Models = map[string]weir.Model{"m": {Price: &weir.Price{Output: 1}}}
		report, err := p.Run(t.Context(), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		if with := report.Drills[0].With; with.Cost.Dollars() != 0.04 || with.P50 < 60 {
			t.Errorf("five answers of 8,000 tokens: %v", with.Cells())
		}
	})
}

var traces = map[string]string{
	"time,in,out\n12.5,3,4\n10,1,2\n": "[{0s 1 2 false} {2.5s 3 4 false}]",
	"\ufeffTIMESTAMP,a,b\r\n2023-11-16 18:15:46.5,1,2,x\r\n\r\n2023-11-16T18:15:49Z, 3, 4": "[{0s 1 2 false} {2.5s 3 4 false}]",
	"2026-01-31T10:00:00+00:00,1,2\n2026-01-31 11:00:02.5+01:00,3,4":                       "[{0s 1 2 false} {2.5s 3 4 false}]",
	"t,i,o\n1,2,3\n2,x,3\n": "line 3: tokens must be",
	"t;i;o\n1;2;3\n":        "line 2: a row needs",
	"1,2,3\nsoon,2,3\n":     "line 2: the time",
	"1,2,3\n1,2,3\n":        "a trace needs requests at two different times",
}

func TestReadTrace(t *testing.T) {
	for text, want := range traces {
		trace, err := ReadTrace(strings.NewReader(text))
		if got := fmt.Sprint(trace, err); !strings.Contains(got, want) {
			t.Errorf("%q: %s", text, got)
		}
	}
}

func FuzzReadTrace(f *testing.F) {
	for text := range traces {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if trace, err := ReadTrace(strings.NewReader(text)); err == nil {
			if arrivals := Stretch(trace, 60, time.Minute); len(arrivals) == 0 || len(arrivals) > 61+len(trace) || arrivals[0].At != 0 {
				t.Fatalf("%v became %v", trace, arrivals)
			}
		}
	})
}
