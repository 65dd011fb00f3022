package drill

import (
	"fmt"
	"slices"

	"github.com/weir/weir"
)

// This file says which setting is behind one symptom. Which symptoms are worth a finding is in diagnose.go.

// explain names the setting behind a symptom, in a drill of so many calls. The finding's text
// completes a sentence that begins "12 of 180 calls".
func (p *Plan) explain(s *scenario, why symptom, calls int) Finding {
	name := why.model
	if !slices.Contains(p.chain, name) {
		// The event names no model, or it names one that a prefix stood for.
		name = p.firstModel()
	}
	model := p.Config.Models[name]
	blame := func(key string, change Change, format string, args ...any) Finding {
		return Finding{Setting: modelSetting(name, key), Text: fmt.Sprintf(format, args...), Change: change}
	}
	lacksModel := func(format string, args ...any) Finding {
		return Finding{Setting: p.fallbackSetting(), Text: fmt.Sprintf(format, args...), Change: p.addModel()}
	}
	raise := func(advice, setting string, value any) Change {
		return Change{Advice: advice, YAML: set("models", name, fmt.Sprintf(setting, value))}
	}

	dailyLimit := orZero(model.Limits.RPD)
	overDailyLimit := dailyLimit > 0 && calls > dailyLimit
	nowhereToGo := s.outage && len(p.chain) == 1
	foundNoRoom := why.cause == causeRateLimited || why.cause == causeLeftQueue || why.cause == causeThrottled
	patience := s.patience(p.Patience)
	maxWait := *model.Queue.MaxWait
	couldWaitLonger := maxWait > 0 && maxWait < advisedWait(patience)
	waitsTooLong := maxWait == 0 || maxWait > advisedWait(patience)

	switch {
	case s.impatient && foundNoRoom && !overDailyLimit:
		// No wait or number of retries would have helped, because the callers do not stay for them.
		return lacksModel("found no quota in the %v that their callers wait.", patience)
	case s.impatient && why.cause == causeAbandoned && waitsTooLong:
		return blame("queue.max_wait", fitWait(name, patience), "were still being answered when their callers left after %v.", patience)
	case s.slow && why.cause == causeAbandoned:
		f := p.explainSlowness()
		f.Text = fmt.Sprintf("lost their callers after %v, %s", patience, f.Text)
		return f
	case why.cause == causeCutOff:
		return Finding{
			Setting: "routes." + p.streamRoute() + ".stream",
			Text:    "broke after their first words, and ended in an error.",
			Change:  p.holdStreams(),
		}
	case why.cause == causeCircuitOpen && !s.outage:
		return blame("breaker", p.mendBreaker(name), "were refused by an open breaker. %s", describeLockout(model.Breaker))
	case why.cause == causeAbandoned:
		return blame("timeouts", p.fitTimeouts(name, tooLate), "hung until their callers left after %v. %s", patience, describeTimeouts(model))
	case why.cause == causeDeadline:
		return blame("deadline", p.meetDeadline(name, patience), "ran out of their %v. %s", *model.Deadline, describeTimeouts(model))
	case why.cause == causeQueueFull:
		change := raise("Let the queue hold all that arrive.", "queue: {max_requests: %d}", max(calls, 2**model.Queue.MaxRequests))
		return blame("queue.max_requests", change, "found the queue of %d full.", *model.Queue.MaxRequests)
	case why.cause == causeLeftQueue && waitsTooLong:
		return blame("queue.max_wait", fitWait(name, patience),
			"waited until their callers left after %v. A shorter wait would have told them sooner.", patience)
	case why.cause == causeRateLimited && overDailyLimit:
		return blame("limits.rpd", p.addModel(), "came after the day's %d had been used.", dailyLimit)
	case why.cause == causeRateLimited && couldWaitLonger:
		return blame("queue.max_wait", fitWait(name, patience), "would have waited over %v for quota.", maxWait)
	case why.cause == causeRateLimited, why.cause == causeLeftQueue:
		return lacksModel("found no quota in the %v that their callers wait.", patience)
	case why.cause == causeThrottled:
		change := raise("Allow more retries after a 429.", "retry: {max_throttled: %d}", max(10, 2**model.Retry.MaxThrottled))
		return blame("retry.max_throttled", change,
			"were still refused with a 429 when their %d retries or their wait of %v ran out.", *model.Retry.MaxThrottled, maxWait)

	// During an outage no timeout or number of retries would have helped, so the lack of a fallback
	// is blamed before they are.
	case nowhereToGo && why.cause == causeCircuitOpen:
		return lacksModel("were refused by the open breaker, with no other model to go to.")
	case nowhereToGo:
		return lacksModel("spent their retries, with no other model to go to.")
	case why.cause == causeUpstreamTimeout:
		return blame("timeouts", p.fitTimeouts(name, tooSoon), "timed out. %s", describeTimeouts(model))
	case why.cause == causeTransient:
		change := raise("Allow more retries.", "retry: {max_retries: %d}", max(3, *model.Retry.MaxRetries+2))
		return blame("retry.max_retries", change, "failed for good, with %d retries allowed.", *model.Retry.MaxRetries)
	default:
		return Finding{Setting: "models." + name, Text: fmt.Sprintf("failed with %s.", why.cause), Change: p.addModel()}
	}
}

