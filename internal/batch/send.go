package batch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
)

// maxRetryAfterSeconds bounds the wait that a reply can ask for between rounds.
const maxRetryAfterSeconds = 3600

// round is one call to the engine. It belongs to the goroutine that sends it until that has returned.
type round struct {
	number int // Those of a run are numbered as they begin.

	call           weir.Event    // the event that ended it
	queued         time.Duration // for quota, before its attempts
	retryAfter     time.Duration
	charges        []charge
	failedAttempts int
	failedOn       []string // the models of those attempts, each once
}

// charge is what one attempt cost.
type charge struct {
	model string
	cost
}

// roundKey is the key of a call's round in its context.
type roundKey struct{}

// observe tells each round of its attempts and its end. They come one at a time, before its send returns.
func observe(ctx context.Context, e weir.Event) {
	r := ctx.Value(roundKey{}).(*round)
	switch e.Kind {
	case weir.EventCall:
		r.call = e
	case weir.EventAttempt:
		r.queued += e.Wait
		r.charges = append(r.charges, charge{e.Model, cost{e.Usage.Cost, e.Usage.Unpriced}})
		if !isFailure(e.Verdict) {
			return
		}
		r.failedAttempts++
		if !slices.Contains(r.failedOn, e.Model) {
			r.failedOn = append(r.failedOn, e.Model)
		}
	}
}

// isFailure reports whether a verdict could be the model's fault or the request's.
func isFailure(v weir.Verdict) bool {
	return v == weir.Transient || v == weir.ServerFault || v == weir.Stalled || v == weir.Exhausted
}

// send makes the call. The reply is nil if the request's context has ended.
func (r *round) send(req *http.Request, engine http.RoundTripper) *response {
	r.call = weir.Event{Verdict: weir.Abandoned} // This stands if the call ends with no event.
	resp, err := engine.RoundTrip(req.WithContext(context.WithValue(req.Context(), roundKey{}, r)))
	if err != nil {
		return nil
	}
	body, _ := io.ReadAll(resp.Body) // A failure shows in the event's verdict.
	resp.Body.Close()                // The event has come by the time that this returns.

	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After"))
	r.retryAfter = time.Duration(min(seconds, maxRetryAfterSeconds)) * time.Second
	return &response{
		Status:    resp.StatusCode,
		RequestID: cmp.Or(resp.Header.Get("X-Request-Id"), resp.Header.Get("Request-Id"), r.call.RequestID),
		Body:      asJSON(body),
	}
}

// wasRefused reports whether the request itself was blamed. With no key configured a 401 looks like that,
// and so may a 404, but either is more likely to be true of every row.
func (r *round) wasRefused() bool {
	blamed := r.call.Verdict == weir.CallerFault || r.call.Verdict == weir.TooLarge
	return blamed && !r.isUnauthorized() && !r.isNotFound() && !r.isOverBudget()
}

func (r *round) isUnauthorized() bool { return r.call.Status == http.StatusUnauthorized }

func (r *round) isNotFound() bool { return r.call.Status == http.StatusNotFound }

func (r *round) isOverBudget() bool { return r.call.Reason == errcode.Budget }

// onlyWaited reports whether the round ended for want of quota, which says nothing of its model or its row.
func (r *round) onlyWaited() bool {
	neverSent := r.call.Attempt == 0 && r.call.Verdict == weir.Abandoned
	return r.call.Verdict == weir.Throttled || neverSent
}

// task is a row on its way, over as many rounds as it needs. It belongs to the goroutine that sends it
// during a round, and to the runner's at all other times.
type task struct {
	row    *row
	result result // what is written if the latest round is the last

	round               // the latest
	to      destination // of that round
	unsound bool        // it failed on a reply that the provider took for a success

	// These describe the rounds that have failed.
	failedRounds    int
	earlierFailures int       // their failed attempts, but for those in an outage
	strikes         int       // those on its own models after which the model answered something else
	fallbackStrikes int       // the same on fallbacks, since one last refused it
	struck          bool      // the latest has had its strike
	failedAfter     int       // the number of the newest round of the run when the latest of them ended
	refusedBy       []*health // the fallbacks that will not take the row
	due             time.Time // of the next round
}

// strike counts the latest round against the row, once. It returns the strikes that the round's model may go by.
func (t *task) strike() int {
	strikes := &t.strikes
	if t.to.isFallback {
		strikes = &t.fallbackStrikes
	}
	if !t.struck {
		t.struck = true
		t.earlierFailures += t.failedAttempts
		*strikes++
	}
	return *strikes
}

// send makes one round, and puts it into the result.
func (t *task) send(ctx context.Context, engine http.RoundTripper) {
	steering := t.to.steering()
	t.result.Response = t.round.send(requestFor(hooks.WithSteering(ctx, steering), t.row), engine)
	t.unsound = steering.Unsound

	t.result.Error = nil
	if t.call.Verdict != weir.OK {
		t.result.Error = &rowError{Code: t.call.Reason, Message: t.call.Cause}
	}
	t.result.Weir.add(&t.round)
}

func requestFor(ctx context.Context, r *row) *http.Request {
	// This cannot fail, because readRequest has parsed the URL.
	req, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.url, bytes.NewReader(r.request.Body))
	req.Header.Set("Content-Type", "application/json")
	return req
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
