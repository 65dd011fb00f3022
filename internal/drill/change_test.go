package drill

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
)

// merged returns a file's settings with a change's laid over them, as a user would do it.
func merged(t *testing.T, settings, change string) string {
	t.Helper()
	var file, edit map[string]any
	if err := cmp.Or(yaml.Unmarshal([]byte(settings), &file), yaml.Unmarshal([]byte(change), &edit)); err != nil {
		t.Fatalf("%v in:\n%s", err, change)
	}
	layOver(file, edit)
	text, err := yaml.Marshal(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func layOver(file, edit map[string]any) {
	for key, value := range edit {
		old, hadSection := file[key].(map[string]any)
		if section, isSection := value.(map[string]any); isSection && hadSection {
			layOver(old, section)
		} else {
			file[key] = value
		}
	}
}

// Each bad result names its setting, and its change, once merged into the file, loses fewer than half as many calls.
func TestTheSettingIsNamedAndItsChangeHelps(t *testing.T) {
	const (
		spare = "any: {models: [spare]}"
		blind = "fallback: any, slow: {disabled: true}" // Only a timeout takes its calls to the spare.
	)
	for _, tt := range []struct {
		drill   string
		span    time.Duration // zero for the default
		name    string        // of the model that is called, if not m
		model   string        // its settings
		routes  string
		setting string
		says    string
		advice  string // for a change that cannot be written out, or saves no call by itself
	}{
		{
			drill:   "flaky",
			span:    10 * time.Minute,
			model:   "retry: {max_retries: 0}, breaker: {failure_rate: 0.5, window: 10, open_for: 30s}",
			setting: "models.m.breaker",
			says:    "50% of 10 calls, open for 30s, locks out",
			advice:  "Remove failure_rate and window",
		},
		{drill: "flaky", model: "retry: {max_retries: 0}", setting: "models.m.retry.max_retries", says: "0 retries"},
		{drill: "flaky", model: "timeouts: {attempt: 100ms, first_token: 100ms}", setting: "models.m.timeouts", says: "100ms"},
		{drill: "overload", model: "name: m", setting: "models.m.fallback", says: "no quota in the 30s"},
		{drill: "outage", model: "name: m", setting: "models.m.fallback", says: "no other model"},
		{drill: "outage", model: "name: m", routes: "help desk: {models: [m]}", name: "help desk", setting: "routes.help desk.models", says: "no other model"},
		{drill: "blackhole", model: "name: m", setting: "models.m.fallback", says: "no other model"},
		{drill: "blackhole", model: "name: m", setting: "models.m.timeouts", says: "attempt is 10m0s", advice: "silent attempt"},
		{drill: "blackhole", model: "deadline: 20s", setting: "models.m.deadline", says: "20s", advice: "silent attempt"},
		{drill: "blackhole", model: blind, routes: spare, setting: "models.m.timeouts", says: "attempt is 10m0s"},
		{drill: "blackhole", model: blind + ", deadline: 20s", routes: spare, setting: "models.m.deadline", says: "20s"},
		{drill: "outage", model: "name: m", name: "x-1", setting: "models.x-*.fallback", says: "no other model"},
		{drill: "flaky", model: "limits: {rpd: 50}", setting: "models.m.limits.rpd", says: "day's 50"},
		{drill: "cut", model: "name: m", setting: "routes.m.stream", says: "after their first words"},
		{drill: "cut", model: "name: m", name: "x-1", setting: "routes.x-1.stream", says: "after their first words", advice: `copy that model under the name "x-1"`},
		{drill: "cut", model: "fallback: any", routes: spare, setting: "routes.any.stream", says: "after their first words"},
		{drill: "surge", model: "limits: {rpm: 100}, queue: {max_wait: 5s}", setting: "models.m.queue.max_wait", says: "5s"},
		{drill: "surge", model: "limits: {rpm: 100}, queue: {max_requests: 5}", setting: "models.m.queue.max_requests", says: "of 5"},
	} {
		t.Run(tt.drill+" "+tt.setting, func(t *testing.T) {
			plan := Plan{Model: cmp.Or(tt.name, "m"), Only: []string{tt.drill}, MinAnswered: 99, Duration: tt.span}
			settings := `models: {m: {provider: p, ` + tt.model + `}, spare: {provider: p}, "x-*": {provider: p}}` + "\nroutes: {" + tt.routes + "}"
			report := run(t, plan, settings)
			before := report.Drills[0]
			i := slices.IndexFunc(before.Findings, func(f Finding) bool {
				return f.Setting == tt.setting && strings.Contains(f.Text, tt.says)
			})
			if i < 0 || report.Err() == nil {
				t.Fatalf("the findings are %v, and the error %v", before.Findings, report.Err())
			}

			change := before.Findings[i].Change
			if tt.advice != "" {
				if !strings.Contains(change.Advice, tt.advice) {
					t.Errorf("the change is %+v", change)
				}
				return
			}
			after := run(t, plan, merged(t, settings, change.YAML)).Drills[0]
			if lost, stillLost := 100-before.With.Answered, 100-after.With.Answered; stillLost >= lost/2 {
				t.Errorf("%.1f%% were lost, and then %.1f%% with:\n%s", lost, stillLost, change.YAML)
			}
		})
	}
}
