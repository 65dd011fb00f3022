package weirtest

import "time"

// These are the names of the limits in the message of a 429.
const (
	nameRPM         = "requests per min (RPM)"
	nameTPM         = "tokens per min (TPM)"
	nameRPD         = "requests per day (RPD)"
	nameConcurrency = "concurrent requests"
)

// limiter enforces a Quota, with a meter for each limit that counts over time. Concurrency needs no
// meter, because admit is told how many calls are in flight. The limiter is handed the time, and its
// Provider's mutex guards it.
type limiter struct {
	quota         Quota
	rpm, tpm, rpd meter
}

// decision is the quota's answer to a call, with all that the reply may tell of the quota.
type decision struct {
	exceeded *exceededLimit // nil if the call may go ahead
	at       time.Time
	hints    Hints

	// These are read after the call was charged, if it was.
	requests, tokens reading
}

func (d decision) refused() bool { return d.exceeded != nil }

// exceededLimit is the limit that refused a call.
type exceededLimit struct {
	name      string
	limit     int
	requested int
	wait      time.Duration // until the call would fit; zero if it never will, or if nobody can know
}

// charge is what a call would take from one meter.
type charge struct {
	name   string
	meter  *meter
	amount int
}

func (l *limiter) setQuota(q Quota) {
	l.quota = q
	burst := q.RPM
	if q.Window == TokenBucket && q.Burst > 0 {
		burst = q.Burst
	}
	l.rpm.configure(q.Window, time.Minute, q.RPM, burst)
	l.tpm.configure(q.Window, time.Minute, q.TPM, q.TPM)
	l.rpd.configure(FixedWindow, 24*time.Hour, q.RPD, q.RPD)
}

// admit charges a call that costs so many tokens to every limit, or else to none.
func (l *limiter) admit(now time.Time, tokens, inFlight int) decision {
	charges := []charge{
		{name: nameRPM, meter: &l.rpm, amount: 1},
		{name: nameTPM, meter: &l.tpm, amount: tokens},
		{name: nameRPD, meter: &l.rpd, amount: 1},
	}
	for _, c := range charges {
		c.meter.advance(now)
	}

	d := decision{at: now, hints: l.quota.Hints}
	neverFits := 0 < l.quota.TPM && l.quota.TPM < tokens
	slowest := longestWait(charges)
	noSlot := 0 < l.quota.Concurrency && l.quota.Concurrency <= inFlight
	switch {
	case neverFits:
		d.exceeded = &exceededLimit{name: nameTPM, limit: l.quota.TPM, requested: tokens}
	case slowest != nil:
		d.exceeded = slowest
	case noSlot:
		d.exceeded = &exceededLimit{name: nameConcurrency, limit: l.quota.Concurrency, requested: 1}
	default:
		for _, c := range charges {
			c.meter.take(c.amount)
		}
	}

	// The headers have room for one limit on requests, so the daily one shows only if it is alone.
	if l.quota.RPM > 0 {
		d.requests = l.rpm.read()
	} else {
		d.requests = l.rpd.read()
	}
	d.tokens = l.tpm.read()
	return d
}

// longestWait returns the limit that would keep a call waiting longest, or nil if all its charges fit now.
func longestWait(charges []charge) *exceededLimit {
	var slowest *exceededLimit
	var longest time.Duration
	for _, c := range charges {
		if wait := c.meter.wait(c.amount); wait > longest {
			longest = wait
			slowest = &exceededLimit{name: c.name, limit: c.meter.limit, requested: c.amount, wait: wait}
		}
	}
	return slowest
}
