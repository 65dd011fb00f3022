package enginetest

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestDeadlines(t *testing.T) {
	for _, tt := range []struct {
		name   string
		ctx    context.Context
		header []string
		want   time.Duration
	}{
		{"configured", context.Background(), nil, minute},
		{"header", context.Background(), []string{"X-Weir-Deadline", "5s"}, 5 * second},
		{"it only shortens", context.Background(), []string{"X-Weir-Deadline", "5h"}, minute},
		{"option", weir.WithDeadline(context.Background(), 7*second), nil, 7 * second},
		{"announced", context.Background(), []string{"X-Stainless-Timeout", "50"}, 49 * second},
	} {
		Virtual(t, tt.name, func(t *testing.T) {
			r := NewRig(t, weir.Policy{Deadline: new(minute)}, Faulty(weirtest.BlackHole()), Healthy())
			got := Do(r, Request(tt.ctx, ChatPath, Plain, tt.header...))
			got.Want(t, http.StatusGatewayTimeout, "X-Weir-Reason", "deadline_exceeded")
			Equal(t, "took", got.Took, tt.want)
			Equal(t, "forwarded", r.Sent()[0].Header.Get("X-Weir-Deadline"), "")
		})
	}
	Virtual(t, "only the context's end is a Go error", func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), second)
		defer cancel()
		r := NewRig(t, weir.Policy{}, Faulty(weirtest.BlackHole()), Healthy())
		Equal(t, "error", errors.Is(Do(r, Request(ctx, ChatPath, Plain)).Err, context.DeadlineExceeded), true)
		Equal(t, "sent", r.Hosts(), "a")
	})
}
