package weir

import (
	"time"

	"github.com/weir/weir/internal/slow"
	"github.com/weir/weir/internal/wire/fault"
)

// This file tells each lane's slow.Monitor how its attempts go, and moves calls as the monitor advises.

const (
	// An attempt that has heard nothing is checked at gaps of its age over checksPerAge, and at least
	// leastCheckGap. So a second attempt is never much later than is due, and a long wait takes few checks.
	checksPerAge  = 8
	leastCheckGap = 250 * time.Millisecond

	// A stream tells of its model's pace only if at most one part in readerShare of its time was the reader's.
	readerShare = 10
)

func checkGap(age time.Duration) time.Duration { return max(leastCheckGap, age/checksPerAge) }

// watchesSpeed reports whether the lane's model can be found slow.
func (l *lane) watchesSpeed() bool { return l.metered && !l.key.counting && !*l.model.Slow.Disabled }

func (l *lane) isSlow(now time.Time) bool { return l.watchesSpeed() && l.speed.Slow(now) }

// mayLeaveIfSlow reports whether slowness is ever a reason for this call to leave k. Both ways of leaving,
// passing k over and a second attempt, ask here.
func (r *routing) mayLeaveIfSlow(k *candidate) bool {
	return len(r.candidates) > 1 && k.lane.watchesSpeed()
}

// avoids reports whether the call should pass k over for being slow, if another model is at hand.
func (r *routing) avoids(now time.Time, k *candidate) bool {
	return r.mayLeaveIfSlow(k) && !k.lane.speed.Admits(now)
}

// isTimed reports whether a's time says anything of its model. A job in the background is answered before
// its work is done.
func (a *attempt) isTimed() bool { return a.lane().watchesSpeed() && !a.call.in.facts.Background }

// mayBeOvertaken reports whether a gets a second attempt on another model, if it is overdue on a slow one.
func (a *attempt) mayBeOvertaken() bool {
	return a.isTimed() && a.call.routing.mayLeaveIfSlow(a.candidate)
}

// secondAttempt returns an attempt on another model that is ready to be sent beside a, or nil if there
// should be none yet. Like a hedge, it takes only what is free at once.
func (a *attempt) secondAttempt(now time.Time) *attempt {
	c := a.call
	monitor := &a.lane().speed
	if a.hasContent.Load() || !monitor.TakeSecondAttempt(now, &a.timing, c.deadline.left(now)) {
		return nil
	}
	c.announceSpeed(now, a.candidate)
	for k := range c.routing.all() {
		isFree := k != a.candidate && k.inPlay() && k.lane.closedFor(now) == 0 && !k.notBefore.After(now)
		if !isFree || c.routing.avoids(now, k) {
			continue
		}
		if f := c.makePlan(now, k); f != nil {
			c.ruleOut(k, f)
			continue
		}
		const hasFallback = true // The first attempt goes on.
		second := newAttempt(c, k, c.routing.roleOf(k), hasFallback)
		if d := second.acquire(now, queueWait{}); d != (denial{}) {
			continue
		}
		k.noteAttempt(second.began)
		c.emit(now, a.candidate, tooSlow(a.lane()), &Event{Kind: EventFallback, Attempt: a.number, Next: k.lane.key.model})
		return second
	}
	monitor.ReturnSecondAttempt(&a.timing)
	return nil
}

// startTiming tells the monitor that a is being sent.
func (a *attempt) startTiming() {
	if a.isTimed() {
		request := slow.Request{Stream: a.facts().Stream, Input: a.forecast.Input, Cap: a.forecast.Cap}
		a.timing = a.lane().speed.Send(a.began, request)
	}
}

// timeFirstContent tells the monitor that a's stream has begun.
func (a *attempt) timeFirstContent() {
	if a.isTimed() {
		a.lane().speed.FirstContent(a.firstContent, &a.timing)
	}
}

// endTiming tells the monitor how a has ended. f is nil for a whole answer, of so many output tokens.
func (a *attempt) endTiming(now time.Time, f *failure, output int) {
	if !a.isTimed() {
		return
	}
	answer := slow.Answer{Wait: now.Sub(a.began), Took: now.Sub(a.began), Output: output}
	streamed := !a.firstContent.IsZero()
	heldUpByReader := false
	if streamed {
		answer.Wait = a.firstContent.Sub(a.began)
		readersTime := now.Sub(a.firstContent) - time.Duration(a.readingTime.Load())
		heldUpByReader = readersTime > answer.Took/readerShare
	}

	monitor := &a.lane().speed
	switch {
	case f == nil && !heldUpByReader:
		monitor.Answered(now, &a.timing, answer)
	case f != nil && f.Verdict == fault.Abandoned && !streamed:
		monitor.GaveUp(now, &a.timing)
	default:
		monitor.Forget(&a.timing) // Errors and timeouts are the breaker's matter.
	}
}

// announceSpeed tells OnEvent if k's model has become slow, or has stopped being so, since it was last told.
func (c *call) announceSpeed(now time.Time, k *candidate) {
	isSlow := k.lane.isSlow(now)
	if changed := k.lane.announcedSlow.CompareAndSwap(!isSlow, isSlow); !changed {
		return
	}
	if isSlow {
		c.emit(now, k, tooSlow(k.lane), &Event{Kind: EventSlow})
	} else {
		c.emit(now, k, nil, &Event{Kind: EventRecovered})
	}
}
