package admit

import (
	"math"
	"time"
)

const (
	// shortSpan and longSpan are the time constants, in seconds, of the two averages of traffic.
	shortSpan = 2
	longSpan  = 60

	// idleRequests is the long sum of requests below which a quota counts as having no traffic.
	idleRequests = 0.1

	// Traffic that has only just begun has almost no age to divide by. So it is taken to have come at
	// no more than maxInitialRate calls a second, and over no less than minAge seconds.
	maxInitialRate = 10
	minAge         = 0.1
)

// traffic is what a quota has accepted of late. It gives the first guess at a limit that nobody states.
//
// It keeps two sums that decay exponentially. Under a steady rate each tends to that rate times its
// span, so the short one shows a burst and the long one shows the level around it.
type traffic struct {
	began       time.Time // when the quota last had no traffic
	at          time.Time // the time up to which the sums have decayed
	short, long Cost
}

// add adds factor times c, and returns the traffic as it was just before that.
func (t *traffic) add(now time.Time, c Cost, factor float64) traffic {
	t.decay(now)
	if t.idle() {
		t.began = now
	}
	before := *t
	t.short.addScaled(c, factor)
	t.long.addScaled(c, factor)
	return before
}

// decay multiplies each sum by exp(-elapsed/span), which is to add Expm1(-elapsed/span) times itself.
func (t *traffic) decay(now time.Time) {
	elapsed := now.Sub(t.at).Seconds()
	if elapsed <= 0 {
		return
	}
	t.short.addScaled(t.short, math.Expm1(-elapsed/shortSpan))
	t.long.addScaled(t.long, math.Expm1(-elapsed/longSpan))
	t.at = now
}

func (t *traffic) idle() bool { return t.long[Requests] < idleRequests }

// rate returns the requests or tokens a second, by whichever average is higher. With no traffic to go
// by, it is one call of the given cost in a short span.
func (t *traffic) rate(tokens bool, call Cost) float64 {
	unit := unitOf(tokens)
	oneCall := max(1, call[unit])
	if t.idle() {
		return oneCall / shortSpan
	}
	// A sum that is younger than its span has gathered only as many seconds of traffic as its age.
	age := t.at.Sub(t.began).Seconds()
	shortSeconds := min(max(age, t.short[Requests]/maxInitialRate, minAge), shortSpan)
	longSeconds := min(max(age, shortSpan), longSpan)
	shortRate := t.short[unit] / shortSeconds
	longRate := max(t.long[unit], oneCall) / longSeconds
	return max(shortRate, longRate)
}

// unitOf returns the unit of a guessed limit, which is on either tokens or requests.
func unitOf(tokens bool) Unit {
	if tokens {
		return Tokens
	}
	return Requests
}
