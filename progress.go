package weir

import (
	"time"

	"github.com/weir/weir/internal/hooks"
)

// This file tells the gateway's record of calls what the public events leave out: each wait, each model
// that is passed over, and how far a call in flight has got. Package hooks has the kinds.

// leastWait is the shortest wait that is told of. Anything shorter is only the time that asking takes.
const leastWait = time.Millisecond

// progress is as emit, for the hook that the call's context carries.
func (c *call) progress(now time.Time, k *candidate, f *failure, e *Event) {
	if c.onProgress == nil {
		return
	}
	c.describe(now, k, f, e)
	c.onProgress(c.in.ctx, *e)
}

// beginWait tells that the call may now have to wait for something. k is nil unless that is a model's matter.
func (c *call) beginWait(now time.Time, k *candidate, what string) {
	c.progress(now, k, nil, &Event{Kind: hooks.WaitBegan, Reason: what})
}

// endWait tells of a wait that is over, and returns how long it was.
func (c *call) endWait(began, now time.Time, k *candidate, what string) time.Duration {
	waited := now.Sub(began)
	if waited >= leastWait {
		c.progress(now, k, nil, &Event{Kind: hooks.WaitEnded, Reason: what, Wait: waited})
	}
	return waited
}

// tellOfSkip tells why k is passed over, unless an event has told of it or nothing stands in its way.
func (c *call) tellOfSkip(now time.Time, k *candidate) {
	if c.onProgress == nil || k.attempts > 0 || k.tooSmall {
		return
	}
	if !k.atHand(now) || k.lane.isSlow(now) {
		c.progress(now, k, k.obstacle(now), &Event{Kind: hooks.Skipped})
	}
}

// tellOfSkipsBefore tells of the models that come before k, other than the one that the call is leaving.
func (c *call) tellOfSkipsBefore(now time.Time, k, leaving *candidate) {
	for other := range c.routing.all() {
		if other == k {
			return
		}
		if other != leaving {
			c.tellOfSkip(now, other)
		}
	}
}
