// Package hooks lets Weir's own programs hear of a call's progress inside the engine. As with
// net/http/httptrace, the hooks travel in the context of the request.
package hooks

import "context"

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
