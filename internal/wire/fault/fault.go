// Package fault judges a provider's errors: what happened, whose matter it is, and how long to wait.
//
// Servers do not keep to the error shape of the API that they speak, so the judge reads every shape
// from every server. An error that does not mean what its status says is one row in quirks.go,
// unless it is of a kind that kinds.go recognises from any host.
package fault

import "time"

// Verdict is what an attempt's outcome means for the call.
type Verdict string

// The verdicts, by their names in the configuration and in headers.
const (
	OK          Verdict = "ok"           // The reply is sound.
	Transient   Verdict = "transient"    // The same request may well succeed if it is sent again.
	ServerFault Verdict = "server_fault" // The server broke, perhaps because of this request.
	Stalled     Verdict = "stalled"      // A stage of the attempt took too long.
	Throttled   Verdict = "throttled"    // A rate limit was reached, and a short wait will cure that.
	Exhausted   Verdict = "exhausted"    // The credit, the day's quota, the key or the model is gone.
	TooLarge    Verdict = "too_large"    // The request is more than this model takes.
	CallerFault Verdict = "caller_fault" // The request is wrong.
	Abandoned   Verdict = "abandoned"    // Nobody waits for the answer any more.
)

// Scope is whose matter a failure is, and so who pays for it. It is apart from the Verdict, which says
// what happened.
type Scope uint8

// The scopes, from the narrowest to the widest.
const (
	OfRequest Scope = iota // That call alone pays.
	OfCaller               // That client or key alone pays.
	OfPairing              // This model cannot serve this request, and the call goes on to the next.
	OfReplica              // The trouble is this replica's own, and is not held against the provider.
	OfModel                // It counts against the model, for every caller.
)

// UsualScope returns the scope that a failure with this verdict has, unless more is known of it.
func (v Verdict) UsualScope() Scope {
	switch v {
	case CallerFault:
		return OfRequest
	case Abandoned:
		return OfCaller
	case TooLarge:
		return OfPairing
	}
	return OfModel
}

// Fault is a provider's failure, judged. It holds only what the reply itself shows. Those who know
// more, such as whose key was used, may change its Verdict and Scope.
type Fault struct {
	Verdict Verdict
	// Scope is the verdict's usual one, except that it is OfPairing for a CallerFault about something
	// that another server issued or would accept.
	Scope Scope
	// Status is the HTTP status, or the one that a failure inside a 200 stands for.
	Status int
	// Code is the provider's short name for the error, if it looks like one. It is safe to log.
	Code string
	// Wait is the delay that the server asked for, or zero.
	Wait time.Duration
	// Refused is set on an Exhausted fault that is about what was named rather than what was spent.
	// If the caller named it, the fault is the caller's.
	Refused Subject
	// Doubt is set where a refusal of the key may really be one of this request alone.
	Doubt Doubt
	// Outdated says that the credentials which were refused have been replaced since.
	Outdated bool
	// Tokens says that a Throttled fault names a limit on tokens.
	Tokens bool
	// TokenLimit is that limit, if the error gives its size and does not show that the request is within it.
	TokenLimit int
	// UsageField says that the server objects to stream_options.
	UsageField bool
	// NoRetry says that the server asked not to be sent this request again (x-should-retry: false),
	// as a gateway does that has already retried it. That says nothing about other models.
	NoRetry bool
	// Unsound says that the server took its reply for a success, and Weir did not.
	Unsound bool
	// Body words a failure inside a 200 as the body of an HTTP error in the common shape, keeping the
	// provider's own error object where there is one. It is nil for other faults.
	Body []byte
}

// New returns a fault with the given verdict, its usual scope, and a status.
func New(v Verdict, status int) Fault {
	return Fault{Verdict: v, Scope: v.UsualScope(), Status: status}
}

// Subject is something that a provider can refuse outright.
type Subject uint8

// What can be refused. The zero Subject is nothing.
const (
	RefusedKey Subject = iota + 1
	RefusedModel
)

// Doubt is why a 403 may not be about the key.
type Doubt uint8

// The doubts. The zero Doubt is none.
const (
	Unexplained Doubt = iota + 1 // It gives no reason that is known.
	Firewall                     // It is a web page, so it is not the API that speaks.
)
