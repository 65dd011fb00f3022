package retry

import (
	"context"
	"math/rand/v2"
	"sync"
)

// Source is a repeatable source of jitter, for tests and benchmarks. It is safe for concurrent use.
type Source struct {
	mu   sync.Mutex // guards rand
	rand *rand.Rand
}

// NewSource returns a source that gives the same numbers for the same seed.
func NewSource(seed uint64) *Source {
	return &Source{rand: rand.New(rand.NewPCG(seed, 1))}
}

// Float64 returns a number that is uniform in [0, 1).
func (s *Source) Float64() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rand.Float64()
}

type sourceKey struct{}

// WithSource returns a context whose calls take their jitter from s.
func WithSource(ctx context.Context, s *Source) context.Context {
	return context.WithValue(ctx, sourceKey{}, s)
}

// Random returns a number that is uniform in [0, 1), from the source that ctx carries if it has one.
func Random(ctx context.Context) float64 {
	if s, ok := ctx.Value(sourceKey{}).(*Source); ok {
		return s.Float64()
	}
	return rand.Float64()
}
