package admit

import (
	"math"
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

// Limits are the configured ceilings of a quota and the bounds of its queue. Unless a field says
// otherwise, zero means no limit.
type Limits struct {
	Concurrency int // attempts in flight
	RPM         int // calls a minute
	RPD         int // calls a day
	TPM         int // tokens a minute
	// Burst is how many of a minute's requests may go at once. Zero means as many as the provider says
	// that it takes, or a second's worth if it does not say.
	Burst int

	MaxWaiting int   // attempts in the queue
	MaxBytes   int64 // the sum of their Ask.Bytes
}

// rules returns the rules that enforce l, with nothing learned yet.
func (l Limits) rules() *Rules {
	rpm, rpd, tpm := float64(l.RPM), float64(l.RPD), float64(l.TPM)
	r := &Rules{Concurrency: l.Concurrency}
	r.Meters[RPM] = Rule{Unit: Calls, Limit: rpm, Period: time.Minute, Burst: l.burst(0), Window: true}
	r.Meters[RPD] = Rule{Unit: Calls, Limit: rpd, Period: day, Burst: rpd, Window: true}
	r.Meters[TPM] = Rule{Unit: Tokens, Limit: tpm, Period: time.Minute, Burst: tpm}

	// A learned meter has its unit from the start, so that it counts spending before it has a limit.
	r.Meters[GuessedRequests].Unit = Requests
	r.Meters[GuessedTokens].Unit = Tokens
	for allowance := range ratelimit.NumAllowances {
		r.Meters[Stated+allowance].Unit = statedUnit(allowance)
	}
	return r
}

// burst returns how many requests may go at once under RPM, if the provider states a burst, or else zero.
// The least is a second's worth, because providers may enforce a minute's limit by the second.
func (l Limits) burst(stated float64) float64 {
	rpm := float64(l.RPM)
	if l.Burst > 0 {
		return min(float64(l.Burst), rpm)
	}
	return max(1, math.Floor(rpm/secondsPerMinute), min(stated, rpm))
}

// fitBurst returns rules in which the burst under RPM suits the one that the provider states.
func (l Limits) fitBurst(rules *Rules, statedBurst float64) *Rules {
	burst := l.burst(statedBurst)
	if rules.Meters[RPM].Burst == burst {
		return rules
	}
	next := *rules
	next.Meters[RPM].Burst = burst
	return &next
}
