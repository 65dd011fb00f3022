// Package dialect holds all that Weir knows of providers' wire formats: what a request asks for,
// how to edit it in place, what a reply means, and how to word an error. It does no I/O and is
// handed the time.
package dialect

import "time"

// API is a wire format, by its name in the configuration.
type API string

// The formats.
const (
	OpenAI    API = "openai"
	Anthropic API = "anthropic"
	Gemini    API = "gemini"
)

// Op is what a request asks a server to do.
type Op uint8

// The operations. All but Other are model calls.
const (
	Other Op = iota // model lists, files, audio: passed through unread
	Chat
	Responses
	Embeddings
	Messages
	Generate
	CountTokens
)

// String returns the operation's name in events, which is empty for Other.
func (op Op) String() string {
	return [...]string{"", "chat", "responses", "embeddings", "messages", "generate_content", "count_tokens"}[op]
}

// HasOutput reports whether the operation makes output tokens.
func (op Op) HasOutput() bool { return op != Other && op != Embeddings && op != CountTokens }

// Verdict is what an attempt's outcome means for the call.
type Verdict string

// The verdicts, by their names in the configuration and in headers.
const (
	OK          Verdict = "ok"
	Transient   Verdict = "transient"
	ServerFault Verdict = "server_fault"
	Stalled     Verdict = "stalled"
	Throttled   Verdict = "throttled"
	Exhausted   Verdict = "exhausted"
	TooLarge    Verdict = "too_large"
	CallerFault Verdict = "caller_fault"
	Abandoned   Verdict = "abandoned"
)

// Fault is a provider's failure, judged.
type Fault struct {
	Verdict Verdict
	// Status is the HTTP status, or the one that a failure inside a 200 stands for.
	Status int
	// Code is the provider's short name for the error, if it looks like one. It is safe to log.
	Code string
	// Wait is the delay that the server asked for, or zero.
	Wait time.Duration
	// Refused is set on an Exhausted fault that is about what was named rather than what was spent.
	// If the caller named it, the fault is the caller's.
	Refused Subject
	// Doubt is set where a refusal of the Key may really be one of this request alone.
	Doubt Doubt
	// Tokens says that a Throttled fault names a limit on tokens.
	Tokens bool
	// UsageField says that the server objects to stream_options.
	UsageField bool
	// Foreign says that a CallerFault is about something that another server issued or would accept.
	Foreign bool
	// NoRetry says that the server asked not to be sent this request again (x-should-retry: false),
	// as a gateway does that has already retried it. That says nothing about other models.
	NoRetry bool
	// Body words a failure inside a 200 as the body of an HTTP error, keeping the provider's own
	// error object where there is one. It is nil for other faults.
	Body []byte
}

// Subject is something that a provider can refuse outright.
type Subject uint8

// What can be refused. The zero Subject is nothing.
const (
	Key Subject = iota + 1
	Model
)

// Doubt is why a 403 may not be about the key.
type Doubt uint8

// The doubts. The zero Doubt is none.
const (
	Unexplained Doubt = iota + 1 // it gives no reason that is known
	Firewall                     // it is a web page, so it is not the API that speaks
)

// Rule is an operator's own verdict for the failures that match all of its non-zero conditions.
type Rule struct {
	Status  int
	Code    string // equals the error's code, type or status name
	Text    string // occurs in the body, in any letter case
	Verdict Verdict
}

// Usage is the tokens of one attempt, in buckets that do not overlap, except as said.
type Usage struct {
	Input        int // neither read from nor written to the prompt cache
	CacheRead    int
	CacheWrite   int
	CacheWrite1h int // the part of CacheWrite that is kept for an hour
	Output       int
	Reasoning    int  // the part of Output spent on thinking
	Reported     bool // the provider said so; an explicit zero stays zero
}
