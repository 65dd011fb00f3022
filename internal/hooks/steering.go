package hooks

import (
	"context"
	"time"
)

// Steering is how a caller that judges models for itself, as a bulk job does, directs one call. Such a call
// is not sent to a model again after a timeout, which is slow and billed: that is for the caller to decide.
type Steering struct {
	// Models are the keys, among those of the call's route, of the only models that it may go to.
	Models []string
	// MaxWait takes the place of the models' queue.max_wait, unless it is zero.
	MaxWait time.Duration

	// Unsound is set by the engine if the call fails on a reply that its provider took for a success.
	Unsound bool
}

type steeringKey struct{}

// WithSteering returns a context whose calls follow s.
func WithSteering(ctx context.Context, s *Steering) context.Context {
	return context.WithValue(ctx, steeringKey{}, s)
}

// SteeringOf returns the Steering that ctx carries, or nil.
func SteeringOf(ctx context.Context) *Steering {
	s, _ := ctx.Value(steeringKey{}).(*Steering)
	return s
}
