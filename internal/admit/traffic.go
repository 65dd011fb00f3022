package admit

import (
	"math"
	"time"
)

const (
	// trafficSpan is the time in which the sum of recent traffic fades by a factor of e.
	trafficSpan = 2 * time.Second
	// idleRequests is the sum of requests below which a quota counts as having accepted nothing of late.
	idleRequests = 0.1
)

// traffic is what a quota has accepted of late. It gives the first guess at a limit that nobody states.
//
// It is a sum that decays exponentially, so under a steady rate it tends to that rate times its span.
type traffic struct {
	began time.Time // when the quota last had no traffic
	at    time.Time // the time up to which the sum has decayed
	sum   Cost
}

func (t *traffic) add(now time.Time, c Cost) {
	t.decay(now)
	if t.idle() {
		t.began = now
	}
	t.sum.add(c)
}

// remove takes out what is left of a cost that was added at an earlier time.
func (t *traffic) remove(now, added time.Time, c Cost) {
	t.decay(now)
	t.sum.addScaled(c, -remainsAfter(t.at.Sub(added)))
}

func (t *traffic) decay(now time.Time) {
	if elapsed := now.Sub(t.at); elapsed > 0 {
		t.sum.addScaled(t.sum, remainsAfter(elapsed)-1)
		t.at = now
	}
}

func remainsAfter(d time.Duration) float64 { return math.Exp(-d.Seconds() / trafficSpan.Seconds()) }

func (t *traffic) idle() bool { return t.sum[Requests] < idleRequests }

// callSize returns how much of a unit the average call has cost. It is at least 1.
func (t *traffic) callSize(u Unit) float64 {
	if t.idle() {
		return 1
	}
	return max(1, t.sum[u]/t.sum[Requests])
}

// rate returns the amount of a unit a second, as of the last change. It is at least one call in a span.
func (t *traffic) rate(u Unit) float64 {
	// A sum that is young has gathered less than a whole span.
	age := max(t.at.Sub(t.began), shortestPlateau)
	gathered := trafficSpan.Seconds() * (1 - remainsAfter(age))
	return max(t.sum[u], t.callSize(u)) / gathered
}
