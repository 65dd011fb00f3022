// Package hooks lets Weir's own programs hear of a call's progress inside the engine. As with
// net/http/httptrace, the hooks travel in the context of the request.
package hooks

import (
	"context"
	"time"
)

// Call holds the hooks of one call. Each runs on the goroutine that made the call.
type Call interface {
	// StreamAsked is called once the request has been read, if it asks for a stream. That saves the
	// gateway, which keeps silent streams alive, a reading of its own.
	StreamAsked()
}

type key struct{}

// With returns a context whose call runs h.
func With(ctx context.Context, h Call) context.Context {
	return context.WithValue(ctx, key{}, h)
}

// StreamAsked runs the hook of that name, if ctx carries hooks.
func StreamAsked(ctx context.Context) {
	if h, ok := ctx.Value(key{}).(Call); ok {
		h.StreamAsked()
	}
}

// Closing tells calls when the program will stop serving them. Its methods may be called on nil, which is a
// program that never says.
type Closing struct {
	announced chan struct{}
	at        time.Time // set before announced is closed
}

type closingKey struct{}

// WithClosing returns a context whose calls hear of the returned Closing.
func WithClosing(ctx context.Context) (context.Context, *Closing) {
	c := &Closing{announced: make(chan struct{})}
	return context.WithValue(ctx, closingKey{}, c), c
}

// ClosingOf returns the Closing that ctx carries, or nil.
func ClosingOf(ctx context.Context) *Closing {
	c, _ := ctx.Value(closingKey{}).(*Closing)
	return c
}

// Announce says that calls which have not ended by a time will be cut off. It may be called once.
func (c *Closing) Announce(at time.Time) {
	c.at = at
	close(c.announced)
}

// At returns that time, and whether it has been announced. Until it has, news is closed when it is.
func (c *Closing) At() (at time.Time, announced bool, news <-chan struct{}) {
	if c == nil {
		return time.Time{}, false, nil
	}
	select {
	case <-c.announced:
		return c.at, true, nil
	default:
		return time.Time{}, false, c.announced
	}
}
