package drill

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
)

// Finding names the setting behind a bad result.
type Finding struct {
	Setting string `json:"setting"`
	Text    string `json:"text"`
}

// symptoms is what the engine's events show of a drill.
type symptoms struct {
	mu       sync.Mutex      // guards the rest
	failures map[symptom]int // calls
	opened   int             // times that a breaker did
	stalled  int             // attempts
}

// symptom is why a call failed, and on which model.
type symptom struct{ reason, model string }

const (
	cutOff = "cut"  // after its first content
	left   = "left" // the caller's patience ran out while it queued
)

func newSymptoms() *symptoms { return &symptoms{failures: map[symptom]int{}} }

func (s *symptoms) observe(_ context.Context, e weir.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case e.Breaker == weir.BreakerOpen:
		s.opened++
	case e.Kind == weir.EventAttempt && e.Verdict == weir.Stalled:
		s.stalled++
	case e.Kind != weir.EventCall || e.Verdict == weir.OK:
	case e.Reason == string(weir.Abandoned) && e.Wait > e.Duration/2:
		s.failures[symptom{left, e.Model}]++
	case e.FirstToken > 0 && e.Verdict == weir.Transient:
		s.failures[symptom{cutOff, e.Model}]++
	case e.Reason == "upstream_failed":
		s.failures[symptom{string(weir.Transient), e.Model}]++
	default:
		s.failures[symptom{e.Reason, e.Model}]++
	}
}

// diagnose explains each kind of failure that cost one call in a hundred, the commonest first.
func (p *Plan) diagnose(s *scenario, seen *symptoms, o *Outcome) []Finding {
	findings := []Finding{}
	add := func(f Finding) {
		if i := slices.IndexFunc(findings, func(g Finding) bool { return g.Setting == f.Setting }); i >= 0 {
			findings[i].Text += " " + f.Text
		} else {
			findings = append(findings, f)
		}
	}
	for _, why := range slices.SortedFunc(maps.Keys(seen.failures), func(a, b symptom) int {
		return cmp.Or(seen.failures[b]-seen.failures[a], cmp.Compare(a.reason+a.model, b.reason+b.model))
	}) {
		if n := seen.failures[why]; 100*n >= len(o.calls) {
			f := p.explain(s, why, len(o.calls))
			f.Text = fmt.Sprintf("%d of %d calls %s", n, len(o.calls), f.Text)
			add(f)
		}
	}
	name := p.chain[0]
	m := p.Config.Models[name]
	if s.name == "flaky" && seen.opened > 0 && seen.failures[symptom{"circuit_open", p.shown(name)}]*100 < len(o.calls) {
		add(Finding{"models." + name + ".breaker", lockout(m.Breaker)})
	}
	if p95 := o.Latency(0.95); seen.stalled > 0 && p95 > 30*time.Second {
		add(Finding{"models." + name + ".timeouts", fmt.Sprintf("Answers took %v at the p95. %s", p95.Round(time.Second), timeouts(m))})
	}
	return findings
}

// shown returns a model's name in events.
func (p *Plan) shown(name string) string {
	if name == "*" {
		return p.Model
	}
	return name
}

func (p *Plan) explain(s *scenario, why symptom, calls int) Finding {
	name := why.model
	if !slices.Contains(p.chain, name) {
		name = p.chain[0]
	}
	m, at := p.Config.Models[name], "models."+name+"."
	switch down := s.name == "outage" || s.name == "blackhole"; {
	case why.reason == cutOff:
		return Finding{"routes." + cmp.Or(p.route, "NAME") + ".stream", "broke after their first words, and ended in an error. A route with stream: whole would have retried them."}
	case why.reason == "circuit_open" && !down:
		return Finding{at + "breaker", "were refused by an open breaker. " + lockout(m.Breaker)}
	case why.reason == string(weir.Abandoned):
		return Finding{at + "timeouts", fmt.Sprintf("hung until their callers left after %v. %s", p.Patience, timeouts(m))}
	case why.reason == "deadline_exceeded":
		return Finding{at + "deadline", fmt.Sprintf("ran out of their %v. %s", *m.Deadline, timeouts(m))}
	case why.reason == "queue_full":
		return Finding{at + "queue.max_requests", fmt.Sprintf("found the queue of %d full.", *m.Queue.MaxRequests)}
	case why.reason == left:
		return Finding{at + "queue.max_wait", fmt.Sprintf("waited until their callers left after %v. A shorter wait would have told them sooner.", p.Patience)}
	case why.reason == "rate_limited" && setting(m.Limits.RPD) > 0 && *m.Limits.RPD < calls:
		return Finding{at + "limits.rpd", fmt.Sprintf("came after the day's %d had been used.", *m.Limits.RPD)}
	case why.reason == "rate_limited":
		return Finding{at + "queue.max_wait", fmt.Sprintf("would have waited over %v for quota. A longer wait, more quota or another model would serve them.", *m.Queue.MaxWait)}
	case why.reason == string(weir.Throttled):
		return Finding{at + "retry.max_throttled", fmt.Sprintf("were still refused with a 429 when their %d retries or their wait of %v ran out.", *m.Retry.MaxThrottled, *m.Queue.MaxWait)}
	case down && len(p.chain) == 1 && why.reason == "circuit_open":
		return Finding{at + "fallback", "were refused by the open breaker, with no other model to go to."}
	case down && len(p.chain) == 1:
		return Finding{at + "fallback", "spent their retries, with no other model to go to."}
	case why.reason == "upstream_timeout":
		return Finding{at + "timeouts", fmt.Sprintf("timed out. %s", timeouts(m))}
	case why.reason == string(weir.Transient):
		return Finding{at + "retry.max_retries", fmt.Sprintf("failed for good, with %d retries allowed.", *m.Retry.MaxRetries)}
	}
	return Finding{at[:len(at)-1], "failed with " + why.reason + "."}
}

func lockout(b weir.Breaker) string {
	rule := fmt.Sprintf("%d failed calls in a row", setting(b.ConsecutiveFailures))
	switch {
	case b.FailureRate != nil:
		rule = fmt.Sprintf("%.0f%% of %d calls", 100**b.FailureRate, *b.Window)
	case b.ConsecutiveFailures == nil:
		return "The default breaker opened, after ten failures in a row."
	}
	return fmt.Sprintf("A breaker at %s, open for %v, locks out a provider that fails only one call in five. The default form does not.", rule, *b.OpenFor)
}

func timeouts(m weir.Model) string {
	first := "unset: 5m0s, or none on the last model"
	if m.Timeouts.FirstToken != nil {
		first = m.Timeouts.FirstToken.String()
	}
	return fmt.Sprintf("The timeout of an attempt is %v, and first_token is %s.", *m.Timeouts.Attempt, first)
}
