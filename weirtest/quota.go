package weirtest

import "time"

// Quota rations calls. A zero limit means none. A refused call spends nothing.
type Quota struct {
	RPM         int // requests a minute
	TPM         int // tokens a minute
	RPD         int // requests a day, from midnight UTC
	Concurrency int // calls in flight

	Window Window // how RPM and TPM are enforced
	Burst  int    // the requests that a TokenBucket holds; zero means RPM
	Hints  Hints

	// Charge returns the tokens that a call takes from TPM when it arrives. Nil means
	// input plus output; OpenAI's rule is max(input, outputCap). A missing cap is zero.
	Charge func(input, output, outputCap int) int
}

// Window is a way to enforce a limit per minute.
type Window int

// The windows.
const (
	TokenBucket   Window = iota // starts full and refills steadily
	FixedWindow                 // starts afresh with each minute of the clock
	SlidingWindow               // counts the last 60 seconds
)

// Hints is how much a provider tells of its quota.
type Hints int

// The levels of hints.
const (
	LimitHeaders   Hints = iota // x-ratelimit-* headers on answers and refusals, and all that RetryAfterOnly gives
	RetryAfterOnly              // a refusal names the limit and the wait
	Silent                      // a bare 429
)

func (q Quota) charge(a *answer) int {
	if q.Charge == nil {
		return a.InputTokens + a.OutputTokens
	}
	return max(q.Charge(a.InputTokens, a.OutputTokens, a.outputCap), 0)
}

// ledger is what has been spent of a quota.
type ledger struct {
	Quota
	requests, tokens, daily meter
}

func (l *ledger) set(q Quota) {
	l.Quota = q
	burst := q.RPM
	if q.Window == TokenBucket && q.Burst > 0 {
		burst = q.Burst
	}
	l.requests.set(q.Window, time.Minute, q.RPM, burst)
	l.tokens.set(q.Window, time.Minute, q.TPM, q.TPM)
	l.daily.set(FixedWindow, 24*time.Hour, q.RPD, q.RPD)
}

// decision is the quota's answer to a call.
type decision struct {
	short            *shortage // nil if the call may go ahead
	at               time.Time
	hints            Hints
	requests, tokens gauge
}

// shortage is the limit that refused a call.
type shortage struct {
	unit             unit
	limit, requested int
	wait             time.Duration // zero if nobody can know
}

type unit int

const (
	requestsPerMinute unit = iota
	tokensPerMinute
	requestsPerDay
	callsAtOnce
)

// admit charges a call to every limit or to none.
func (l *ledger) admit(now time.Time, tokens, inFlight int) decision {
	charges := [...]struct {
		*meter
		n int
	}{requestsPerMinute: {&l.requests, 1}, tokensPerMinute: {&l.tokens, tokens}, requestsPerDay: {&l.daily, 1}}

	d := decision{at: now, hints: l.Hints}
	var longest time.Duration
	for u, c := range charges {
		c.advance(now)
		if wait := c.wait(c.n); wait > longest {
			longest, d.short = wait, &shortage{unit(u), c.limit, c.n, wait}
		}
	}
	switch {
	case 0 < l.TPM && l.TPM < tokens:
		d.short = &shortage{unit: tokensPerMinute, limit: l.TPM, requested: tokens}
	case d.short != nil:
	case 0 < l.Concurrency && l.Concurrency <= inFlight:
		d.short = &shortage{unit: callsAtOnce, limit: l.Concurrency, requested: 1}
	default:
		for _, c := range charges {
			c.take(c.n)
		}
	}
	d.requests, d.tokens = l.requests.gauge(), l.tokens.gauge()
	if l.RPM <= 0 {
		d.requests = l.daily.gauge()
	}
	return d
}