// explainLateness names the setting that made answers late, unless they were only long. The finding's text ends
// a sentence.
func (p *Plan) explainLateness(s *scenario, seen *symptoms, answered int) (f Finding, explained bool) {
	name := p.firstModel()
	model := p.Config.Models[name]
	waitsReachP95 := 20*seen.heldUpAnswers >= answered
	switch {
	case s.slow:
		return p.explainSlowness(), true
	case seen.stalledAttempts > 0:
		fault := tooSoon
		if s.outage {
			fault = tooLate
		}
		text := "after attempts that timed out. " + describeTimeouts(model)
		return Finding{Setting: modelSetting(name, "timeouts"), Text: text, Change: p.fitTimeouts(name, fault)}, true
	case !waitsReachP95:
		return Finding{}, false
	case len(p.chain) > 1 && s.outage && *model.Retry.BeforeFallback > 1:
		return Finding{
			Setting: modelSetting(name, "retry.before_fallback"),
			Text:    fmt.Sprintf("since a call makes %d retries before it tries another model.", *model.Retry.BeforeFallback),
			Change:  Change{Advice: "Fall back after one retry.", YAML: set("models", name, "retry: {before_fallback: 1}")},
		}, true
	case len(p.chain) > 1 && *model.Queue.SpillAfter > slowP95/2:
		return Finding{
			Setting: modelSetting(name, "queue.spill_after"),
			Text:    fmt.Sprintf("since a call queues for %v before it tries another model.", *model.Queue.SpillAfter),
			Change:  Change{Advice: "Leave a full model sooner.", YAML: set("models", name, "queue: {spill_after: 3s}")},
		}, true
	}
	return Finding{Setting: p.fallbackSetting(), Text: "mostly in waiting for a model that could take them.", Change: p.addModel()}, true
}

// explainSlowness names the setting that left calls on the first model while it was slow. The finding's
// text ends a sentence.
func (p *Plan) explainSlowness() Finding {
	name := p.firstModel()
	model := p.Config.Models[name]
	switch {
	case len(p.chain) == 1:
		return Finding{Setting: p.fallbackSetting(), Text: "with no other model to go to.", Change: p.addModel()}
	case *model.Slow.Disabled:
		return Finding{
			Setting: modelSetting(name, "slow.disabled"),
			Text:    "on a model that is never left for being slow.",
			Change:  Change{Advice: "Let calls leave it while it is slow.", YAML: set("models", name, "slow: {disabled: false}")},
		}
	default:
		text := "on the slow model. " + describeTimeouts(model)
		return Finding{Setting: modelSetting(name, "timeouts"), Text: text, Change: p.fitTimeouts(name, tooLate)}
	}
}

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
