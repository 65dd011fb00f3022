package slow

import (
	"testing"
	"time"
)

const (
	second = time.Second
	// The rig's model usually takes usual for an answer of usualTokens.
	usual       = 2 * second
	usualTokens = 100
	// lateAfter is when such an answer is late: 2.5 times usual, and a second more.
	lateAfter = 6 * second
)

// rig drives a monitor along a timeline.
type rig struct {
	*testing.T
	Monitor
	now time.Time
}

func cold(t *testing.T) *rig { return &rig{T: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)} }

func warm(t *testing.T) *rig {
	r := cold(t)
	r.calls(10, usual, usualTokens)
	return r
}

// silent returns a rig whose model has just stalled, and the n attempts that hang on it.
func silent(t *testing.T, n int) (*rig, []Ticket) {
	r := warm(t)
	hung := r.send(n, Request{})
	r.pass(2 * usual)
	r.wantSlow(true)
	return r, hung
}

func (r *rig) pass(d time.Duration) { r.now = r.now.Add(d) }

func (r *rig) send(n int, request Request) (tickets []Ticket) {
	for range n {
		tickets = append(tickets, r.Send(r.now, request))
	}
	return tickets
}

func (r *rig) answer(tokens int, tickets ...Ticket) {
	for _, t := range tickets {
		took := r.now.Sub(t.sent)
		r.Answered(r.now, &t, Answer{Wait: took, Took: took, Output: tokens})
	}
}

func (r *rig) giveUp(tickets []Ticket) {
	for _, t := range tickets {
		r.GaveUp(r.now, &t)
	}
}

// calls makes n calls, one after another.
func (r *rig) calls(n int, took time.Duration, tokens int) {
	for range n {
		t := r.Send(r.now, Request{})
		r.pass(took)
		r.answer(tokens, t)
	}
}

// room returns how many more calls are admitted now, up to 100, not counting a probe.
func (r *rig) room() (n int) {
	var tickets []Ticket
	for len(tickets) < 100 && r.Admits(r.now) {
		tickets = append(tickets, r.Send(r.now, Request{}))
	}
	for _, t := range tickets {
		r.Forget(&t)
		if !t.probe {
			n++
		}
	}
	return n
}

func (r *rig) secondAttempts(tickets ...Ticket) (n int) {
	for _, t := range tickets {
		if r.TakeSecondAttempt(r.now, &t, time.Hour) {
			n++
		}
	}
	return n
}

func (r *rig) wantSlow(want bool) {
	r.Helper()
	if got := r.Slow(r.now); got != want {
		r.Fatalf("slow is %v, want %v", got, want)
	}
}

// wantSlowAfter checks that the model becomes slow after d, and no sooner.
func (r *rig) wantSlowAfter(d time.Duration) {
	r.Helper()
	r.pass(d - 1)
	r.wantSlow(false)
	r.pass(1)
	r.wantSlow(true)
}

func (r *rig) want(what string, got, want int) {
	r.Helper()
	if got != want {
		r.Fatalf("%s: got %d, want %d", what, got, want)
	}
}

func TestLateAnswers(t *testing.T) {
	r := warm(t)
	r.calls(8, lateAfter, usualTokens)
	r.calls(8, 15*usual, 15*usualTokens)
	r.calls(4, lateAfter+1, usualTokens)
	r.wantSlow(false)
	r.calls(1, lateAfter+1, usualTokens)
	r.wantSlow(true)
}

// The estimate is at its lowest, about half of the truth, for a length between two extremes that were seen.
func TestAHealthyAnswerOfAnyLengthIsNotLate(t *testing.T) {
	const (
		fixed    = 10 * second
		perToken = 10 * time.Millisecond
	)
	r := cold(t)
	for _, tokens := range []int{1, 20_000, 1000, 10, 10_000} {
		took := fixed + times(tokens, perToken)
		tickets := r.send(batchSize, Request{})
		r.pass(took)
		r.answer(tokens, tickets...)
		if r.lateAnswers != 0 {
			t.Fatalf("an answer of %d tokens in %v was late", tokens, took)
		}
	}
}

func TestALongPromptIsAllowedFor(t *testing.T) {
	r := warm(t)
	tickets := r.send(8, Request{Input: 100_000})
	r.pass(lateAfter + 10*second)
	r.wantSlow(false)
	r.answer(usualTokens, tickets...)
	r.wantSlow(false)
}

func TestACreepingDelayIsFound(t *testing.T) {
	r := warm(t)
	for took := usual; took < lateAfter+2*second; took += second / 4 {
		r.calls(1, took, usualTokens)
	}
	r.wantSlow(true)
}

func TestALastingChangeBecomesNormal(t *testing.T) {
	r := warm(t)
	r.calls(24, 20*second, usualTokens)
	r.wantSlow(true)
	r.calls(40, 20*second, usualTokens)
	r.wantSlow(false)
}

