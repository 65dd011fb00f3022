package weir

import (
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/retry"
)

// Policy holds the defences of a model. Throughout it, nil inherits: a model from Config.Defaults,
// and those from the default given here. A zero timeout or limit means none.
//
//	weir.Policy{Retry: weir.Retry{MaxRetries: new(0)}, Deadline: new(30 * time.Second)}
type Policy struct {
	// Deadline bounds queueing, attempts and backoff up to the first content. The model that a call
	// tries first sets it. It is kept just under a timeout that the SDK announces. The default is 10 min.
	Deadline *time.Duration `yaml:"deadline"`
	// MaxTokens is added as the output cap of a request that has none.
	MaxTokens *int `yaml:"max_tokens"`

	Limits   Limits   `yaml:"limits"`
	Queue    Queue    `yaml:"queue"`
	Timeouts Timeouts `yaml:"timeouts"`
	Retry    Retry    `yaml:"retry"`
	Breaker  Breaker  `yaml:"breaker"`
	Slow     Slow     `yaml:"slow"`
	Hedge    Hedge    `yaml:"hedge"`

	// Rules are tried in order on every failure, before Weir's own judgement. A model's rules
	// replace those of the defaults.
	Rules []Rule `yaml:"rules"`
}

// Limits are ceilings: Weir also learns the provider's limits, and keeps to the lower. None is set by default.
type Limits struct {
	// Concurrency bounds the calls in flight. A call holds its slot until its body ends.
	Concurrency *int `yaml:"concurrency"`
	// RPM bounds the requests in any 60 seconds.
	RPM *int `yaml:"rpm"`
	// Burst is how many of those may go at once. The default is as many as the provider says that it
	// takes. If it does not say, it is a second's worth, and at least one, because providers may enforce a
	// minute's requests by the second.
	Burst *int `yaml:"burst"`
	// RPD bounds the requests in any 24 hours.
	RPD *int `yaml:"rpd"`
	// TPM bounds the tokens a minute. A minute's worth may be spent at once.
	TPM *int `yaml:"tpm"`
	// Group makes the models that name it share one quota: its limits, its queue and its pauses.
	// Each limit needs stating only once, and the lowest stated holds.
	Group string `yaml:"group"`
}

// Queue bounds the wait for a quota.
type Queue struct {
	// MaxWait is the longest that a call waits for quota, in all. The default is 2 min.
	MaxWait *time.Duration `yaml:"max_wait"`
	// SpillAfter is the longest that it waits when another model is at hand; zero is no wait at all.
	// The default is 3 s.
	SpillAfter *time.Duration `yaml:"spill_after"`
	// MaxRequests and MaxBytes bound the waiting requests and their bodies. The defaults are 10,000
	// and 256 MiB.
	MaxRequests *int   `yaml:"max_requests"`
	MaxBytes    *Bytes `yaml:"max_bytes"`
}

// Timeouts bound the stages of one attempt.
type Timeouts struct {
	// Connect covers name lookup, TCP and TLS. The default is 5 s.
	Connect *time.Duration `yaml:"connect"`
	// Write is the longest time without progress while sending. The default is 30 s.
	Write *time.Duration `yaml:"write"`
	// FirstToken runs from sending a streamed call to its first content; keep-alives do not count.
	// Left unset it is 5 min where another model is at hand, and does not apply to the last model,
	// since some think in silence for longer.
	FirstToken *time.Duration `yaml:"first_token"`
	// Idle is the longest gap between pieces of content. Time spent waiting for a slow reader does
	// not count. The default is 10 min.
	Idle *time.Duration `yaml:"idle"`
	// Stream bounds a streamed call as a whole. The default is 1 h.
	Stream *time.Duration `yaml:"stream"`
	// Attempt bounds an unstreamed call as a whole. The default is 10 min.
	Attempt *time.Duration `yaml:"attempt"`
}

// Retry says how often a call is sent to the same model again. Counts are per model.
type Retry struct {
	// MaxRetries applies when no other model is at hand. The default is 3.
	MaxRetries *int `yaml:"max_retries"`
	// BeforeFallback applies when one is. A single retry comes within 100 ms, and more use the
	// backoff. The default is 1, or 0 if MaxRetries is.
	BeforeFallback *int `yaml:"before_fallback"`
	// MaxThrottled counts retries after a 429 that time cures, apart from the others. The default is 10.
	MaxThrottled *int `yaml:"max_throttled"`
	// The backoff starts at BaseDelay and grows by Multiplier up to MaxDelay. The defaults are
	// 500 ms, 2 and 60 s. A wait that the server asks for is a floor, even above MaxDelay.
	BaseDelay  *time.Duration `yaml:"base_delay"`
	Multiplier *float64       `yaml:"multiplier"`
	MaxDelay   *time.Duration `yaml:"max_delay"`
	// Jitter spreads the backoff. The default is [JitterFull].
	Jitter Jitter `yaml:"jitter"`
	// Budget bounds retries as a share of recent calls, above a floor that light traffic never
	// reaches. The default is 0.5.
	Budget *float64 `yaml:"budget"`
}

