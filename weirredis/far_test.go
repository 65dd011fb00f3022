package weirredis

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/testenv"
)

const farRoundTrip = 30 * time.Millisecond

// distantLedger adds a round trip to each Take.
type distantLedger struct{ admit.Ledger }

func (l distantLedger) Take(now time.Time, rules *admit.Rules, cost admit.Cost) admit.Answer {
	time.Sleep(farRoundTrip / 2)
	defer time.Sleep(farRoundTrip / 2)
	return l.Ledger.Take(now, rules, cost)
}

// drain queues so many calls of mixed sizes at a gate, and returns when each was admitted.
func drain(t *testing.T, gate *admit.Gate, calls int) []time.Duration {
	began := time.Now()
	admitted := make([]time.Duration, calls)
	var callers sync.WaitGroup
	for i := range calls {
		callers.Go(func() {
			cost := admit.Cost{admit.Calls: 1, admit.Requests: 1, admit.Tokens: float64(100 + i%7*50)}
			ask := admit.Ask{Cost: cost, Likely: cost, Place: uint64(i), Patience: time.Minute}
			ticket, refusal := takeTicket(context.Background(), gate, time.Now(), ask)
			if refusal.Cause != 0 {
				t.Errorf("call %d was refused: %+v", i, refusal)
				return
			}
			admitted[i] = time.Since(began)
			gate.Settle(time.Now(), &ticket, admit.Outcome{Charged: cost})
		})
	}
	callers.Wait()
	return admitted
}

func TestQueueDrainsAtTheQuotasPaceWhenRedisIsFar(t *testing.T) {
	testenv.Simulation(t)
	const perSecond, burst, calls = 200, 50, 600
	limits := admit.Limits{RPM: 60 * perSecond, Burst: burst}
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				redis := newVirtualRedis(t)
				times := make([][]time.Duration, replicas)
				var fleet sync.WaitGroup
				for i := range replicas {
					store := openVirtual(t, redis, Options{OnChange: failIfLost(t)})
					gate := admit.NewGate(clock.Clock{}, distantLedger{store.link.ledgers.Ledger("q")}, limits)
					fleet.Go(func() {
						closeForASecond(gate)
						times[i] = drain(t, gate, calls/replicas)
					})
				}
				fleet.Wait()

				for i, own := range times {
					if !slices.IsSorted(own) {
						t.Errorf("replica %d admitted calls out of order", i)
					}
				}
				all := slices.Sorted(slices.Values(slices.Concat(times...)))
				// The first half covers the ramp after the pause, and the burst that was saved meanwhile.
				steady := all[calls/2:]
				rate := float64(len(steady)) / (steady[len(steady)-1] - steady[0]).Seconds()
				t.Logf("%.0f calls a second", rate)
				if rate < 0.9*perSecond {
					t.Errorf("%.0f calls a second, of a quota of %d", rate, perSecond)
				}
				for from := range all {
					for to := from; to < len(all); to++ {
						if float64(to-from) > burst+perSecond*(all[to]-all[from]).Seconds() {
							t.Fatalf("%d calls were admitted in %v", to-from+1, all[to]-all[from])
						}
					}
				}
			})
		})
	}
}

// closeForASecond pauses a gate, so that all who come meanwhile stand in its queue.
func closeForASecond(gate *admit.Gate) {
	ticket, _ := takeTicket(context.Background(), gate, time.Now(), admit.Ask{Patience: time.Minute})
	gate.Settle(time.Now(), &ticket, admit.Outcome{Pause: time.Second})
}

// batchesWhenFar queues so many calls of each kind at a gate whose Redis is far. It returns the batches in
// which they were admitted, in order, each as a count of calls by caller.
func batchesWhenFar(t *testing.T, each int, kinds ...admit.Ask) []map[string]int {
	store := openVirtual(t, newVirtualRedis(t), Options{OnChange: failIfLost(t)})
	gate := admit.NewGate(clock.Clock{}, distantLedger{store.link.ledgers.Ledger("q")}, admit.Limits{RPM: 60_000, Burst: 1000})
	closeForASecond(gate)

	began := time.Now()
	admitted := make([]time.Duration, each*len(kinds))
	var callers sync.WaitGroup
	for i := range admitted {
		ask := kinds[i/each]
		ask.Cost = admit.Cost{admit.Calls: 1, admit.Requests: 1, admit.Tokens: 100}
		ask.Likely = ask.Cost
		ask.Place = uint64(i)
		ask.Patience = time.Minute
		callers.Go(func() {
			ticket, refusal := takeTicket(context.Background(), gate, time.Now(), ask)
			if refusal.Cause != 0 {
				t.Errorf("call %d was refused: %+v", i, refusal)
				return
			}
			admitted[i] = time.Since(began)
			gate.Settle(time.Now(), &ticket, admit.Outcome{Charged: ask.Cost})
		})
	}
	callers.Wait()

	var batches []map[string]int
	for _, moment := range slices.Compact(slices.Sorted(slices.Values(admitted))) {
		batch := map[string]int{}
		for i, at := range admitted {
			if at == moment {
				batch[kinds[i/each].Caller]++
			}
		}
		batches = append(batches, batch)
	}
	return batches
}

func TestPrioritiesAndSharesHoldWhenRedisIsFar(t *testing.T) {
	const each, largeBatch = 64, 16
	for name, tt := range map[string]struct {
		lesser, greater admit.Ask
		ratio           int // the greater's turns for each of the lesser's
	}{
		"priorities": {admit.Ask{Class: admit.Low}, admit.Ask{Class: admit.High}, 19},
		"shares":     {admit.Ask{Weight: 1}, admit.Ask{Weight: 3}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				tt.lesser.Caller = "lesser"
				tt.greater.Caller = "greater"
				var lesser, greater, largest int
				for _, batch := range batchesWhenFar(t, each, tt.lesser, tt.greater) {
					lesser += batch["lesser"]
					greater += batch["greater"]
					if greater == each {
						break // From here on the lesser has no rival.
					}
					largest = max(largest, batch["lesser"]+batch["greater"])
					if due := greater / tt.ratio; lesser < due-1 || lesser > due+1 {
						t.Fatalf("the lesser has had %d turns to the greater's %d, want about %d", lesser, greater, due)
					}
				}
				if largest < largeBatch {
					t.Errorf("the largest batch had %d calls, want at least %d", largest, largeBatch)
				}
			})
		})
	}
}

// takeTicket takes one as the engine does: at once if it can, and otherwise from the queue.
func takeTicket(ctx context.Context, g *admit.Gate, now time.Time, a admit.Ask) (ticket admit.Ticket, refusal admit.Refusal) {
	if !g.Try(now, &a, &ticket) {
		refusal = g.Queue(ctx, now, &a, &ticket)
	}
	return ticket, refusal
}
