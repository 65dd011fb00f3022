package dashboard

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
)

// The figures are tested against traffic in package gateway. These tests are of what no such traffic reaches.

var noModels = Gateway{Snapshot: func() weir.Snapshot { return weir.Snapshot{} }}

func observeAnswer(b *Board) {
	e := weir.Event{
		Time: time.Now(), Operation: "chat", Client: "c", Route: "r", Model: "m",
		Role: weir.RoleFirst, Verdict: weir.OK, Duration: time.Second,
	}
	for _, e.Kind = range []weir.EventKind{weir.EventAttempt, weir.EventCall} {
		b.Observe(context.Background(), e)
	}
}

func TestAnAnswerAllocatesNothing(t *testing.T) {
	b := New()
	if n := testing.AllocsPerRun(100, func() { observeAnswer(b) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkObserveAnswer(b *testing.B) {
	board := New()
	for b.Loop() {
		observeAnswer(board)
	}
}

func TestNearlyAllIsNotAll(t *testing.T) {
	b := New()
	b.TurnedAway("", errcode.Overloaded)
	for range 99_999 {
		observeAnswer(b)
	}
	f, _ := b.Figures(noModels)
	if got := *f.Calls.AnsweredPercent; got != 99.9 || f.Headline.Level != Warn {
		t.Errorf("%v%%: %+v", got, f.Headline)
	}
}

func TestASamplerThatHasStoppedIsToldOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := New()
		observeAnswer(b)
		time.Sleep(20 * time.Minute)
		live := b.Live(noModels, 0, FirstCall{})
		caveats := []string{"The charts are frozen: the gateway last sampled itself 20 min ago."}
		if !live.Frozen || !slices.Equal(live.Caveats, caveats) || live.Calls.Span.Text != "the last 20 min" {
			t.Errorf("%+v", live)
		}
	})
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var h histogram
		latencies := make([]time.Duration, 1+random.IntN(300))
		for i := range latencies {
			latencies[i] = time.Duration(float64(shortestLatency) * math.Pow(1.5e8, random.Float64()))
			h.add(latencies[i])
		}
		slices.Sort(latencies)
		for _, p := range []int{50, 95} {
			want := latencies[int(math.Ceil(float64(len(latencies)*p)/100))-1].Seconds()
			if got := h.percentile(p); math.Abs(got/want-1) > 0.01 {
				t.Fatalf("p%d of %d is %v, want %v", p, len(latencies), got, want)
			}
		}
	}
}

func TestDollars(t *testing.T) {
	for amount, want := range map[weir.USD]string{
		0:                         "$0.00",
		1:                         "$0.00000000001",
		weir.Dollar * 37 / 1e6:    "$0.000037",
		weir.Dollar * 1849 / 1e5:  "$0.018",
		weir.Dollar * 123456 / 10: "$12,345.60",
	} {
		if got := dollars(amount); got != want {
			t.Errorf("%s, want %s", got, want)
		}
	}
}
