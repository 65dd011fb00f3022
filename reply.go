package weir

import (
	"bytes"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/watchdog"
	"github.com/weir/weir/internal/wire/fault"
)

// The headers by which a reply says what it took.
const (
	headerID       = "X-Weir-Request-Id"
	headerModel    = "X-Weir-Model"
	headerAttempts = "X-Weir-Attempts"
	headerWaited   = "X-Weir-Waited-Ms"
	headerReason   = "X-Weir-Reason"
	headerDropped  = "X-Weir-Dropped"
	headerCost     = "X-Weir-Cost"
)

// unknownWait is the Retry-After of a refusal for want of slots, which come free at no known time.
const unknownWait = time.Second

// explain returns the failure that stands for a call which has run out of candidates or time.
func (c *call) explain() *failure {
	now := c.now()
	if c.deadline.left(now) <= 0 {
		return timedOut(watchdog.Expiry{Timeout: watchdog.Deadline, Length: c.deadline.horizon.Sub(c.in.arrived)})
	}
	for k := range c.routing.all() {
		c.tellOfSkip(now, k)
	}
	k, f := c.routing.blame(now)
	c.routing.current = k
	return f
}

// fail ends the call with the reply for f, or with its context's error if the caller has left.
func (c *call) fail(f *failure) (*http.Response, error) {
	now := c.now()
	ctx := c.in.ctx
	if d, ok := ctx.Deadline(); ok && time.Until(d) <= 0 {
		<-ctx.Done() // A wait that ends with the context can end a moment before it.
	}
	if err := ctx.Err(); err != nil {
		c.end(now, abandoned(causeCallerLeft), 0, time.Time{})
		return nil, err
	}

	if _, isClosing, _ := hooks.ClosingOf(ctx).At(); isClosing && f.code == errcode.RateLimited {
		f = closing()
	}
	status, header, body := f.reply(&c.in.facts.Endpoint)
	if wait := retryAfter(f, c.routing.reopens(now)); wait > 0 {
		header.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		header.Del("Retry-After-Ms")
	}
	if !c.leavesRetriesToSDK(f) {
		header.Set("X-Should-Retry", "false")
	}
	resp := &http.Response{
		Status:     strconv.Itoa(status) + " " + http.StatusText(status),
		StatusCode: status,
		Proto:      "HTTP/1.1",
		ProtoMajor: 1,
		ProtoMinor: 1,
		Header:     header,
	}
	setBody(resp, body)
	c.stamp(resp, f.reason(), true)
	c.end(now, f, f.Status, time.Time{})
	return resp, nil
}

// retryAfter returns the wait to tell a caller of, or zero to leave any that the provider gave. reopens
// is the time until one of the call's models takes calls again, or zero.
func retryAfter(f *failure, reopens time.Duration) time.Duration {
	clientsOwnLimit := !f.FromProvider() && f.Wait > 0
	switch {
	case clientsOwnLimit:
		return f.Wait
	case f.Verdict == fault.CallerFault, f.Verdict == fault.TooLarge:
		return 0
	case reopens == 0 && f.code != "" && f.Status == http.StatusTooManyRequests:
		return unknownWait
	}
	return reopens
}

// leavesRetriesToSDK reports whether the caller's SDK should retry f as it would without Weir. That is so
// if Weir has made no attempt, or just one of a kind that it does not repeat and the SDKs do.
func (c *call) leavesRetriesToSDK(f *failure) bool {
	switch {
	case f.NoRetry:
		return false
	case f.code == errcode.ShuttingDown:
		return true // Another gateway will start afresh.
	}
	sdkTimedOut := f.code == errcode.Deadline && c.deadline.announced
	onlySDKRepeats := !c.in.facts.IsModelCall() || sdkTimedOut
	return c.totals.attempts == 0 || c.totals.attempts == 1 && onlySDKRepeats
}

// wholeBody is the body of a reply that is all in memory.
type wholeBody struct{ bytes.Reader }

func (*wholeBody) Close() error { return nil }

func setBody(resp *http.Response, body []byte) {
	whole := new(wholeBody)
	whole.Reset(body)
	resp.Body = whole
	resp.ContentLength = int64(len(body))
	resp.TransferEncoding = nil
	resp.Header["Content-Length"] = []string{strconv.Itoa(len(body))}
}

// stamp makes resp the answer to the call, with the headers that say what it took. reason may be empty.
// settled says that all attempts have ended, so that the cost is final.
func (c *call) stamp(resp *http.Response, reason string, settled bool) {
	resp.Request = c.in.request

	// The values share one allocation, as those of a header that net/http has read do.
	const mostHeaders = 6
	values := make([]string, 0, mostHeaders)
	set := func(name, value string) {
		values = append(values, value)
		n := len(values)
		resp.Header[name] = values[n-1 : n : n]
	}
	set(headerID, c.in.id)
	set(headerAttempts, strconv.Itoa(c.totals.attempts))
	set(headerWaited, strconv.FormatInt(c.totals.waited.Milliseconds(), 10))
	if k := c.routing.current; k != nil && k.lane.metered {
		set(headerModel, headerText(k.lane.key.model))
	}
	// The provider may be another Weir.
	delete(resp.Header, headerReason)
	delete(resp.Header, headerCost)
	if reason != "" {
		set(headerReason, reason)
	}
	usage := &c.totals.usage
	if wasBilled := usage.tokens() > 0 || usage.Cost > 0; settled && wasBilled && !usage.Unpriced {
		set(headerCost, usage.Cost.decimal())
	}
}

// headerText escapes a caller's text if it holds anything but printable ASCII.
func headerText(s string) string {
	for i := range len(s) {
		if s[i] < ' ' || s[i] > '~' {
			return strconv.QuoteToASCII(s)
		}
	}
	return s
}