func TestTheLimitFollowsTheAnswers(t *testing.T) {
	r := warm(t)
	tickets := r.send(25, Request{})
	r.pass(lateAfter + 1)
	r.answer(usualTokens, tickets[20:]...)
	r.want("half of those in flight", r.limit, 10)
	r.answer(usualTokens, tickets[15:20]...)
	r.giveUp(tickets[:15])
	r.want("half of the least load that was late", r.room(), 8)

	r.calls(1, usual, usualTokens)
	r.want("after a quick answer under an unused limit", r.room(), 8)
	tickets = r.send(8, Request{})
	r.pass(usual)
	r.answer(usualTokens, tickets[7])
	r.pass(lateAfter / 2)
	r.answer(usualTokens, tickets[:7]...)
	r.want("after one quick answer and seven fair ones", r.room(), 9)

	r.calls(14, usual, usualTokens)
	r.wantSlow(true)
	r.calls(1, usual, usualTokens)
	r.wantSlow(false)
}

func TestSilence(t *testing.T) {
	t.Run("is twice a long wait", func(t *testing.T) {
		r := warm(t)
		r.send(3, Request{})
		r.wantSlowAfter(2 * usual)
	})
	t.Run("is at least two seconds", func(t *testing.T) {
		r := cold(t)
		r.calls(10, time.Millisecond, 1)
		r.send(3, Request{})
		r.wantSlowAfter(2 * second)
	})
	t.Run("needs three long waits", func(t *testing.T) {
		r := warm(t)
		r.send(2, Request{})
		r.pass(time.Minute)
		r.send(1, Request{})
		r.wantSlowAfter(usual)
	})
	t.Run("is broken by a later answer", func(t *testing.T) {
		r := warm(t)
		r.send(5, Request{})
		r.calls(1, usual, usualTokens)
		r.pass(time.Minute)
		r.wantSlow(false)
	})
	t.Run("is broken by a later stream", func(t *testing.T) {
		r := warm(t)
		r.FirstContent(r.now, &r.send(5, Request{Stream: true})[4])
		r.pass(time.Minute)
		r.wantSlow(false)
	})
	t.Run("allows for a higher cap", func(t *testing.T) {
		r := warm(t)
		r.send(3, Request{Cap: 10 * usualTokens})
		r.wantSlowAfter(2 * 11 * usual)
	})
	t.Run("has its own past for streams", func(t *testing.T) {
		r := warm(t)
		r.send(3, Request{Stream: true})
		r.wantSlowAfter(30 * second)
	})
}

func TestCallersWhoGiveUp(t *testing.T) {
	leave := func(r *rig, after time.Duration) *rig {
		tickets := r.send(5, Request{})
		r.pass(after)
		r.giveUp(tickets)
		return r
	}
	leave(warm(t), usual).wantSlowAfter(usual)

	for _, r := range []*rig{leave(warm(t), usual-1), leave(cold(t), second-1)} {
		r.pass(time.Minute)
		r.wantSlow(false)
	}

	forgotten := leave(warm(t), usual)
	forgotten.pass(time.Hour)
	forgotten.wantSlow(false)

	withAPatientOne := cold(t)
	withAPatientOne.send(1, Request{})
	leave(withAPatientOne, 3*second).pass(10 * second)
	withAPatientOne.wantSlow(false)

	r := leave(cold(t), 3*second)
	r.wantSlowAfter(3 * second)
	r.pass(5 * second)
	probe := r.send(1, Request{})
	r.pass(3 * second / 2)
	r.want("second attempts before a probe's caller leaves", r.secondAttempts(probe...), 1)
}

func TestAStallEndsWithAProbe(t *testing.T) {
	r := warm(t)
	before := r.send(1, Request{})
	r.calls(1, usual, usualTokens)
	hung := r.send(9, Request{})
	r.wantSlowAfter(2 * usual)
	r.answer(15*usualTokens, before...)
	r.want("room after an answer from before the silence", r.room(), 0)

	for range 2 {
		r.pass(5*second - 1)
		if r.Admits(r.now) {
			t.Fatal("a probe too soon")
		}
		r.pass(1)
		if !r.Admits(r.now) {
			t.Fatal("no probe")
		}
		r.send(1, Request{})
	}
	r.calls(1, lateAfter+1, usualTokens)
	r.want("room after a late probe", r.room(), 0)
	r.calls(1, usual, usualTokens)
	r.want("room for half of ten and one for the quick probe, though calls still hang", r.room(), 6)
	r.calls(15, usual, usualTokens)
	r.wantSlow(false)
	r.want("second attempts for a call that still hangs", r.secondAttempts(hung[0]), 1)
}

