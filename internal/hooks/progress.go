package hooks

import "context"

// A call's progress is told in events of the engine's own type, with these kinds. They are what a record of
// single calls needs beside the public events, and are too many and too fine for Config.OnEvent.
const (
	// WaitBegan says that the call may now be held up, by what its Reason names.
	WaitBegan = "wait_began"
	// WaitEnded says that it has been, for as long as its Wait. A wait under a millisecond is not told of.
	WaitEnded = "wait_ended"
	// Sent says that an attempt is on its way.
	Sent = "sent"
	// Streaming says that an attempt's stream has become the caller's answer.
	Streaming = "streaming"
	// Skipped says that a model has been passed over with no attempt, and why.
	Skipped = "skipped"
)

// What a call can wait for.
const (
	ForClientLimits = "client_limits" // its client's own limits
	ForQuota        = "quota"         // its turn in a model's queue
	ForBudget       = "budget"        // money that its client's other calls have set aside
	ForBreaker      = "breaker"       // a model that is out of service
	ForBackoff      = "backoff"       // the pause before a retry
)

type progressKey struct{}

// WithProgress returns a context whose calls tell hear of their progress. Event is always weir.Event, which
// this package lies too low to name.
func WithProgress[Event any](ctx context.Context, hear func(context.Context, Event)) context.Context {
	return context.WithValue(ctx, progressKey{}, hear)
}

// ProgressOf returns the function that was given to WithProgress, or nil.
func ProgressOf[Event any](ctx context.Context) func(context.Context, Event) {
	hear, _ := ctx.Value(progressKey{}).(func(context.Context, Event))
	return hear
}
