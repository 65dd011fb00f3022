package admit

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/wire/ratelimit"
	"github.com/weir/weir/internal/wire/vendors"
)

func newGate(l Limits) *Gate { return NewGate(clock.Clock{}, new(Memory), l) }

func ask(tokens int, patience time.Duration) Ask {
	c := CostOf(vendors.Count{Total: tokens})
	return Ask{Cost: c, Likely: c, Class: Normal, Patience: patience}
}

// enter asks for admission, and fails the test unless that comes after want or up to 2% later.
func enter(t *testing.T, g *Gate, a Ask, want time.Duration) *Ticket {
	t.Helper()
	began := time.Now()
	ticket, refusal := takeTicket(t.Context(), g, began, a)
	took := time.Since(began)
	if refusal.Cause != 0 || took < want || took > want+want/50 {
		t.Fatalf("after %v: %+v, want admission after %v", took, refusal, want)
	}
	return &ticket
}

// turnedAway asks for admission, and fails the test unless it is refused for cause after exactly want.
func turnedAway(t *testing.T, g *Gate, a Ask, cause Cause, want time.Duration) Refusal {
	t.Helper()
	began := time.Now()
	_, refusal := takeTicket(t.Context(), g, began, a)
	took := time.Since(began)
	if refusal.Cause != cause || took != want {
		t.Errorf("after %v: %+v, want cause %d after %v", took, refusal, cause, want)
	}
	return refusal
}

// charge settles a ticket as an accepted attempt that used so many tokens.
func charge(g *Gate, t *Ticket, tokens int) {
	g.Settle(time.Now(), t, Outcome{Charged: CostOf(vendors.Count{Total: tokens})})
}

func TestAllOrNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{RPM: 2, Burst: 2, Concurrency: 1})
		first := enter(t, g, ask(0, 0), 0)
		turnedAway(t, g, ask(0, time.Second), TooLate, time.Second)
		charge(g, first, 0)
		enter(t, g, ask(0, 0), 0)
	})
}

func TestTokensAreReservedAndCorrected(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{TPM: 6000})
		first := enter(t, g, ask(5000, 0), 0)
		r := turnedAway(t, g, ask(2000, time.Second), TooLate, 0)
		if r.Wait.Round(time.Second) != 10*time.Second {
			t.Errorf("told to wait %v", r.Wait)
		}
		time.AfterFunc(time.Second, func() { charge(g, first, 100) })
		second := enter(t, g, ask(5000, time.Minute), time.Second)
		charge(g, second, 9000)
		enter(t, g, ask(1000, time.Minute), 40*time.Second)
	})
}

func TestAnEstimateOverTheLimitGoesAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{TPM: 600})
		charge(g, enter(t, g, ask(100, 0), 0), 100)
		huge := enter(t, g, ask(1_000_000, time.Minute), 10*time.Second)
		turnedAway(t, g, ask(100, 0), TooLate, 0)
		charge(g, huge, 50)
		enter(t, g, ask(100, 0), 0)
	})
}

func TestLikelyRefundsAreCountedOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{TPM: 10_000})
		a := ask(8000, 30*time.Second)
		a.Likely[Tokens] = 50
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() {
				ticket, refusal := takeTicket(t.Context(), g, time.Now(), a)
				if refusal.Cause != 0 {
					t.Errorf("refused: %+v", refusal)
					return
				}
				time.Sleep(time.Second)
				charge(g, &ticket, 50)
			})
		}
		wg.Wait()
	})
}

func TestDailyLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{RPD: 50})
		for range 50 {
			charge(g, enter(t, g, ask(0, 0), 0), 0)
		}
		r := turnedAway(t, g, ask(0, time.Hour), TooLate, 0)
		if r.Wait.Round(time.Hour) != day {
			t.Errorf("told to wait %v", r.Wait)
		}
	})
}

func TestPauseEvictsAndReopensGradually(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{})
		began := time.Now()
		first := enter(t, g, ask(0, 0), 0)
		second := enter(t, g, ask(0, 0), 0)
		g.Settle(began, first, Outcome{Refused: true, Pause: 3 * time.Second})
		time.AfterFunc(time.Second, func() {
			g.Settle(time.Now(), second, Outcome{Refused: true, Pause: 9 * time.Second})
		})
		turnedAway(t, g, ask(0, 5*time.Second), TooLate, time.Second)

		times := make([]time.Duration, 100)
		var wg sync.WaitGroup
		for i := range times {
			wg.Go(func() {
				takeTicket(t.Context(), g, time.Now(), ask(0, time.Minute))
				times[i] = time.Since(began)
			})
		}
		wg.Wait()
		slices.Sort(times)
		if times[0] != 10*time.Second || times[1] != 10500*time.Millisecond || times[99] > 12*time.Second {
			t.Errorf("admitted at %v, %v ... %v", times[0], times[1], times[99])
		}
	})
}

