package weir

import (
	"testing"
	"time"

	"github.com/weir/weir/internal/wire/fault"
)

func TestTriage(t *testing.T) {
	badRequest := fault.Fault{Verdict: fault.CallerFault, Scope: fault.OfRequest}
	blamesUsage := fault.Fault{Verdict: fault.CallerFault, Scope: fault.OfRequest, UsageField: true}
	overloaded := fault.Fault{Verdict: fault.Transient, Scope: fault.OfModel}
	tests := []struct {
		fault      fault.Fault
		oneShot    bool
		askedUsage bool
		want       diagnosis
	}{
		{fault: fault.Fault{Verdict: fault.Abandoned, Scope: fault.OfCaller}, want: callerLeft},
		{fault: overloaded, oneShot: true, want: unsafeToRepeat},
		{fault: blamesUsage, askedUsage: true, want: usageRefused},
		{fault: blamesUsage, want: requestAtFault},
		{fault: badRequest, askedUsage: true, want: requestAtFault},
		{fault: fault.Fault{Verdict: fault.CallerFault, Scope: fault.OfPairing}, want: wrongModel},
		{fault: fault.Fault{Verdict: fault.TooLarge, Scope: fault.OfPairing}, want: wrongModel},
		{fault: overloaded, want: mayBeCured},
	}
	for _, tt := range tests {
		if got := triage(&tt.fault, !tt.oneShot, tt.askedUsage); got != tt.want {
			t.Errorf("%+v: got %q", tt, got)
		}
	}
}

func TestShouldRetry(t *testing.T) {
	fallback := func(s *setback) { s.hasFallback = true }
	throttled := func(s *setback) { s.verdict = fault.Throttled }
	noRetries := func(s *setback) { s.retriesLeft = false }
	forbidden := func(s *setback) { s.noRetry = true }
	hint := func(d time.Duration) func(*setback) { return func(s *setback) { s.hint = d } }
	backoff := func(d time.Duration) func(*setback) { return func(s *setback) { s.backoff = d } }
	type changes = []func(*setback)

	tests := []struct {
		changes changes
		reason  retryReason
		state   candidateState
	}{
		{nil, retryAllowed, eligible},
		{changes{noRetries}, noRetriesLeft, spent},
		{changes{noRetries, fallback}, noRetriesLeft, setAside},
		{changes{noRetries, fallback, throttled}, noRetriesLeft, spent},
		{changes{func(s *setback) { s.unsent = true }}, ownTrouble, spent},
		{changes{forbidden, fallback}, serverForbids, spent},
		{changes{func(s *setback) { s.breakerOpen = true }}, breakerOpen, spent},
		{changes{backoff(time.Minute)}, pastDeadline, spent},
		{changes{hint(31 * time.Second)}, pastMaxWait, spent},
		{changes{hint(30 * time.Second)}, retryAllowed, eligible},
		{changes{hint(4 * time.Second), fallback}, fallbackSooner, setAside},
		{changes{backoff(4 * time.Second), fallback}, retryAllowed, eligible},
		{changes{backoff(4 * time.Second), fallback, throttled}, throttledTooLong, lastResort},
		{changes{hint(3 * time.Second), fallback, throttled}, retryAllowed, eligible},
	}
	for _, tt := range tests {
		s := setback{
			verdict:       fault.Transient,
			retriesLeft:   true,
			timeLeft:      time.Minute,
			queueTimeLeft: 30 * time.Second,
			spillTimeLeft: 3 * time.Second,
		}
		for _, change := range tt.changes {
			change(&s)
		}
		reason := shouldRetry(s)
		state := stateAfter(reason, s, eligible)
		if reason != tt.reason || state != tt.state {
			t.Errorf("%+v: got %q and %q, want %q and %q", s, reason, state, tt.reason, tt.state)
		}
	}
}