func TestSecondAttempts(t *testing.T) {
	r := warm(t)
	alone := r.send(1, Request{})
	r.pass(time.Minute)
	r.want("on a model that is well", r.secondAttempts(alone...), 0)

	r, hung := silent(t, 50)
	r.want("for those caught in flight", r.secondAttempts(hung...), 50)
	later := r.send(30, Request{})
	r.pass(usual - 1)
	r.want("before a long wait", r.secondAttempts(later...), 0)
	r.pass(1)
	r.want("for later ones", r.secondAttempts(later...), 3)
	r.ReturnSecondAttempt(&later[0])
	r.want("after a refund", r.secondAttempts(later...), 1)

	r.calls(1, usual, usualTokens)
	again := r.send(50, Request{})
	r.pass(2 * usual)
	r.want("in another stall soon after", r.secondAttempts(again...), 5)
}

func TestOneProbeInTwentyIsPatient(t *testing.T) {
	r, _ := silent(t, 3)
	rescued := 0
	for range 40 {
		r.pass(5 * second)
		probe := r.send(1, Request{})
		r.pass(usual)
		rescued += r.secondAttempts(probe...)
	}
	r.want("probes with a second attempt", rescued, 38)
}

func TestAFastModelIsAllowedAMargin(t *testing.T) {
	r := cold(t)
	r.calls(10, time.Millisecond, 1)
	r.calls(8, second, 1)
	r.wantSlow(false)
}

func TestOneLongWaitDoesNotSetTheStandard(t *testing.T) {
	r := warm(t)
	r.calls(1, 15*usual, 15*usualTokens)
	r.calls(13, usual, usualTokens)
	r.send(3, Request{})
	r.wantSlowAfter(2 * usual)
}

func TestAFamiliarCapIsAllowedNoMore(t *testing.T) {
	r := cold(t)
	capped := Request{Cap: 10 * usualTokens}
	tickets := r.send(10, capped)
	r.pass(usual)
	r.answer(usualTokens, tickets...)
	r.send(3, capped)
	r.wantSlowAfter(2 * usual)
}

func TestACrowdThatGivesUpLeavesRoomForAPatientCaller(t *testing.T) {
	r := cold(t)
	crowd := r.send(maxWitnesses, Request{})
	r.pass(3 * second)
	r.giveUp(crowd)
	r.send(1, Request{})
	r.pass(10 * second)
	r.wantSlow(false)
}

func TestFirstContentEndsAStallIfItIsOnTime(t *testing.T) {
	r := cold(t)
	tickets := r.send(3, Request{Stream: true})
	r.pass(4 * second)
	r.giveUp(tickets)
	r.wantSlowAfter(4 * second)
	probeWithContentAfter := func(d time.Duration) {
		r.pass(5 * second)
		probe := r.Send(r.now, Request{Stream: true})
		r.pass(d)
		r.FirstContent(r.now, &probe)
		r.Forget(&probe)
	}
	probeWithContentAfter(2 * second)
	r.want("room after late content", r.room(), 0)
	probeWithContentAfter(second)
	r.want("room after timely content", r.room(), 1)

	// The impatience of those callers no longer hurries a probe.
	r.pass(5 * second)
	probe := r.send(2, Request{Stream: true})[1]
	r.pass(10 * second)
	r.want("second attempts", r.secondAttempts(probe), 0)
}

func TestProbesThatTakeLongToTellAreFurtherApart(t *testing.T) {
	r := cold(t)
	r.send(3, Request{})
	r.wantSlowAfter(30 * second)
	r.pass(5 * second)
	probe := r.Send(r.now, Request{})
	r.pass(5 * second)
	if !r.TakeSecondAttempt(r.now, &probe, 5*second) {
		t.Error("no second attempt when half of the caller's time has gone")
	}
	r.pass(25*second - 1)
	if r.Admits(r.now) {
		t.Error("a probe too soon")
	}
}

func TestALimitedModel(t *testing.T) {
	r := warm(t)
	bystanders := r.send(20, Request{})
	r.calls(5, lateAfter+1, usualTokens)
	waiting := r.send(2, Request{})[1]
	r.pass(2*usual - 1)
	r.want("second attempts before a call is overdue", r.secondAttempts(waiting), 0)
	r.pass(1)
	r.want("second attempts once it is", r.secondAttempts(waiting), 1)

	r.giveUp(bystanders[:19])
	r.calls(11, usual, usualTokens)
	r.answer(usualTokens, bystanders[19])
	r.calls(5, usual, usualTokens)
	r.wantSlow(true) // The late answer began the calm period anew.
}

func TestSavingsAreBounded(t *testing.T) {
	var b budget
	for range 100_000 {
		b.earn()
	}
	spent := 0
	for b.spend() {
		spent++
	}
	if spent != 1000 {
		t.Errorf("%d second attempts, want 1000", spent)
	}
}
