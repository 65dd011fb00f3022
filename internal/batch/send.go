package batch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir"
)

// task is a row on its way. It takes as many rounds as it needs, each a call with the engine's own retries.
type task struct {
	*row
	result

	// Of the latest round.
	call       weir.Event
	retryAfter time.Duration
	alone      bool // nothing else was in flight

	rounds, strikes   int
	answers           int // how many rows had been answered when it began, or last failed
	failingSince, due time.Time
}

type taskKey struct{}

// observe gives each task the event that ends its call. That comes on the task's own goroutine.
func observe(ctx context.Context, e weir.Event) {
	if e.Kind == weir.EventCall {
		ctx.Value(taskKey{}).(*task).call = e
	}
}

// send makes one round.
func (t *task) send(ctx context.Context, engine http.RoundTripper) {
	t.call = weir.Event{Verdict: weir.Abandoned}
	req, _ := http.NewRequestWithContext(context.WithValue(ctx, taskKey{}, t), http.MethodPost, t.url, bytes.NewReader(t.facts.Body)) // readFacts has checked it
	req.Header.Set("Content-Type", "application/json")
	resp, err := engine.RoundTrip(req)
	if err != nil {
		return
	}
	body, _ := io.ReadAll(resp.Body) // the verdict tells of a failure
	resp.Body.Close()
	if body = bytes.TrimPrefix(body, []byte("\xef\xbb\xbf")); !json.Valid(body) {
		body, _ = json.Marshal(string(body))
	}
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	t.retryAfter = time.Duration(min(seconds, 3600)) * time.Second
	t.Response = &response{resp.StatusCode, cmp.Or(resp.Header.Get("X-Request-Id"), resp.Header.Get("Request-Id"), t.call.RequestID), body}

	e, w := &t.call, &t.Weir
	w.Model, w.Attempts, w.Cost, w.Unpriced = e.Model, w.Attempts+e.Attempt, w.Cost+e.Usage.Cost, w.Unpriced || e.Usage.Unpriced
	if t.Error = nil; e.Verdict != weir.OK {
		t.Error = &rowError{e.Reason, e.Cause}
	}
}
