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

// maxRetryAfterSeconds bounds the wait that a reply can ask for between rounds.
const maxRetryAfterSeconds = 3600

// task is a row on its way, over as many rounds as it needs. It belongs to the goroutine that sends it
// during a round, and to the runner's at all other times.
type task struct {
	row    *row
	result result // what is written if the latest round is the last

	// These describe the latest round.
	call       weir.Event // the event that ended its call
	retryAfter time.Duration

	// These describe the rounds that have failed.
	failedRounds     int
	due              time.Time // of the next round
	strikes          int       // rounds that failed although other rows were being answered
	answeredBefore   int       // how many rows had been answered when it began, or at its last strike
	serverFaultSince time.Time // the first of an unbroken series of server faults, or zero
}

// taskKey is the key of a call's task in its context.
type taskKey struct{}

// observe gives each task the event that ends its call. That comes on the task's own goroutine.
func observe(ctx context.Context, e weir.Event) {
	if e.Kind == weir.EventCall {
		ctx.Value(taskKey{}).(*task).call = e
	}
}

// send makes one round.
func (t *task) send(ctx context.Context, engine http.RoundTripper) {
	t.call = weir.Event{Verdict: weir.Abandoned} // This stands if the call ends with no event.
	ctx = context.WithValue(ctx, taskKey{}, t)
	// This cannot fail, because readRequest has parsed the URL.
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, t.row.url, bytes.NewReader(t.row.request.Body))
	req.Header.Set("Content-Type", "application/json")
	resp, err := engine.RoundTrip(req)
	if err != nil {
		return
	}
	body, _ := io.ReadAll(resp.Body) // A failure shows in the event's verdict.
	resp.Body.Close()                // The event has come by the time that this returns.

	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	t.retryAfter = time.Duration(min(seconds, maxRetryAfterSeconds)) * time.Second
	t.record(resp, body)
}

// record puts the latest round into the result.
func (t *task) record(resp *http.Response, body []byte) {
	call := &t.call
	t.result.Response = &response{
		Status:    resp.StatusCode,
		RequestID: cmp.Or(resp.Header.Get("X-Request-Id"), resp.Header.Get("Request-Id"), call.RequestID),
		Body:      asJSON(body),
	}
	t.result.Error = nil
	if call.Verdict != weir.OK {
		t.result.Error = &rowError{Code: call.Reason, Message: call.Cause}
	}
	receipt := &t.result.Weir
	receipt.Model = call.Model
	receipt.Attempts += call.Attempt
	receipt.Cost += call.Usage.Cost
	receipt.Unpriced = receipt.Unpriced || call.Usage.Unpriced
}

// asJSON returns a body that is JSON as it is, and any other, such as a proxy's error page, as a string.
func asJSON(body []byte) json.RawMessage {
	const byteOrderMark = "\ufeff"
	body = bytes.TrimPrefix(body, []byte(byteOrderMark))
	if json.Valid(body) {
		return body
	}
	quoted, _ := json.Marshal(string(body))
	return quoted
}
