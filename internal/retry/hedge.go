package retry

import "sync"

// maxHedgeCredit bounds the hedges that a quiet spell can save up.
const maxHedgeCredit = 10

// HedgeBudget keeps hedges to a share of the attempts. Each attempt earns that share of a hedge, and a
// hedge may be made on any credit at all, so the first attempt can already have one. The zero
// HedgeBudget is ready, and safe for concurrent use.
type HedgeBudget struct {
	mu     sync.Mutex // guards credit
	credit float64
}

// Deposit adds so many hedges to the budget.
func (b *HedgeBudget) Deposit(hedges float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.credit = min(b.credit+hedges, maxHedgeCredit)
}

// Withdraw counts a hedge, if the budget allows one.
func (b *HedgeBudget) Withdraw() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.credit <= 0 {
		return false
	}
	b.credit--
	return true
}
