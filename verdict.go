package weir

// Verdict is what the outcome of an attempt means for its call.
type Verdict string

// The verdicts. Transient, ServerFault and Stalled count against a model's breaker.
const (
	// OK is a whole answer.
	OK Verdict = "ok"
	// Transient is a broken connection, an overloaded server or a failure inside a 200.
	// It is retried with backoff, and then the next model is tried.
	Transient Verdict = "transient"
	// ServerFault is a 500. It is treated as Transient, but retried at most twice.
	ServerFault Verdict = "server_fault"
	// Stalled is a timeout on the provider. The next model is tried at once; only the last is retried.
	Stalled Verdict = "stalled"
	// Throttled is a 429 that time cures. Its wait binds every caller of the quota.
	Throttled Verdict = "throttled"
	// Exhausted is a refusal that no short wait cures: no credit, a daily quota, or a configured key
	// or model that is refused. The model is parked and probed later.
	Exhausted Verdict = "exhausted"
	// TooLarge is a request over the model's context or its whole token limit. The next model is tried.
	TooLarge Verdict = "too_large"
	// CallerFault is a request that is wrong. The reply is passed on.
	CallerFault Verdict = "caller_fault"
	// Abandoned means that the caller left or ran out of time.
	Abandoned Verdict = "abandoned"
)
