package retry

import (
	"slices"
	"testing"
	"time"

	"github.com/weir/weir/internal/wire/fault"
)

const ms = time.Millisecond

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestDelay(t *testing.T) {
	plain := Backoff{Base: time.Second, Max: time.Minute, Multiplier: 2, Low: 1, High: 1}
	full, proportional, added, uncapped := plain, plain, plain, plain
	full.Low = 0
	proportional.Low, proportional.High = 0.5, 1.5
	added.Add = 500 * ms
	uncapped.Max = 0
	for _, tt := range []struct {
		name   string
		b      Backoff
		n      int
		random float64
		want   time.Duration
	}{
		{"first", plain, 0, 0.7, time.Second},
		{"doubles", plain, 3, 0.7, 8 * time.Second},
		{"capped", plain, 6, 0.7, time.Minute},
		{"no overflow", uncapped, 5000, 0.5, longestDelay},
		{"no base", Backoff{Multiplier: 2, Low: 1, High: 1}, 5000, 0.5, 0},
		{"full, low", full, 2, 0, 0},
		{"full, middle", full, 2, 0.25, time.Second},
		{"proportional, low", proportional, 1, 0, time.Second},
		{"proportional, high", proportional, 1, 0.75, 2500 * ms},
		{"added", added, 1, 0.5, 2250 * ms},
	} {
		if got := tt.b.Delay(tt.n, tt.random); got != tt.want {
			t.Errorf("%s: %v, want %v", tt.name, got, tt.want)
		}
	}
	if got := full.Hinted(2*time.Second, 0.5); got != 2100*ms {
		t.Errorf("a hint with jitter: %v", got)
	}
	if got := plain.Hinted(2*time.Second, 0.5); got != 2*time.Second {
		t.Errorf("a hint without jitter: %v", got)
	}
}

func TestNext(t *testing.T) {
	const s = time.Second
	for _, tt := range []struct {
		name   string
		before int
		f      Failure
		want   []time.Duration
	}{
		{"transient", 1, Failure{Verdict: fault.Transient}, []time.Duration{s, 2 * s, 4 * s}},
		{"500", 1, Failure{Verdict: fault.ServerFault}, []time.Duration{s, 2 * s}},
		{"stalled, last", 1, Failure{Verdict: fault.Stalled}, []time.Duration{s, 2 * s, 4 * s}},
		{"stalled, with a fallback", 5, Failure{Verdict: fault.Stalled, Fallback: true}, nil},
		{"one quick retry", 1, Failure{Verdict: fault.Transient, Fallback: true}, []time.Duration{50 * ms}},
		{"more use the backoff", 2, Failure{Verdict: fault.Transient, Fallback: true}, []time.Duration{s, 2 * s}},
		{"throttled", 1, Failure{Verdict: fault.Throttled}, []time.Duration{s, 2 * s, 4 * s, 8 * s}},
		{"throttled with a hint", 1, Failure{Verdict: fault.Throttled, Hinted: true}, []time.Duration{0, 0, 0, 0}},
		{"exhausted", 1, Failure{Verdict: fault.Exhausted}, nil},
		{"too large", 1, Failure{Verdict: fault.TooLarge}, nil},
		{"caller's fault", 1, Failure{Verdict: fault.CallerFault}, nil},
		{"abandoned", 1, Failure{Verdict: fault.Abandoned}, nil},
	} {
		p := Policy{MaxRetries: 3, BeforeFallback: tt.before, MaxThrottled: 4, Backoff: Backoff{Base: s, Multiplier: 2, Low: 1, High: 1}}
		var tally Tally
		var got []time.Duration
		for range 20 {
			if delay, again := p.Next(start, tt.f, &tally, new(Budget)); again {
				got = append(got, delay)
			}
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%s: delays %v, want %v", tt.name, got, tt.want)
		}
	}
}

func TestBudget(t *testing.T) {
	var b Budget
	allowed := func(now time.Time, share float64) (n int) {
		for range 1000 {
			if b.Withdraw(now, share, 0) {
				n++
			}
		}
		return n
	}
	for range 400 {
		b.Deposit(start)
	}
	if n := allowed(start, 0.5); n != budgetFloor+200 {
		t.Errorf("%d retries for 400 calls", n)
	}
	if n := allowed(start.Add(time.Hour), 0.5); n != budgetFloor {
		t.Errorf("%d retries an hour later, want the floor", n)
	}
	if n := allowed(start.Add(time.Hour), 0); n != 1000 {
		t.Errorf("%d retries with no budget", n)
	}
}

func TestOneCallerCannotSpendTheRetriesOfOthers(t *testing.T) {
	var b Budget
	spend := func(caller uint64) (n int) {
		for b.Withdraw(start, 0.5, caller) {
			n++
		}
		return n
	}
	if first, second := spend(1), spend(2); first != budgetFloor || second != callerFloor {
		t.Errorf("the first caller got %d retries, and the second %d", first, second)
	}
	others := 0
	for caller := range uint64(1000) {
		others += spend(caller + 3)
	}
	if others != (maxCallers-2)*callerFloor {
		t.Errorf("a thousand more callers got %d", others)
	}
}
