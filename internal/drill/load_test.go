package drill

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
)

// playOne runs one drill for a span, on a route of the named models. Each answer usually takes about 3 s.
func playOne(t *testing.T, name string, span time.Duration, policy weir.Policy, models ...string) Result {
	t.Helper()
	const answerTokens = 200
	plan := Plan{
		Config: weir.Config{
			Defaults: policy,
			Models:   map[string]weir.Model{},
			Routes:   map[string]weir.Route{"chat": {Models: models}},
		},
		Only:     []string{name},
		Rate:     30,
		Duration: span,
		Patience: 5 * time.Minute,
		Trace:    []Arrival{{Output: answerTokens}, {At: time.Second, Output: answerTokens}},
	}
	for _, model := range models {
		plan.Config.Models[model] = weir.Model{}
	}
	var result Result
	synctest.Test(t, func(t *testing.T) {
		report, err := plan.Run(t.Context(), io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		result = report.Drills[0]
	})
	return result
}

func wantFinding(t *testing.T, r Result, setting, says string) {
	t.Helper()
	matches := func(f Finding) bool { return f.Setting == setting && strings.Contains(f.Text, says) }
	if !slices.ContainsFunc(r.Findings, matches) {
		t.Errorf("no finding on %s says %q: %v", setting, says, r.Findings)
	}
}

func TestOverloadHasImpatientCallersAndTooLittleQuota(t *testing.T) {
	r := playOne(t, "overload", 10*time.Minute, weir.Policy{}, "m")
	for _, f := range []Figures{r.Without, r.With} {
		aboutTwoThirds := f.Answered > 60 && f.Answered < 75
		if !aboutTwoThirds || float64(f.P95) > overloadPatience.Seconds() {
			t.Errorf("want about two thirds answered, within %v: %v", overloadPatience, f.Cells())
		}
	}
	if r.Without.Wasted == 0 || r.Without.InVain != 0 {
		t.Errorf("the SDK's refused calls are wasted but not billed: %d wasted, %d billed", r.Without.Wasted, r.Without.InVain)
	}
}

func TestSlowNeedsAnotherModel(t *testing.T) {
	alone := playOne(t, "slow", time.Minute, weir.Policy{}, "m")
	wantFinding(t, alone, "routes.chat.models", "no other model")
	if alone.Verdict != Strained {
		t.Errorf("with every answer late and none lost, the verdict is %s", alone.Verdict)
	}

	r := playOne(t, "slow", 10*time.Minute, weir.Policy{}, "m", "spare")
	if r.With.Answered < 100 || r.With.P95 > r.Without.P95/2 || len(r.Findings) > 0 {
		t.Errorf("with a backup: %v against %v, and findings %v", r.With.Cells(), r.Without.Cells(), r.Findings)
	}
}

func TestSlowNamesADefenceThatIsOff(t *testing.T) {
	off := weir.Policy{Slow: weir.Slow{Disabled: new(true)}}
	wantFinding(t, playOne(t, "slow", 3*time.Minute, off, "m", "spare"), "models.m.slow.disabled", "never left")
}

func TestACutAnswerIsBilledInVain(t *testing.T) {
	sdk := playOne(t, "cut", time.Minute, weir.Policy{}, "m").Without
	if sdk.Broken == 0 || sdk.InVain != sdk.Broken {
		t.Errorf("%d were broken, and %d billed in vain", sdk.Broken, sdk.InVain)
	}
}
