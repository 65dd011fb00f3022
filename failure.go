package weir

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/watchdog"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
)

const causeCallerLeft = "the caller left"

// failure is why an attempt or a call did not succeed. Its Verdict says what happened and, apart from
// that, its Scope says whose matter that is.
//
// The caller is told of it either in the provider's own words or, if it has a code, in Weir's, with the
// Cause as the message. It is not changed once its attempt has been settled, so calls can share it.
type failure struct {
	wire.Failure
	code string
	// unsent says that the attempt was turned back inside this process, and so does not count as one.
	unsent bool
	// overtaken says that it was abandoned for another attempt's answer.
	overtaken bool
}

// fromWire returns a provider's failure. One for which the provider gave no error gets Weir's words.
func fromWire(f *wire.Failure) *failure {
	if f.FromProvider() {
		return &failure{Failure: *f}
	}
	return &failure{Failure: *f, code: errcode.UpstreamFailed}
}

// newFailure returns an error of Weir's own.
func newFailure(verdict fault.Verdict, scope fault.Scope, status int, code, message string) *failure {
	f := &failure{code: code}
	f.reclassify(verdict, scope)
	f.Status = status
	f.Cause = message
	return f
}

func (f *failure) reclassify(verdict fault.Verdict, scope fault.Scope) {
	f.Verdict = verdict
	f.Scope = scope
}

// refusal is the failure of a request that Weir will not send anywhere.
func refusal(status int, code, message string) *failure {
	return newFailure(fault.CallerFault, fault.OfRequest, status, code, message)
}

func invalid(message string) *failure {
	return refusal(http.StatusBadRequest, errcode.Invalid, message)
}

// overloaded is the failure of a request for which this process has run out of something of its own.
func overloaded(message string) *failure {
	f := newFailure(fault.Throttled, fault.OfReplica, http.StatusTooManyRequests, errcode.QueueFull, message)
	f.unsent = true
	return f
}

// unfit is the failure of a model that cannot serve a request as it was meant.
func unfit(l *lane, why *wire.Unfit) *failure {
	message := fmt.Sprintf("%q cannot serve this request: %s", l.key.model, why.Reason)
	f := &failure{Failure: why.Failure(message), code: errcode.Unsupported}
	if why.Malformed {
		f.code = errcode.Invalid
	}
	return f
}

// noRoom is the failure of a model whose gate has refused a request.
func noRoom(l *lane, cause admit.Cause) *failure {
	code := errcode.RateLimited
	message := fmt.Sprintf("the quota of %q has no room for this request in the time allowed", l.key.model)
	if cause == admit.Full {
		code = errcode.QueueFull
		message = fmt.Sprintf("the queue for %q is full", l.key.model)
	}
	return newFailure(fault.Throttled, fault.OfModel, http.StatusTooManyRequests, code, message)
}

// closing is the failure of a call that this program has no time left for, and that another may serve.
func closing() *failure {
	const message = "this gateway is shutting down, and the call could not be finished in time"
	f := newFailure(fault.Throttled, fault.OfReplica, http.StatusServiceUnavailable, errcode.ShuttingDown, message)
	f.Wait = unknownWait
	return f
}

func circuitOpen(l *lane) *failure {
	message := fmt.Sprintf("%q is failing, and its circuit breaker is open", l.key.model)
	return newFailure(fault.Transient, fault.OfModel, http.StatusServiceUnavailable, errcode.CircuitOpen, message)
}

// tooSlow is why a call leaves a slow model. No call fails with it, since a slow model is better than none.
func tooSlow(l *lane) *failure {
	message := fmt.Sprintf("%q is far slower than usual", l.key.model)
	return newFailure(fault.Stalled, fault.OfModel, 0, errcode.Slow, message)
}

// broken is the failure of a provider that gave no usable reply.
func broken(cause string) *failure { return fromWire(wire.Broken(cause)) }

// replyTooLong is not retried on the same model, which would only send the reply again.
func replyTooLong(limit int64) *failure {
	f := broken(fmt.Sprintf("the provider's reply is over the limit of %d bytes (max_reply)", limit))
	f.reclassify(fault.TooLarge, fault.OfPairing)
	return f
}

// abandoned is the failure of an attempt whose answer nobody wants any more.
func abandoned(cause string) *failure {
	return newFailure(fault.Abandoned, fault.OfCaller, 0, "", cause)
}

var timeoutMessages = [...]string{
	watchdog.Deadline:   "no answer within the deadline of %v",
	watchdog.Pool:       "no connection to the provider came free within %v (pool.wait)",
	watchdog.Connect:    "no connection to the provider within %v (timeouts.connect)",
	watchdog.Write:      "the provider accepted none of the request for %v (timeouts.write)",
	watchdog.FirstToken: "the provider sent no content within %v (timeouts.first_token)",
	watchdog.Idle:       "the provider sent no content for %v (timeouts.idle)",
	watchdog.Stream:     "the stream did not end within %v (timeouts.stream)",
	watchdog.Attempt:    "the provider did not answer within %v (timeouts.attempt)",
}

func timedOut(e watchdog.Expiry) *failure {
	message := fmt.Sprintf(timeoutMessages[e.Timeout], e.Length.Round(time.Millisecond))
	switch e.Timeout {
	case watchdog.Deadline:
		return newFailure(fault.Abandoned, fault.OfCaller, http.StatusGatewayTimeout, errcode.Deadline, message)
	case watchdog.Pool:
		return overloaded(message)
	}
	return newFailure(fault.Stalled, fault.OfModel, http.StatusGatewayTimeout, errcode.UpstreamTimeout, message)
}

// neverSent reports whether the attempt failed before it left this process. f may be nil.
func (f *failure) neverSent() bool { return f != nil && f.unsent }

// throttled reports whether f, which may be nil, is a refusal that time cures.
func (f *failure) throttled() bool { return f != nil && f.Verdict == fault.Throttled }

// reason returns the code for a call that failed with f, as in X-Weir-Reason.
func (f *failure) reason() string { return cmp.Or(f.code, string(f.Verdict)) }

// fallbackReason returns the code for a call that went elsewhere because of f: the verdict of its attempt,
// or Weir's reason for making none.
func (f *failure) fallbackReason() string {
	switch f.code {
	case errcode.CircuitOpen, errcode.Disabled, errcode.Slow, errcode.TooSmall, errcode.QueueFull, errcode.Unsupported, errcode.Budget:
		return f.code
	case errcode.Invalid:
		return errcode.Unsupported
	}
	return string(f.Verdict)
}

// reply words f as an error, in the caller's format.
func (f *failure) reply(caller *format.Endpoint) (status int, header http.Header, body []byte) {
	switch {
	case f.Worded != nil:
		return f.Worded.Status, http.Header{"Content-Type": {f.Worded.ContentType}}, f.Worded.Body
	case f.code == "":
		header, body = f.Reply(caller)
		return f.Status, header, body
	}
	header = http.Header{"Content-Type": {"application/json"}}
	return f.Status, header, caller.ErrorBody(f.Status, f.code, "weir: "+f.Cause)
}

// event words f as the last event of a stream, in the caller's format.
func (f *failure) event(caller *format.Endpoint) []byte {
	if f.code == "" {
		return caller.FaultEvent(f.Fault)
	}
	return caller.ErrorEvent(f.Status, f.code, "weir: "+f.Cause)
}
