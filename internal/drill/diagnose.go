package drill

import (
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir/internal/prefix"
)

// slowP95 is the latency beyond which its cause is reported, even if every call was answered.
const slowP95 = 30 * time.Second

// Finding names the setting behind a bad result, and what to change. A result has at most one for each setting.
type Finding struct {
	Setting string `json:"setting"` // its path in the configuration, such as models.large.deadline
	Text    string `json:"text"`
	Change  Change `json:"change"`
}

// isMany reports whether some calls are enough to matter, which is one in a hundred.
func isMany(some, calls int) bool { return 100*some >= calls }

// diagnose explains the commonest kind of failure if many calls failed, and any other kind that cost many by
// itself. It then adds what went wrong with the first model without failing many calls.
func (p *Plan) diagnose(s *scenario, seen *symptoms, o *Outcome) []Finding {
	calls := len(o.calls)

	var explanations []Finding
	failed := map[Finding]int{} // Symptoms that have the same explanation are counted together.
	for _, why := range seen.commonestFirst() {
		f := p.explain(s, why, calls)
		if failed[f] == 0 {
			explanations = append(explanations, f)
		}
		failed[f] += seen.failedCalls[why]
	}

	findings := []Finding{} // The JSON report has an empty list, not null.
	for rank, f := range explanations {
		if isMany(failed[f], calls) || rank == 0 && isMany(calls-o.Answered, calls) {
			f.Text = fmt.Sprintf("%d of %d calls %s", failed[f], calls, f.Text)
			findings = merge(findings, f)
		}
	}

	// A shorter timeout tells callers sooner, but only another model answers them during an outage.
	lacksModel := s.outage && len(p.chain) == 1 && isMany(calls-o.Answered, calls)
	if lacksModel && !slices.ContainsFunc(findings, func(f Finding) bool { return f.Setting == p.fallbackSetting() }) {
		findings = append(findings, Finding{
			Setting: p.fallbackSetting(),
			Text:    "While the model served nothing, its calls had no other model to go to.",
			Change:  p.addModel(),
		})
	}

	name := p.firstModel()
	openedNeedlessly := s.flaky && seen.breakerOpenings > 0
	explainedAbove := isMany(seen.failedCalls[symptom{cause: causeCircuitOpen, model: p.nameInEvents(name)}], calls)
	if openedNeedlessly && !explainedAbove {
		findings = merge(findings, Finding{
			Setting: modelSetting(name, "breaker"),
			Text:    describeLockout(p.Config.Models[name].Breaker),
			Change:  p.mendBreaker(name),
		})
	}

	if p95 := o.Latency(0.95); p95 > slowP95 {
		if f, explained := p.explainLateness(s, seen, o.Answered); explained {
			f.Text = fmt.Sprintf("Answers took %v at the p95, %s", p95.Round(time.Second), f.Text)
			findings = merge(findings, f)
		}
	}
	return findings
}

// merge adds f to the findings, or its text to the finding that already names its setting.
func merge(findings []Finding, f Finding) []Finding {
	for i := range findings {
		if findings[i].Setting == f.Setting {
			findings[i].Text += " " + f.Text
			return findings
		}
	}
	return append(findings, f)
}

// nameInEvents returns the name that events give to a configured model. For a prefix, that is the
// name that was called.
func (p *Plan) nameInEvents(name string) string {
	if prefix.Is(name) {
		return p.Model
	}
	return name
}

func modelSetting(model, key string) string { return "models." + model + "." + key }
