package testenv

import (
	"math/rand/v2"
	"sync"

	"github.com/weir/weir/internal/retry"
)

// Seeded is a [retry.Thrower] to embed in a transport.
type Seeded struct {
	mu     sync.Mutex // guards source
	source *rand.Rand
}

// Seed returns dice that fall the same way for the same seed.
func Seed(seed uint64) *Seeded { return &Seeded{source: rand.New(rand.NewPCG(seed, 1))} }

// Dice implements [retry.Thrower].
func (s *Seeded) Dice() retry.Dice { return s.Throw }

// Throw returns a number in [0, 1).
func (s *Seeded) Throw() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source.Float64()
}
