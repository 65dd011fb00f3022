package slow

import "time"

const (
	// Each attempt earns one credit, and a second attempt costs secondAttemptCost of them.
	secondAttemptCost = 10
	// maxSaved bounds the second attempts that a healthy spell can save up.
	maxSaved = 1000
	// grantEvery is the least time between grants, so that a model that flaps does not double the bill.
	grantEvery = 5 * time.Minute
)

// budget bounds second attempts to a share of the first ones, and a grant for the calls that are caught in
// flight when the model is found slow. The zero budget is empty and ready.
type budget struct {
	credit    int
	lastGrant time.Time
}

func (b *budget) earn() {
	if b.credit < maxSaved*secondAttemptCost {
		b.credit++
	}
}

// grant makes sure of so many second attempts, unless there has been a grant lately.
func (b *budget) grant(now time.Time, attempts int) {
	if now.Sub(b.lastGrant) >= grantEvery {
		b.lastGrant = now
		b.credit = max(b.credit, attempts*secondAttemptCost)
	}
}

func (b *budget) spend() bool {
	if b.credit < secondAttemptCost {
		return false
	}
	b.credit -= secondAttemptCost
	return true
}

func (b *budget) refund() { b.credit += secondAttemptCost }
