package gateway

import (
	"context"
	"net/http"
	"time"

	"github.com/weir/weir/internal/calls"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
)

// WithProgress returns a context whose calls are recorded with their waits, and can be found while in flight.
// Serve sees to that for the calls that it takes. It is for those that are made on the Engine directly.
func (g *Gateway) WithProgress(ctx context.Context) context.Context {
	return hooks.WithProgress(ctx, g.calls.Observe)
}

// serveCalls finds recent calls, by their ID or by filters.
func (g *Gateway) serveCalls(w http.ResponseWriter, r *http.Request) {
	query, err := calls.ParseQuery(r.URL.RawQuery)
	if err != nil {
		refuse(w, r, http.StatusBadRequest, errcode.Invalid, err.Error())
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	writeJSON(w, http.StatusOK, g.calls.Find(time.Now(), query))
}
