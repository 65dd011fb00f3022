package drill

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/prefix"
)

// slowP95 is the latency beyond which stalled attempts are reported, even if every call was answered.
const slowP95 = 30 * time.Second

// Finding names the setting behind a bad result. A result has at most one finding for each setting.
type Finding struct {
	Setting string `json:"setting"` // its path in the configuration, such as models.large.deadline
	Text    string `json:"text"`
}

// diagnose explains each kind of failure that cost one call in a hundred, the commonest first. It
// then adds what went wrong with the first model without failing many calls.
func (p *Plan) diagnose(s *scenario, seen *symptoms, o *Outcome) []Finding {
	calls := len(o.calls)
	common := func(why symptom) bool { return 100*seen.failedCalls[why] >= calls }

	findings := []Finding{} // The JSON report has an empty list, not null.
	for _, why := range seen.commonestFirst() {
		if common(why) {
			f := p.explain(s, why, calls)
			f.Text = fmt.Sprintf("%d of %d calls %s", seen.failedCalls[why], calls, f.Text)
			findings = merge(findings, f)
		}
	}

	name := p.firstModel()
	model := p.Config.Models[name]

	openedNeedlessly := s.flaky && seen.breakerOpenings > 0
	explainedAbove := common(symptom{cause: causeCircuitOpen, model: p.nameInEvents(name)})
	if openedNeedlessly && !explainedAbove {
		findings = merge(findings, Finding{
			Setting: modelSetting(name, "breaker"),
			Text:    describeLockout(model.Breaker),
		})
	}

	p95 := o.Latency(0.95)
	if seen.stalledAttempts > 0 && p95 > slowP95 {
		findings = merge(findings, Finding{
			Setting: modelSetting(name, "timeouts"),
			Text:    fmt.Sprintf("Answers took %v at the p95. %s", p95.Round(time.Second), describeTimeouts(model)),
		})
	}
	if s.slow && p95 > slowP95 {
		f := p.explainSlowness()
		f.Text = fmt.Sprintf("Answers took %v at the p95, %s", p95.Round(time.Second), f.Text)
		findings = merge(findings, f)
	}
	return findings
}

// explainSlowness names the setting that left calls on the first model while it was slow. The finding's
// text ends a sentence.
func (p *Plan) explainSlowness() Finding {
	name := p.firstModel()
	model := p.Config.Models[name]
	switch {
	case len(p.chain) == 1:
		return Finding{Setting: modelSetting(name, "fallback"), Text: "with no other model to go to."}
	case *model.Slow.Disabled:
		return Finding{Setting: modelSetting(name, "slow.disabled"), Text: "on a model that is never left for being slow."}
	default:
		return Finding{Setting: modelSetting(name, "timeouts"), Text: "on the slow model. " + describeTimeouts(model)}
	}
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

// explain names the setting behind a symptom, in a drill of so many calls. The finding's text
// completes a sentence that begins "12 of 180 calls".
func (p *Plan) explain(s *scenario, why symptom, calls int) Finding {
	name := why.model
	if !slices.Contains(p.chain, name) {
		// The event names no model, or it names one that a prefix stood for.
		name = p.firstModel()
	}
	model := p.Config.Models[name]
	blame := func(key, format string, args ...any) Finding {
		return Finding{Setting: modelSetting(name, key), Text: fmt.Sprintf(format, args...)}
	}

	dailyLimit := orZero(model.Limits.RPD)
	overDailyLimit := dailyLimit > 0 && calls > dailyLimit
	nowhereToGo := s.outage && len(p.chain) == 1
	foundNoRoom := why.cause == causeRateLimited || why.cause == causeLeftQueue || why.cause == causeThrottled
	patience := s.patience(p.Patience)

	switch {
	case s.impatient && foundNoRoom && !overDailyLimit:
		// No wait or number of retries would have helped, because the callers do not stay for them.
		return blame("fallback", "found no quota in the %v that their callers wait. More quota or another model would serve them.", patience)
	case s.impatient && why.cause == causeAbandoned:
		return blame("queue.max_wait", "were still being answered when their callers left after %v.", patience)
	case s.slow && why.cause == causeAbandoned:
		f := p.explainSlowness()
		f.Text = fmt.Sprintf("lost their callers after %v, %s", patience, f.Text)
		return f
	case why.cause == causeCutOff:
		return Finding{
			Setting: "routes." + cmp.Or(p.route, "NAME") + ".stream",
			Text: "broke after their first words, and ended in an error. " +
				"A route with stream: whole would have retried them.",
		}
	case why.cause == causeCircuitOpen && !s.outage:
		return blame("breaker", "were refused by an open breaker. %s", describeLockout(model.Breaker))
	case why.cause == causeAbandoned:
		return blame("timeouts", "hung until their callers left after %v. %s", patience, describeTimeouts(model))
	case why.cause == causeDeadline:
		return blame("deadline", "ran out of their %v. %s", *model.Deadline, describeTimeouts(model))
	case why.cause == causeQueueFull:
		return blame("queue.max_requests", "found the queue of %d full.", *model.Queue.MaxRequests)
	case why.cause == causeLeftQueue:
		return blame("queue.max_wait",
			"waited until their callers left after %v. A shorter wait would have told them sooner.", patience)
	case why.cause == causeRateLimited && overDailyLimit:
		return blame("limits.rpd", "came after the day's %d had been used.", dailyLimit)
	case why.cause == causeRateLimited:
		return blame("queue.max_wait",
			"would have waited over %v for quota. A longer wait, more quota or another model would serve them.",
			*model.Queue.MaxWait)
	case why.cause == causeThrottled:
		return blame("retry.max_throttled",
			"were still refused with a 429 when their %d retries or their wait of %v ran out.",
			*model.Retry.MaxThrottled, *model.Queue.MaxWait)

	// During an outage no timeout or number of retries would have helped, so the lack of a fallback
	// is blamed before they are.
	case nowhereToGo && why.cause == causeCircuitOpen:
		return blame("fallback", "were refused by the open breaker, with no other model to go to.")
	case nowhereToGo:
		return blame("fallback", "spent their retries, with no other model to go to.")
	case why.cause == causeUpstreamTimeout:
		return blame("timeouts", "timed out. %s", describeTimeouts(model))
	case why.cause == causeTransient:
		return blame("retry.max_retries", "failed for good, with %d retries allowed.", *model.Retry.MaxRetries)
	default:
		return Finding{Setting: "models." + name, Text: fmt.Sprintf("failed with %s.", why.cause)}
	}
}

func modelSetting(model, key string) string { return "models." + model + "." + key }

// describeLockout says why a breaker opened on a provider that mostly worked.
func describeLockout(b weir.Breaker) string {
	var rule string
	switch {
	case b.FailureRate != nil:
		percent := *b.FailureRate * 100
		rule = fmt.Sprintf("%.0f%% of %d calls", percent, *b.Window)
	case b.ConsecutiveFailures != nil:
		rule = fmt.Sprintf("%d failed calls in a row", *b.ConsecutiveFailures)
	default:
		return "The default breaker opened, after ten failures in a row."
	}
	return fmt.Sprintf("A breaker at %s, open for %v, locks out a provider that fails only one call in five. "+
		"The default form does not.", rule, *b.OpenFor)
}

func describeTimeouts(m weir.Model) string {
	firstToken := "unset: 5m0s, or none on the last model"
	if m.Timeouts.FirstToken != nil {
		firstToken = m.Timeouts.FirstToken.String()
	}
	return fmt.Sprintf("The timeout of an attempt is %v, and first_token is %s.", *m.Timeouts.Attempt, firstToken)
}
