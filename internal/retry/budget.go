package retry

import (
	"math"
	"sync"
	"time"
)

const (
	budgetMemory = 10 * time.Second // calls and retries fade by a factor of e in this time
	budgetFloor  = 50               // recent retries that are allowed whatever the traffic
)

// Budget keeps retries to a share of recent calls, so that a struggling provider does not get a
// multiple of its usual load. The zero Budget is ready, and safe for concurrent use.
type Budget struct {
	mu      sync.Mutex // guards the rest
	calls   float64
	retries float64
	at      time.Time // when both were last faded
}

// Deposit counts a call.
func (b *Budget) Deposit(now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fadeLocked(now)
	b.calls++
}

// Withdraw counts a retry if share allows one. A zero share allows all.
func (b *Budget) Withdraw(now time.Time, share float64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fadeLocked(now)
	if share > 0 && b.retries+1 > budgetFloor+share*b.calls {
		return false
	}
	b.retries++
	return true
}

func (b *Budget) fadeLocked(now time.Time) {
	if elapsed := now.Sub(b.at); elapsed > 0 {
		keep := math.Exp(-elapsed.Seconds() / budgetMemory.Seconds())
		b.calls *= keep
		b.retries *= keep
		b.at = now
	}
}
