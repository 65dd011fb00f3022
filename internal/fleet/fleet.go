// Package fleet is the seam between the engine and a store that replicas share.
package fleet

import (
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/spend"
)

// Store shares quotas, breakers and spend between replicas. It is safe for concurrent use.
//
// Quotas and breakers are named by short hexadecimal digests, which are the same on every replica
// and hold no credential.
type Store interface {
	spend.Book

	// Clock returns the clock that the store's times are by. Its ledgers, news and spend are all dated,
	// so whoever uses a store must keep the same time.
	Clock() clock.Clock
	// Ledger returns the ledger of a quota. It does no I/O, and the ledger needs no closing.
	Ledger(quota string) admit.Ledger
	// Tell passes a change of a breaker on to the other replicas. It does not block.
	Tell(name string, change breaker.Change)
	// Heard returns the latest that another replica has told of a breaker. It does no I/O.
	Heard(name string) (News, bool)
}

// News is a change of a breaker on another replica.
type News struct {
	Serial uint64 // differs from that of all earlier news of this breaker
	State  breaker.State
	Until  time.Time // of the next probe, by this replica's clock
}

// Alone is the Store of a process that shares nothing. The zero Alone is ready, and keeps real time.
type Alone struct {
	spend.Memory
	// Time can be a faster clock, for a drill.
	Time clock.Clock
}

// Clock implements Store.
func (a *Alone) Clock() clock.Clock { return a.Time }

// Ledger implements Store.
func (*Alone) Ledger(string) admit.Ledger { return new(admit.Memory) }

// Tell implements Store.
func (*Alone) Tell(string, breaker.Change) {}

// Heard implements Store.
func (*Alone) Heard(string) (News, bool) { return News{}, false }
