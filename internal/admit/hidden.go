package admit

import (
	"time"

	"github.com/weir/weir/internal/wire/ratelimit"
)

const (
	// hiddenBurstMargin is the part of a hidden burst that is used, since it is known only roughly.
	hiddenBurstMargin = 0.9
	// hiddenBurstTTL is how long one is kept to before it is put to the test again.
	hiddenBurstTTL = 15 * time.Minute
)

// withHiddenBurst explains a refusal that came while the provider said that there was room: beside the
// stated bucket it has a smaller one, which refills at the same rate. Both have then been drawn down alike,
// so the small one holds about what has been used of the stated one. If that proves too much, it is halved.
//
// The burst is enforced by a guessed meter, under a Guess with no Rate. It returns r itself if no burst of
// at least a second's worth is left to try, and some other limit must be the cause.
func (r *Rules) withHiddenBurst(now time.Time, t *Ticket, o *Outcome) *Rules {
	allowance := ratelimit.Requests
	if o.Tokens {
		allowance = ratelimit.Tokens
	}
	stated := &r.Meters[Stated+allowance]
	claimsRoom := o.Allowances != nil && hasRoom(o.Allowances[allowance], t.cost[stated.Unit])
	if !claimsRoom || stated.longTerm() || r.Guess.Rate > 0 {
		return r
	}

	secondsWorth := max(1, stated.Limit/secondsPerMinute)
	burst := hiddenBurstMargin * (stated.Burst - o.Allowances[allowance].Remaining)
	if known := &r.Meters[guessedMeter(stated.Unit)]; known.active() {
		if known.Burst <= secondsWorth {
			return r
		}
		burst = min(burst, known.Burst/2)
	}
	pace := Rule{Unit: stated.Unit, Limit: stated.Limit, Period: stated.Period, Burst: max(burst, secondsWorth)}
	return r.withGuess(now, &Guess{At: now}, pace, 0)
}

func (r *Rules) hiddenBurstIsStale(now time.Time) bool {
	hasHiddenBurst := r.Guess.Rate == 0 && r.hasGuess()
	return hasHiddenBurst && now.Sub(r.Guess.At) > hiddenBurstTTL
}
