package flight

import (
	"math/rand/v2"
	"testing"
	"time"
)

func at(seconds int) time.Time { return time.Unix(int64(seconds), 0) }

func TestWhatIsOverdueFollowsTheModelsPast(t *testing.T) {
	var set Set
	answer := func(seconds int) {
		var a Attempt
		set.Join(at(0), &a, false)
		set.Leave(at(seconds), &a, true)
	}
	wantLimit := func(stream bool, seconds int) {
		t.Helper()
		var a Attempt
		set.Join(at(0), &a, stream)
		if before, after := set.Status(at(seconds-1)), set.Status(at(seconds)); before.Overdue != 0 || after.Overdue != 1 {
			t.Errorf("around %d s: %+v, then %+v", seconds, before, after)
		}
		set.Leave(at(1000), &a, false)
	}
	wantLimit(false, 60)
	answer(1)
	wantLimit(false, 10)
	answer(40)
	wantLimit(false, 80)
	wantLimit(true, 60)
	for range 2 * keptAnswers {
		answer(7)
	}
	wantLimit(false, 14)
}

func TestAReadersTimeIsNoSilence(t *testing.T) {
	var set Set
	var earlier, a Attempt
	set.Join(at(0), &earlier, true)
	set.Leave(at(0), &earlier, true)
	set.Join(at(0), &a, true)
	a.Heard(at(1))
	if got := set.Status(at(100)); got.Overdue != 0 {
		t.Errorf("unread: %+v", got)
	}
	a.Await(at(100))
	if got := set.Status(at(112)); got != (Status{InFlight: 1, Overdue: 1, Silence: 12 * time.Second}) {
		t.Errorf("stalled: %+v", got)
	}
}

func TestAttemptsLeaveInAnyOrder(t *testing.T) {
	var set Set
	var attempts [8]Attempt
	joined := map[int]bool{}
	random := rand.New(rand.NewPCG(1, 1))
	for range 1000 {
		i := random.IntN(len(attempts))
		if !joined[i] && random.IntN(2) == 0 {
			set.Join(at(0), &attempts[i], false)
			joined[i] = true
		} else {
			set.Leave(at(0), &attempts[i], false)
			delete(joined, i)
		}
		if got := set.Status(at(0)).InFlight; got != len(joined) {
			t.Fatalf("%d in flight, want %d", got, len(joined))
		}
	}
}