func TestQueueBounds(t *testing.T) {
	for _, limits := range []Limits{{Concurrency: 1, MaxWaiting: 1}, {Concurrency: 1, MaxBytes: 150}} {
		synctest.Test(t, func(t *testing.T) {
			g := newGate(limits)
			a := ask(0, time.Minute)
			a.Bytes = 100
			held := enter(t, g, a, 0)
			go turnedAway(t, g, a, Full, time.Second)
			time.Sleep(time.Second)
			turnedAway(t, g, a, Full, 0)

			urgent := a
			urgent.Class = High
			time.AfterFunc(time.Second, func() { charge(g, held, 0) })
			enter(t, g, urgent, time.Second)
		})
	}
}

func TestReadingsCorrectTheBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{})
		const limit, refillPerSecond = 60_000, 1000
		hear := func(ticket *Ticket, remaining float64) {
			var a Allowances
			reset := seconds((limit - remaining) / refillPerSecond)
			a[ratelimit.Tokens] = ratelimit.Allowance{Limit: limit, Remaining: remaining, Reset: reset}
			g.Hear(time.Now(), ticket, &a)
		}
		left := func() float64 {
			answer := g.ledger.Take(time.Now(), g.rules, Cost{})
			return limit - answer.Used[Stated+ratelimit.Tokens]
		}

		older := enter(t, g, ask(1000, 0), 0)
		newer := enter(t, g, ask(1000, 0), 0)
		enter(t, g, ask(5000, 0), 0)
		time.Sleep(10 * time.Second)
		hear(newer, 20_000)
		hear(older, 50_000)
		if got := left(); got != 20_000+9900-5000 {
			t.Errorf("%v left; want the newest reading, plus the refill, less what was sent since", got)
		}
		time.Sleep(statedTTL + time.Second)
		g.Closed(time.Now()) // this expires old limits, which CountsTokens does not
		if g.CountsTokens() {
			t.Error("a limit that is no longer stated is still kept")
		}
	})
}

func TestNoMinuteHoldsMoreThanRPM(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rpm := rapid.IntRange(1, 40).Draw(t, "rpm")
		limits := Limits{
			RPM:         rpm,
			Burst:       rapid.IntRange(0, rpm).Draw(t, "burst"),
			Concurrency: rapid.IntRange(0, 5).Draw(t, "slots"),
		}
		arrivals := rapid.SliceOfN(rapid.IntRange(0, 200_000), 1, 100).Draw(t, "arrivals")
		rapid.SyncTest(t, func(t *rapid.T) {
			g := newGate(limits)
			var mu sync.Mutex
			var sent []time.Time
			var inFlight, peak int
			var wg sync.WaitGroup
			for i, ms := range arrivals {
				wg.Go(func() {
					time.Sleep(time.Duration(ms) * time.Millisecond)
					ctx, cancel := context.WithTimeout(context.Background(), time.Duration(1+i%7)*20*time.Second)
					defer cancel()
					ticket, refusal := takeTicket(ctx, g, time.Now(), ask(0, time.Hour))
					if refusal.Cause != 0 {
						return
					}
					mu.Lock()
					sent = append(sent, time.Now())
					inFlight++
					peak = max(peak, inFlight)
					mu.Unlock()
					time.Sleep(time.Duration(i%5) * time.Second)
					mu.Lock()
					inFlight--
					mu.Unlock()
					charge(g, &ticket, 0)
				})
			}
			wg.Wait()
			for i := rpm; i < len(sent); i++ {
				if span := sent[i].Sub(sent[i-rpm]); span <= time.Minute {
					t.Fatalf("%d calls in %v", rpm+1, span)
				}
			}
			s := g.Status(time.Now())
			overConcurrency := limits.Concurrency > 0 && peak > limits.Concurrency
			leaked := s.InFlight+s.Waiting > 0
			if overConcurrency || leaked {
				t.Fatalf("peak %d, and at the end %+v", peak, s)
			}
		})
	})
}

func TestADeclinedTicketComesBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(Limits{Concurrency: 1, TPM: 1000})
		late := ask(900, 0)
		ticket := enter(t, g, late, 0)
		if refusal := g.Decline(time.Now(), &late, ticket); refusal.Cause != TooLate {
			t.Errorf("got %+v, want it too late", refusal)
		}
		enter(t, g, ask(900, 0), 0)
	})
}

// takeTicket takes one as the engine does: at once if it can, and otherwise from the queue.
func takeTicket(ctx context.Context, g *Gate, now time.Time, a Ask) (ticket Ticket, refusal Refusal) {
	if !g.Try(now, &a, &ticket) {
		refusal = g.Queue(ctx, now, &a, &ticket)
	}
	return ticket, refusal
}
