package weirredis

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/wire/vendors"
)

func TestEveryReplicaKnowsWhatAllHaveInUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		redis := newVirtualRedis(t)
		var gates [3]*admit.Gate // The last has no traffic of its own.
		for i := range gates {
			store := openVirtual(t, redis, Options{})
			limits := admit.Limits{RPM: 100, Burst: 100, RPD: 1000, TPM: 100_000, Concurrency: 10}
			gates[i] = admit.NewGate(store.Clock(), store.Ledger("quota"), limits)
		}
		look := func(g *admit.Gate) admit.InUse { return g.InUse(time.Now(), g.Status(time.Now()).Rules) }
		wantOnAll := func(minute admit.Cost, day float64, slots int) {
			t.Helper()
			// One round of readings sends what is new, and the next brings it to all.
			for range 2 {
				for _, g := range gates {
					look(g)
				}
				time.Sleep(2 * readEvery)
			}
			for i, g := range gates {
				if got := look(g); got.Minute != minute || got.Day != day || got.Slots != slots || !got.Shared {
					t.Errorf("replica %d: %+v, want %v, %v and %d", i, got, minute, day, slots)
				}
			}
		}
		reserved := admit.CostOf(vendors.Count{Total: 500, Input: 100, Output: 400})
		charged := admit.CostOf(vendors.Count{Total: 130, Input: 100, Output: 30})

		var tickets [6]admit.Ticket
		for i := range tickets {
			tickets[i], _ = takeTicket(t.Context(), gates[i%2], time.Now(), admit.Ask{Cost: reserved})
		}
		wantOnAll(admit.Cost{6, 6, 3000, 600, 2400}, 6, 6)
		for i := range tickets {
			gates[i%2].Settle(time.Now(), &tickets[i], admit.Outcome{Charged: charged})
		}
		wantOnAll(admit.Cost{6, 6, 780, 600, 180}, 6, 0)

		takeTicket(t.Context(), gates[0], time.Now(), admit.Ask{Cost: charged})
		time.Sleep(readingLifetime + 2*readEvery)
		if got := look(gates[0]); got.Shared || got.Minute[admit.Calls] != 4 {
			t.Errorf("with an old reading: %+v, want its own four calls", got)
		}
		time.Sleep(time.Minute)
		wantOnAll(admit.Cost{}, 7, 1)
	})
}
