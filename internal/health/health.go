// Package health keeps how a model's recent attempts have fared, short of what opens its breaker.
package health

import (
	"sync"

	"github.com/weir/weir/internal/wire/fault"
)

const (
	// attemptWeight is the weight of the latest attempt in the moving average of failures.
	attemptWeight = 1.0 / 16
	// leastShare keeps some traffic on a failing model, or nobody would find out that it has mended.
	leastShare = 0.05
	// maxExcused is how many doubtful 403s in a row are blamed on their requests.
	maxExcused = 4
	// maxStrays is how many plain refusals of the key in a row are taken for strays.
	maxStrays = 2
)

// Record is one model's health. The zero Record is in full health, and safe for concurrent use.
type Record struct {
	mu          sync.Mutex // guards the rest
	failureRate float64
	hasAnswered bool
	excused     int // refusals of the key since the last answer
}

// Answered notes a whole answer.
func (r *Record) Answered() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failureRate *= 1 - attemptWeight
	r.hasAnswered = true
	r.excused = 0
}

// Failed notes a failure that was the model's.
func (r *Record) Failed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failureRate = r.failureRate*(1-attemptWeight) + attemptWeight
}

// Share returns the part of its due traffic that the model should get in a balanced route.
func (r *Record) Share() float64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	successRate := 1 - r.failureRate
	return max(leastShare, successRate*successRate)
}

// Excuse reports whether a 403 is better blamed on its request than on the key, and counts it if so.
// A firewall can take exception to one prompt, and that must not park the model for every caller.
func (r *Record) Excuse(doubt fault.Doubt) bool {
	if doubt == 0 {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	keyNeverWorked := doubt == fault.Unexplained && !r.hasAnswered
	if keyNeverWorked || r.excused >= maxExcused {
		return false
	}
	r.excused++
	return true
}

// Stray reports whether a refusal of the key may be a stray one, and counts it if so. Providers send a 401
// now and then to a key that works.
func (r *Record) Stray() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.excused >= maxStrays {
		return false
	}
	r.excused++
	return true
}
