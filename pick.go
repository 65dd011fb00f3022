package weir

import (
	"cmp"
	"fmt"
	"net/http"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/dialect"
	"github.com/weir/weir/internal/retry"
)

// recheck is how often a call that waits for one model looks whether another has become the better bet.
const recheck = 2 * time.Second

// option is one call's dealings with one model.
type option struct {
	model     *model
	lane      *lane
	callerKey bool // the caller's key is sent, so its refusal is the caller's matter

	fitted      bool
	translation *translation // nil if it takes the caller's format

	standing     float64 // in a balanced route
	tally        retry.Tally
	tried        bool
	spent        bool          // it will not be tried again
	curtailed    bool          // only because another was at hand
	passed       bool          // it kept the call waiting too long, and is now a last resort
	withoutUsage bool          // it refused stream_options
	notBefore    time.Time     // the end of a backoff
	readyAt      time.Time     // when its queue last expected to have room
	queued       time.Duration // spent waiting for its quota
	failure      *failure      // why it last did not serve
}

// atHand reports whether o could take the call with no long wait.
func (o *option) atHand(now time.Time) bool {
	return !o.spent && !o.passed &&
		o.lane.breaker.Look(now, false).Wait == 0 &&
		o.lane.gate.Closed(now) <= max(0, *o.model.Queue.SpillAfter-o.queued)
}

// ruledOut reports whether o is not for this request, however healthy it is.
func (o *option) ruledOut() bool { return o.failure != nil && o.failure.Foreign }

// reopens returns the time until o is expected to take calls, or zero if that is now or unknown.
func (o *option) reopens(now time.Time) time.Duration {
	return max(0, o.readyAt.Sub(now), o.notBefore.Sub(now), o.lane.gate.Closed(now), o.lane.breaker.Look(now, true).Wait)
}

func (c *call) hasFallback(now time.Time, from *option) bool {
	for i := range c.options {
		if o := &c.options[i]; o != from && o.atHand(now) {
			return true
		}
	}
	return false
}

// pick returns the model to try next: the first at hand or, failing that, the one that should have
// room soonest. If all are out of service it waits out a blip. It returns nil when no hope is left.
func (c *call) pick() *option {
	for {
		now := c.t.clock.Now()
		if c.ctx.Err() != nil || !now.Before(c.horizon) {
			return nil
		}
		for i := range c.options {
			o := &c.options[i]
			if c.listen(now, o); o.atHand(now) {
				return c.turnTo(now, o)
			}
		}

		var best, ride *option
		var outlook breaker.Outlook
		for i := range c.options {
			o := &c.options[i]
			switch look := o.lane.breaker.Look(now, true); {
			case o.spent:
			case look.Wait == 0:
				if best == nil || cmp.Or(cmp.Compare(o.reopens(now), best.reopens(now)), cmp.Compare(o.queued, best.queued)) < 0 {
					best = o
				}
			case look.Ride != nil && (ride == nil || look.Wait < outlook.Wait):
				ride, outlook = o, look
			}
		}
		if best != nil {
			return c.turnTo(now, best)
		}
		if ride == nil {
			return nil
		}
		c.ride(now, ride, outlook)
	}
}

// turnTo makes o the current model, and reports a fallback if it is not the one that was.
func (c *call) turnTo(now time.Time, o *option) *option {
	first := &c.options[0]
	if from := cmp.Or(c.current, first); from != o {
		why := from.obstacle(now)
		c.emit(now, from, why, Event{Kind: EventFallback, Next: o.lane.key.model})
		if from == first {
			c.diverted = why
		}
	}
	if o == first {
		c.diverted = nil
	}
	c.current = o
	return o
}

// obstacle says why o is not serving the call.
func (o *option) obstacle(now time.Time) *failure {
	if o.failure != nil {
		return o.failure
	}
	switch look := o.lane.breaker.Look(now, false); {
	case look.Wait == 0:
		return o.noRoom(admit.TooLate)
	case look.State == breaker.Parked:
		return o.lane.parkedBy.Load()
	}
	f := refusal(http.StatusServiceUnavailable, codeCircuitOpen, fmt.Sprintf("%q is failing, and its circuit breaker is open", o.lane.key.model))
	f.Verdict = dialect.Transient
	return f
}

func (o *option) noRoom(cause admit.Cause) *failure {
	code, text := codeRateLimited, "the quota of %q has no room for this request in the time allowed"
	if cause == admit.Full {
		code, text = codeQueueFull, "the queue for %q is full"
	}
	f := refusal(http.StatusTooManyRequests, code, fmt.Sprintf(text, o.lane.key.model))
	f.Verdict = dialect.Throttled
	return f
}

// ride waits for news of an open breaker, or gives the model up if it cannot.
func (c *call) ride(now time.Time, o *option, outlook breaker.Outlook) {
	riders, limit := o.lane.riders.Add(1), int64(*o.model.Queue.MaxRequests)
	defer o.lane.riders.Add(-1)
	// A probe in flight may end at any moment. The next probe is no use if it comes too late.
	patience := c.patience(now, o)
	if limit > 0 && riders > limit || patience <= 0 || outlook.State == breaker.Open && outlook.Wait >= patience {
		o.spent = true
		return
	}
	timer := time.NewTimer(c.t.clock.Real(min(outlook.Wait, patience)))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-outlook.Ride:
	case <-c.ctx.Done():
	}
	waited := c.t.clock.Now().Sub(now)
	c.queued += waited
	c.waited += waited
}
