package retry

import (
	"math"
	"sync"
	"time"
)

const (
	budgetMemory = 10 * time.Second // calls and retries fade by a factor of e in this time
	budgetFloor  = 50               // recent retries that are allowed whatever the traffic

	// When the budget is spent, each of maxCallers callers still gets callerFloor recent retries.
	callerFloor = 3
	maxCallers  = 16
	// forgottenRetries is the figure below which a caller is forgotten.
	forgottenRetries = 0.5
)

// Budget keeps retries to a share of recent calls, so that a struggling provider does not get a
// multiple of its usual load. One caller whose requests always fail can spend it, so a few retries are
// kept for each of the others. The zero Budget is ready, and safe for concurrent use.
type Budget struct {
	mu       sync.Mutex // guards the rest
	calls    float64
	retries  float64
	byCaller map[uint64]float64 // the part of retries that each has had
	at       time.Time          // when all were last faded
}

// Deposit counts a call.
func (b *Budget) Deposit(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fadeLocked(now)
	b.calls++
}

// Withdraw counts a retry for a caller if share allows one. A zero share allows all.
func (b *Budget) Withdraw(now time.Time, share float64, caller uint64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fadeLocked(now)
	had, known := b.byCaller[caller]
	tracked := known || len(b.byCaller) < maxCallers
	spent := share > 0 && b.retries+1 > budgetFloor+share*b.calls
	hasOwnLeft := tracked && had+1 <= callerFloor
	if spent && !hasOwnLeft {
		return false
	}

	b.retries++
	if b.byCaller == nil {
		b.byCaller = map[uint64]float64{}
	}
	if tracked {
		b.byCaller[caller]++
	}
	return true
}

// Refund takes back a retry that was counted and then not made.
func (b *Budget) Refund() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retries = max(0, b.retries-1)
}

func (b *Budget) fadeLocked(now time.Time) {
	if elapsed := now.Sub(b.at); elapsed > 0 {
		keep := math.Exp(-elapsed.Seconds() / budgetMemory.Seconds())
		b.calls *= keep
		b.retries *= keep
		for caller := range b.byCaller {
			b.byCaller[caller] *= keep
			if b.byCaller[caller] < forgottenRetries {
				delete(b.byCaller, caller)
			}
		}
		b.at = now
	}
}
