package admit

import (
	"math"
	"testing"
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

func TestStatedRule(t *testing.T) {
	const s, minute = time.Second, time.Minute
	for _, tt := range []struct {
		name             string
		unit             Unit
		limit, remaining float64
		reset            time.Duration

		period time.Duration
		burst  float64
		window bool
	}{
		{"what remains may go at once", Requests, 5000, 4999, 12 * time.Millisecond, minute, 5000, false},
		{"however little that is", Requests, 3, 2, 20 * s, minute, 3, false},
		{"what remains bounds the burst", Requests, 6000, 9, 10 * time.Millisecond, minute, 100, false},
		{"tokens go a minute's worth at once", Tokens, 30000, 29000, 2 * s, minute, 30000, false},
		{"a bucket far smaller than its limit", Tokens, 4_500_000, 75_000, s, minute, 150_000, false},
		{"a daily allowance", Requests, 1000, 999, 86400 * time.Millisecond, day, 1000, false},
		{"a spent daily allowance", Requests, 50, 0, 6 * time.Hour, 6 * time.Hour, 50, false},
		{"a minute's limit in debt", Tokens, 30000, 0, 65 * s, minute, 30000, false},
		{"a counter that resets each minute", Tokens, 30000, 29000, 50 * s, minute, 30000, false},
		{"no reset", Tokens, 30000, 100, -1, minute, 30000, false},
		{"only a limit", Tokens, 30000, -1, -1, minute, 30000, false},
		{"nothing left and nothing to wait for", Tokens, 6000, 0, 0, minute, 100, false},
		{"a reset years away", Tokens, 6000, 5999, 10000 * time.Hour, day, 6000, false},
	} {
		allowance := ratelimit.Allowance{Limit: tt.limit, Remaining: tt.remaining, Reset: tt.reset}
		r := statedRule(Rule{Unit: tt.unit}, allowance, Limits{})
		if r.Limit != tt.limit || r.Period != tt.period || math.Abs(r.Burst-tt.burst) > 0.5 || r.Window != tt.window {
			t.Errorf("%s: %+v", tt.name, r)
		}
	}
}

func TestAWindowAboutToResetIsNoSmallBucket(t *testing.T) {
	early := statedRule(Rule{Unit: Requests}, ratelimit.Allowance{Limit: 300, Remaining: 200, Reset: 40 * time.Second}, Limits{})
	late := statedRule(early, ratelimit.Allowance{Limit: 300, Remaining: 0, Reset: 2 * time.Second}, Limits{})
	if late.Burst != 300 {
		t.Errorf("%+v", late)
	}
}

func TestAStricterReplicaIsDeferredTo(t *testing.T) {
	var allowances Allowances
	allowances[ratelimit.Requests] = ratelimit.Allowance{Limit: 300, Remaining: 299, Reset: 200 * time.Millisecond}
	var mine, theirs stated
	own := mine.hear(epoch, Limits{}.rules(), &allowances, Limits{}, new(Amendment))
	strict := theirs.hear(epoch, own, &allowances, Limits{Burst: 5}, new(Amendment))
	mine.adopt(epoch, own, strict)

	for after, want := range map[time.Duration]float64{time.Minute: 5, deferFor: 300} {
		rules := mine.hear(epoch.Add(after), strict, &allowances, Limits{}, new(Amendment))
		if got := rules.Meters[Stated+ratelimit.Requests].Burst; got != want {
			t.Errorf("after %v the burst is %v, want %v", after, got, want)
		}
	}
}