// Jitter is one of the constants below, or a duration such as "500ms" to add at most.
type Jitter string

// The named forms of jitter.
const (
	JitterNone         Jitter = "none"
	JitterFull         Jitter = "full"         // from nothing to the whole delay
	JitterProportional Jitter = "proportional" // from 0.5 to 1.5 times the delay
)

// Breaker says when a model is taken out of service.
//
// The default form opens once ten attempts in a row, in the order sent, have failed, and probes
// after 1 s, doubling to 5 s, or to 30 s if probes take over a second to fail.
// Setting ConsecutiveFailures or FailureRate chooses a textbook form instead. Those count a call
// once, when its retries on the model are spent.
type Breaker struct {
	Disabled *bool `yaml:"disabled"`
	// ConsecutiveFailures opens the breaker after that many failed calls in a row.
	ConsecutiveFailures *int `yaml:"consecutive_failures"`
	// FailureRate opens it when that share, up to 1, of the last Window calls failed. Window is 10 by default.
	FailureRate *float64 `yaml:"failure_rate"`
	Window      *int     `yaml:"window"`
	// OpenFor is how long a textbook form stays open. The default is 30 s.
	OpenFor *time.Duration `yaml:"open_for"`
	// HalfOpenCalls is how many probes it then lets through, all of which must pass. The default is 1.
	HalfOpenCalls *int `yaml:"half_open_calls"`
}

// Slow is the defence against a model that gives no error, but is far slower than its own recent past.
// Where another model is at hand, new calls go there, and an overdue call gets a second attempt there
// beside its first. Both are billed.
type Slow struct {
	// Disabled keeps the model from ever being found slow.
	Disabled *bool `yaml:"disabled"`
}

// Hedge starts a second attempt beside a slow one on the same model, and keeps the first to commit.
// A hedge takes only quota that is free at once, and is billed like any attempt.
type Hedge struct {
	// After is how long an attempt may go without content. By default there are no hedges.
	After *time.Duration `yaml:"after"`
	// Budget bounds hedges as a share of attempts. The default is 0.1.
	Budget *float64 `yaml:"budget"`
}

// Rule gives a verdict to the failures that match all of its conditions. It needs at least one.
type Rule struct {
	// Status is the HTTP status, or the one that an error inside a 200 stands for.
	Status int `yaml:"status"`
	// Code is the error's code, type or status name.
	Code string `yaml:"code"`
	// Text is found anywhere in the error's body, in any letter case.
	Text    string  `yaml:"text"`
	Verdict Verdict `yaml:"verdict"`
}

// The methods below turn resolved settings into those of the mechanisms that enforce them.

func (l Limits) forGate(q Queue) admit.Limits {
	return admit.Limits{
		Concurrency: value(l.Concurrency),
		RPM:         value(l.RPM),
		RPD:         value(l.RPD),
		TPM:         value(l.TPM),
		Burst:       value(l.Burst),
		MaxWaiting:  *q.MaxRequests,
		MaxBytes:    int64(*q.MaxBytes),
	}
}

func (b Breaker) settings() breaker.Settings {
	return breaker.Settings{
		Disabled:    *b.Disabled,
		Consecutive: value(b.ConsecutiveFailures),
		Rate:        value(b.FailureRate),
		Window:      value(b.Window),
		OpenFor:     value(b.OpenFor),
		Probes:      value(b.HalfOpenCalls),
	}
}

func (r Retry) policy() retry.Policy {
	backoff := retry.Backoff{Base: *r.BaseDelay, Max: *r.MaxDelay, Multiplier: *r.Multiplier, Low: 1, High: 1}
	switch r.Jitter {
	case JitterNone:
	case JitterFull:
		backoff.Low = 0
	case JitterProportional:
		backoff.Low = 0.5
		backoff.High = 1.5
	default:
		backoff.Add, _ = time.ParseDuration(string(r.Jitter)) // Resolve has checked it.
	}
	return retry.Policy{
		MaxRetries:     *r.MaxRetries,
		BeforeFallback: *r.BeforeFallback,
		MaxThrottled:   *r.MaxThrottled,
		Share:          *r.Budget,
		Backoff:        backoff,
	}
}

// value returns what p points to, or zero.
func value[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}
