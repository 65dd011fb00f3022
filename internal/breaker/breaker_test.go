package breaker

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// rig drives a breaker along a timeline.
type rig struct {
	*testing.T
	*Breaker
	now   time.Time
	alone bool
}

func newRig(t *testing.T, s Settings) *rig {
	return &rig{T: t, Breaker: New(s), now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
}

func (r *rig) permit() Permit {
	r.Helper()
	p, _, ok := r.Allow(r.now, r.alone)
	if !ok {
		r.Fatal("no permit")
	}
	return p
}

// calls makes n calls of one attempt each.
func (r *rig) calls(n int, o Outcome) {
	r.Helper()
	for range n {
		p := r.permit()
		r.Report(r.now, p, o)
		if o == Failure || o == Stall {
			r.GiveUp(r.now, p)
		}
	}
}

func (r *rig) want(s State, wait time.Duration) {
	r.Helper()
	if o := r.Look(r.now, r.alone); o.State != s || o.Wait != wait {
		r.Fatalf("%s with a wait of %v, want %s and %v", o.State, o.Wait, s, wait)
	}
	if _, _, ok := r.Allow(r.now.Add(wait-1), r.alone); wait > 0 && ok {
		r.Fatal("a permit before the wait was over")
	}
}

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

func TestDefaultSchedule(t *testing.T) {
	for _, tt := range []struct {
		alone      bool
		outcome    Outcome
		probeTakes time.Duration
		cooldowns  []time.Duration
	}{
		{outcome: Failure, probeTakes: time.Second, cooldowns: []time.Duration{1, 2, 4, 5, 5}},
		{outcome: Failure, probeTakes: 2 * time.Second, cooldowns: []time.Duration{1, 2, 4, 8, 16, 30, 30}},
		{outcome: Stall, cooldowns: []time.Duration{1, 2, 4, 8, 16, 30, 30}},
		{alone: true, outcome: Stall, cooldowns: []time.Duration{1, 2, 4, 5, 5}},
	} {
		r := newRig(t, Settings{})
		r.alone = tt.alone
		r.calls(failuresToOpen, Failure)
		for i, cooldown := range tt.cooldowns {
			if i > 0 {
				probe := r.permit()
				r.pass(tt.probeTakes)
				r.Report(r.now, probe, tt.outcome)
			}
			r.want(Open, cooldown*time.Second)
			r.pass(cooldown * time.Second)
		}
		r.calls(1, Success)
		r.calls(failuresToOpen-1, Failure)
		if s, _ := r.Status(); s != Closed {
			t.Errorf("%s after a good probe and too few failures", s)
		}
	}
}

func TestOneFailureInFiveStaysClosed(t *testing.T) {
	r := newRig(t, Settings{})
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 { // bursts in which every failure returns before any success
		var slow []Permit
		for range 200 {
			p := r.permit()
			if random.IntN(5) == 0 {
				r.Report(r.now, p, Failure)
			} else {
				slow = append(slow, p)
			}
		}
		for _, p := range slow {
			r.Report(r.now, p, Success)
		}
	}
	if s, _ := r.Status(); s != Closed || len(r.sequence.entries) > failuresToOpen {
		t.Errorf("%s, remembering %d outcomes", s, len(r.sequence.entries))
	}
}

func TestOrderSent(t *testing.T) {
	const F, N, S, P = Failure, Neutral, Success, pending
	run := func(n int) []Outcome { return slices.Repeat([]Outcome{F}, n) }
	for _, tt := range []struct {
		name string
		sent []Outcome
		want State
	}{
		{name: "a run", sent: run(10), want: Open},
		{name: "behind a slow call", sent: slices.Concat([]Outcome{P}, run(10)), want: Open},
		{name: "across neutral outcomes", sent: slices.Concat(run(5), []Outcome{N, N}, run(5)), want: Open},
		{name: "broken by a slow call", sent: slices.Concat(run(9), []Outcome{P}, run(9)), want: Closed},
		{name: "outdated by a later success", sent: slices.Concat(run(10), []Outcome{S}), want: Closed},
	} {
		r := newRig(t, Settings{})
		permits := make([]Permit, len(tt.sent))
		for i := range permits {
			permits[i] = r.permit()
		}
		for i, o := range slices.Backward(tt.sent) {
			if o != P {
				r.Report(r.now, permits[i], o)
			}
		}
		if s, _ := r.Status(); s != tt.want {
			t.Errorf("%s: %s, want %s", tt.name, s, tt.want)
		}
	}
}

func TestProbes(t *testing.T) {
	r := newRig(t, Settings{})
	old := r.permit()
	r.calls(failuresToOpen, Failure)
	r.Report(r.now, old, Success)
	r.want(Open, time.Second) // a result from before it opened does not count

	r.pass(time.Second)
	r.calls(3, Neutral) // each returns its permit
	lost := r.permit()
	r.want(HalfOpen, probeExpiry)
	r.pass(probeExpiry)
	r.calls(1, Success)
	r.Report(r.now, lost, Failure)
	if s, probes := r.Status(); s != Closed || probes != 0 {
		t.Errorf("%s with %d probes", s, probes)
	}
}

func TestACallerThatIsAloneWaitsThroughTheGracePeriod(t *testing.T) {
	for _, failure := range []Outcome{Failure, Stall} {
		r := newRig(t, Settings{})
		r.alone = true
		r.calls(failuresToOpen, failure)
		changed := r.Look(r.now, true).Changed
		if changed == nil || r.Look(r.now, false).Changed != nil {
			t.Fatal("only a caller with no other model should wait")
		}
		r.pass(1200 * time.Millisecond)
		r.calls(1, failure)
		<-changed
		r.want(Open, 1800*time.Millisecond) // the last probe comes as the grace period ends
		r.pass(1800 * time.Millisecond)
		p := r.permit()
		if waits := r.Look(r.now, true).Changed != nil; waits != (failure == Failure) {
			t.Errorf("after outcome %d, waiting for a probe is %t", failure, waits)
		}
		r.Report(r.now, p, failure)
		if r.Look(r.now, true).Changed != nil {
			t.Error("still waiting after the grace period")
		}
	}
}

func TestConsecutive(t *testing.T) {
	r := newRig(t, Settings{Consecutive: 3, OpenFor: time.Minute, Probes: 2})
	r.alone = true
	for range 20 { // attempts whose calls go on
		r.Report(r.now, r.permit(), Failure)
	}
	r.calls(2, Failure)
	r.calls(1, Success)
	r.calls(3, Failure)
	r.want(Open, time.Minute)
	if r.Look(r.now, true).Changed != nil {
		t.Error("a textbook breaker should fail fast")
	}
	r.pass(time.Minute)
	r.calls(1, Success)
	r.calls(1, Failure)
	r.want(Open, time.Minute)

	r.pass(time.Minute)
	first, second := r.permit(), r.permit()
	r.want(HalfOpen, probeExpiry)
	r.Report(r.now, first, Success)
	if c := r.Report(r.now, second, Success); c.To != Closed {
		t.Errorf("after two good probes: %+v", c)
	}
}

func TestRate(t *testing.T) {
	r := newRig(t, Settings{Rate: 0.5, Window: 10, OpenFor: time.Minute})
	r.calls(4, Failure) // too few calls to judge
	r.calls(10, Success)
	r.calls(4, Failure)
	r.calls(5, Neutral)
	r.calls(1, Failure)
	r.want(Open, time.Minute)
}

func TestParking(t *testing.T) {
	r := newRig(t, Settings{Disabled: true})
	r.calls(100, Failure)
	for _, cooldown := range []time.Duration{10, 20, 40, 80, 160, 300, 300} {
		r.Park(r.now, r.permit(), 0, Source{})
		r.want(Parked, cooldown*time.Second)
		r.pass(cooldown * time.Second)
	}
	r.alone = true
	r.Park(r.now, r.permit(), 0, Source{})
	r.want(Parked, maxCooldownAlone)
	r.pass(maxCooldownAlone)
	r.Park(r.now, r.permit(), 9*time.Minute, Source{})
	r.want(Parked, 9*time.Minute)
	r.pass(9 * time.Minute)
	r.Park(r.now, r.permit(), 24*time.Hour, Source{})
	r.want(Parked, maxHint)
	r.pass(maxHint)
	r.calls(2, Success)
}

func TestNewsOfAnOutageIsIgnoredWhileTheModelAnswers(t *testing.T) {
	now := time.Unix(0, 0)
	b := New(Settings{})
	p, _, _ := b.Allow(now, false)
	b.Report(now, p, Success)
	if c := b.Adopt(now.Add(time.Second), Open, time.Minute); c.To != "" {
		t.Errorf("just after an answer: %+v", c)
	}
	if c := b.Adopt(now.Add(recentAnswer), Open, time.Minute); c.To != Open {
		t.Errorf("later: %+v", c)
	}
}
