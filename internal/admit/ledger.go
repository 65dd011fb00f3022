package admit

import (
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

// Ledger counts what is in use of one quota: the level of each meter, the concurrency slots, and any
// pause. It never blocks for capacity and has no policy, since every call hands it the rules.
// It is safe for concurrent use.
type Ledger interface {
	// Take takes a slot and cost from every meter, or takes nothing.
	Take(now time.Time, rules *Rules, cost Cost) Answer
	// Amend records what has become known about an admitted attempt.
	Amend(now time.Time, rules *Rules, a Amendment)
	// InUse returns how much of the quota is taken, as last known. It does no I/O.
	InUse(now time.Time, rules *Rules) InUse
}

// Answer is a ledger's decision, and the state that it left.
type Answer struct {
	Granted bool
	// Receipt identifies the attempt in later amendments. It is meaningful only if Granted is set.
	Receipt Receipt
	// Wait is the time until asking again makes sense. It is zero if only a slot is missing and the
	// gate will see that slot freed.
	Wait time.Duration
	// Firm is the part of Wait that no refund of tokens can shorten, and that a smaller attempt would
	// face as well: it comes from a pause, or from a limit on calls or requests.
	Firm time.Duration
	// Used is how much of each meter's bucket is in use after the decision.
	Used [NumMeters]float64
	// Learned is not nil if another replica has learned rules of a later Version. Their learned
	// part was enforced in place of the one given.
	Learned *Rules
}

// Receipt marks where in a ledger's history an attempt was admitted. Its figures include that attempt.
type Receipt struct {
	// At is the time of admission, by the clock of the caller of Take.
	At time.Time
	// Books identifies the history that the counters below belong to. It changes when they start
	// again, as when a shared store is lost, and receipts that differ in it cannot be compared.
	Books int64
	// Number counts the attempts admitted.
	Number uint64
	// InFlight counts the slots in use.
	InFlight int
	// Spent is, for each meter, all that was ever taken from it less what was refunded. For a stated
	// meter it also includes the refill that overflowed a full bucket. So between two moments, a
	// stated bucket gains the refill for that time and loses the growth in Spent.
	Spent [NumMeters]float64
	// Private is for the ledger's own use, such as the name of a lease.
	Private [2]int64
}

// Amendment is news about an admitted attempt. Each field's zero value changes nothing.
type Amendment struct {
	Receipt Receipt
	// Release frees the attempt's slot.
	Release bool
	// Delta is what the attempt cost beyond what was taken for it. It is negative for a refund.
	Delta Cost
	// Pause closes the quota for this long.
	Pause time.Duration
	// Drain empties the buckets of the guessed meters.
	Drain bool

	// Remaining is what the provider said was left of each allowance for which Read is set.
	Remaining [ratelimit.NumAllowances]float64
	Read      [ratelimit.NumAllowances]bool
	// Refused says how old those readings are. A provider takes them as an attempt arrives, which may
	// be long ago for one that it answered, but is just now for one that it refused.
	Refused bool
}

// After a pause the quota reopens gradually, so that the waiters do not all hit the provider at once.
// The ramp is as long as the pause, up to longestRamp. Each attempt holds the next back by what is
// left of the ramp divided by rampSteps, so the first goes alone and the gaps shrink from there.
const (
	longestRamp = 2 * time.Second
	rampSteps   = 4
)
