package enginetest

import (
	"strings"
	"testing"

	"github.com/weir/weir"
	"github.com/weir/weir/weirtest"
)

func TestWholeStreams(t *testing.T) {
	for name, fault := range map[string]weirtest.Fault{
		"reset": weirtest.ResetAfter(9), "torn": weirtest.TearAfter(9), "ended": weirtest.EndAfter(9),
		"error": weirtest.ErrorAfter(9), "stalled": weirtest.StallAfter(9, second),
	} {
		Virtual(t, name, func(t *testing.T) {
			r := RigFor(t, wholeRoute(weir.Policy{}, 2), Faulty(fault), Healthy())
			got := r.Chat(Streamed)
			got.Want(t, 200, "X-Weir-Model", "b")
			Equal(t, "text", got.Text(), weirtest.Text(16))
			Equal(t, "sent afresh, with no prefill", r.Sent()[len(r.Sent())-1].Body, Named(Streamed, "b"))
			Equal(t, "the broken attempts are counted", r.EventsOf(weir.EventCall)[0].Usage.Estimated, true)
		})
	}
	Virtual(t, "if all break, the error is a real status", func(t *testing.T) {
		RigFor(t, wholeRoute(weir.Policy{}, 1), Faulty(weirtest.EndAfter(9))).Chat(Streamed).Want(t, 502, "X-Weir-Attempts", "4")
	})
	Virtual(t, "the deadline does not end an answer under way", func(t *testing.T) {
		r := RigFor(t, wholeRoute(weir.Policy{Deadline: new(5 * second)}, 1), Faulty(weirtest.Drip(second)))
		got := r.Chat(Streamed)
		Equal(t, "whole", got.Whole(), true)
		Equal(t, "took", got.Took, 15*second)
	})
	Virtual(t, "past the bound it goes on live", func(t *testing.T) {
		piece := `data: {"choices":[{"delta":{"content":"` + strings.Repeat("x", 1<<20) + `"}}]}` + "\n\n"
		r := RigFor(t, wholeRoute(weir.Policy{}, 1), SSE(strings.Repeat(piece, 40)))
		got := r.Chat(Streamed)
		if got.Status != 200 || got.Err == nil || strings.Count(got.Body, "\n\n") != 41 || r.Hosts() != "a" {
			t.Errorf("status %d and error %v after attempts %q", got.Status, got.Err, r.Hosts())
		}
	})
}
