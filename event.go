package weir

import "time"

// Event is something that happened to a call. It never holds a key, a prompt or an answer.
type Event struct {
	Kind      EventKind
	Time      time.Time
	RequestID string // as in X-Weir-Request-Id

	// Began is when the call arrived.
	Began time.Time
	// Operation is "chat", "responses", "embeddings", "messages", "generate_content" or
	// "count_tokens". It is empty for a request that is not a model call.
	Operation string
	// Stream says that the caller asked for a stream.
	Stream bool

	// Client is the name of the client that made the call, if any.
	Client string
	// Route is the route that the call follows, if any.
	Route string
	// Model is the model concerned. For one that is not listed, it is the caller's own text.
	Model string
	// ProviderModel is the name by which that model's provider is asked for it.
	ProviderModel string
	// Provider is that model's provider, or its host if it has none.
	Provider string
	// Vendor names whose habits that provider has, such as "anthropic" or "generic".
	Vendor string
	// Key is the start of a digest of the caller's key, if the model was called with that.
	Key string
	// Attempt is the number of attempts that the call has made so far, on all models. For an
	// EventAttempt it is that attempt's own number, so those that run side by side differ.
	Attempt int
	// Role says why an attempt was made. For a call it is that of the attempt that ended it.
	Role Role

	// Verdict and Status are those of the attempt or call that the event reports or follows from.
	Verdict Verdict
	Status  int
	// Reason is a stable code for why a call fell back or failed, as in X-Weir-Reason.
	Reason string
	// Cause says what went wrong, for people.
	Cause string

	// Wait is the delay before a retry, the time until a breaker's next probe, the time that an
	// attempt queued, or all the waiting of a call.
	Wait time.Duration
	// Duration is how long an attempt or a call took, to the end of its body.
	Duration time.Duration
	// FirstToken is how long a streamed attempt or call took to reach its first content.
	FirstToken time.Duration
	// Usage is that of an attempt, or the sum over a call's attempts.
	Usage Usage
	// Dropped names the fields that were left out of an attempt's request, as in X-Weir-Dropped. For a
	// call it is those of the attempt that became its answer.
	Dropped string

	// Next is the model that a fallback goes to.
	Next string
	// Breaker is the state that a breaker has entered.
	Breaker BreakerState
	// Budget is the state of the client's budget, for an EventBudget.
	Budget BudgetStatus
}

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

// Role is why an attempt was made.
type Role string

// The roles.
const (
	RoleFirst    Role = "first"    // the first attempt, on the model of first choice
	RoleRetry    Role = "retry"    // a later one on that model
	RoleFallback Role = "fallback" // any attempt on another model
	RoleHedge    Role = "hedge"    // one started beside a slow one
)

// EventKind is what an [Event] reports. Later versions may add kinds.
type EventKind string

// The kinds of event.
const (
	EventAttempt   EventKind = "attempt"   // an attempt has ended
	EventRetry     EventKind = "retry"     // the same model will be tried again
	EventFallback  EventKind = "fallback"  // the call leaves or skips a model for another
	EventBreaker   EventKind = "breaker"   // a model's breaker has changed state
	EventSlow      EventKind = "slow"      // a model has become far slower than its own past
	EventRecovered EventKind = "recovered" // it is slow no longer
	EventBudget    EventKind = "budget"    // a client's budget has reached another level
	EventCall      EventKind = "call"      // a call has ended; exactly one for each
)

// BreakerState is whether a model is in service.
type BreakerState string

// The states of a breaker.
const (
	BreakerClosed   BreakerState = "closed"
	BreakerOpen     BreakerState = "open"
	BreakerHalfOpen BreakerState = "half_open"
	BreakerParked   BreakerState = "parked" // after an Exhausted verdict
)

// Usage counts tokens and their cost. Input, CacheRead, CacheWrite and Output do not overlap.
type Usage struct {
	Input      int `json:"input"`
	CacheRead  int `json:"cache_read"`
	CacheWrite int `json:"cache_write"`
	Output     int `json:"output"`
	// CacheWrite1h is the part of CacheWrite that is kept for an hour.
	CacheWrite1h int `json:"cache_write_1h"`
	// Reasoning is the part of Output that was spent on thinking.
	Reasoning int `json:"reasoning"`
	// Estimated is set if the provider reported nothing for an attempt that it may bill.
	Estimated bool `json:"estimated"`
	// Cost is what the tokens cost, leaving out those of a model with no price.
	Cost USD `json:"cost"`
	// Unpriced is set if there were such tokens. Their cost is unknown, not zero.
	Unpriced bool `json:"unpriced"`
}

// tokens returns the sum of the counts that do not overlap.
func (u *Usage) tokens() int { return u.Input + u.CacheRead + u.CacheWrite + u.Output }

func (u *Usage) add(v Usage) {
	u.Input += v.Input
	u.CacheRead += v.CacheRead
	u.CacheWrite += v.CacheWrite
	u.CacheWrite1h += v.CacheWrite1h
	u.Output += v.Output
	u.Reasoning += v.Reasoning
	u.Cost += v.Cost
	u.Unpriced = u.Unpriced || v.Unpriced
	u.Estimated = u.Estimated || v.Estimated
}
