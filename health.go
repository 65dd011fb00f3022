package weir

import (
	"sync"

	"github.com/weir/weir/internal/dialect"
)

// maxExcused is how many doubtful 403s in a row are blamed on their requests.
const maxExcused = 4

// health is how a model's recent attempts have fared. The zero health is full.
type health struct {
	mu       sync.Mutex
	failed   float64 // their share
	answered bool    // ever
	excused  int     // since the last answer
}

func (h *health) record(failed bool) {
	const weight = 1.0 / 16
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failed *= 1 - weight; failed {
		h.failed += weight
	} else {
		h.answered, h.excused = true, 0
	}
}

// share returns how much of its due traffic the model should get. It is never none, or a model that
// has mended would not be found out.
func (h *health) share() float64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return max(0.05, (1-h.failed)*(1-h.failed))
}

// excuses reports whether a 403 is better blamed on its request than on the key. A firewall can take
// exception to one prompt, and that must not park the model for every caller.
func (h *health) excuses(d dialect.Doubt) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if d == 0 || d == dialect.Unexplained && !h.answered || h.excused == maxExcused {
		return false
	}
	h.excused++
	return true
}
