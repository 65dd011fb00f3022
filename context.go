package weir

import (
	"context"
	"time"
)

// Priority says which calls get a quota first when they have to queue.
type Priority string

// The priorities. A lower one still gets one turn in twenty, so that it never starves.
const (
	High   Priority = "high"
	Normal Priority = "normal"
	Low    Priority = "low"
)

// callOptions are what a caller asks of one call, by context or by header. A zero field asks nothing.
type callOptions struct {
	priority Priority
	deadline time.Duration
	affinity string
	client   string
}

type optionsKey struct{}

func optionsOf(ctx context.Context) callOptions {
	options, _ := ctx.Value(optionsKey{}).(callOptions)
	return options
}

// WithPriority returns a context whose calls have priority p, as the X-Weir-Priority header does.
func WithPriority(ctx context.Context, p Priority) context.Context {
	options := optionsOf(ctx)
	options.priority = p
	return context.WithValue(ctx, optionsKey{}, options)
}

// WithDeadline returns a context whose calls each have at most d to reach their first content, as
// the X-Weir-Deadline header does. It only shortens the configured deadline. Unlike a deadline of
// the context itself, it does not cut an answer that has begun.
func WithDeadline(ctx context.Context, d time.Duration) context.Context {
	options := optionsOf(ctx)
	d = max(d, time.Nanosecond) // Zero would mean no deadline at all.
	options.deadline = shorter(options.deadline, d)
	return context.WithValue(ctx, optionsKey{}, options)
}

// WithAffinity returns a context whose calls belong to one conversation, as the X-Weir-Affinity
// header says. A balanced route keeps them on one model while that is healthy and has room.
func WithAffinity(ctx context.Context, conversation string) context.Context {
	options := optionsOf(ctx)
	options.affinity = conversation
	return context.WithValue(ctx, optionsKey{}, options)
}

// WithClient returns a context whose calls belong to a client. A name that is not in Config.Clients
// has no limits, but gets a fair share of each queue and is named in events.
func WithClient(ctx context.Context, name string) context.Context {
	options := optionsOf(ctx)
	options.client = name
	return context.WithValue(ctx, optionsKey{}, options)
}

// shorter returns the shorter of two limits, where zero is none.
func shorter(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}
