package weir

import (
	"context"
	"errors"
	"hash/maphash"
	"math/bits"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/patience"
	"github.com/weir/weir/internal/wire/fault"
)

// This file keeps a call from queueing for so long that its answer would come too late, and be paid for in
// vain. A call that need not queue is always sent.

// answerTimes is how long a lane's answers take, from the moment of sending.
type answerTimes struct {
	whole  patience.Durations
	stream [patience.NumGoals]patience.Durations
}

func (t *answerTimes) to(goal patience.Goal, stream bool) *patience.Durations {
	if stream {
		return &t.stream[goal]
	}
	return &t.whole
}

// add notes an answer. firstContent is zero unless it was streamed.
func (t *answerTimes) add(sent, firstContent, end time.Time) {
	if firstContent.IsZero() {
		t.whole.Add(end.Sub(sent))
		return
	}
	t.stream[patience.FirstContent].Add(firstContent.Sub(sent))
	t.stream[patience.End].Add(end.Sub(sent))
}

// sendBy is the last moment at which an attempt is likely to be answered before its caller leaves.
type sendBy struct {
	at time.Time
	// disproof is zero unless at rests on a patience that is only suspected. It is then how long the call
	// must have waited to show that its caller has more.
	disproof time.Duration
	// news is closed if at has to be worked out again. It may be nil.
	news <-chan struct{}
}

// sendBy returns that moment for an attempt on l, by the call's deadlines, its caller's hang-ups and the
// closing of the program.
func (c *call) sendBy(now time.Time, l *lane) sendBy {
	in := &c.in
	latest := func(goal patience.Goal, length time.Duration) time.Time {
		return in.arrived.Add(length - l.answerTimes.to(goal, in.facts.Stream).Usual(length))
	}

	by := sendBy{at: latest(patience.FirstContent, c.deadline.own.Sub(in.arrived))}
	if theirs, ok := in.ctx.Deadline(); ok {
		if at := latest(patience.End, theirs.Sub(in.arrived)); at.Before(by.at) {
			by.at = at
		}
	}
	for goal, learned := range c.transport.hangUps.Of(now, c.account.peers) {
		if learned.Length == 0 {
			continue
		}
		at := latest(patience.Goal(goal), learned.Length)
		if !at.Before(by.at) {
			continue
		}
		by = sendBy{at: at}
		if !learned.Sure {
			by.disproof = learned.Disproof()
		}
	}

	closing, announced, news := hooks.ClosingOf(in.ctx).At()
	if announced {
		if at := latest(patience.End, closing.Sub(in.arrived)); at.Before(by.at) {
			by = sendBy{at: at}
		}
	}
	by.news = news
	return by
}

// queue waits at a gate that has just turned down an attempt on l, for as long as wait allows and its answer
// could be in time. It fills in the ticket unless it returns a refusal.
func (c *call) queue(now time.Time, gate *admit.Gate, l *lane, ask *admit.Ask, wait queueWait, ticket *admit.Ticket) admit.Refusal {
	giveUp := now.Add(wait.most)
	ask.Recheck = wait.recheck
	for {
		by := c.sendBy(now, l)
		ask.Hurried = by.at.Before(giveUp)
		ask.Patience = min(by.at.Sub(now), giveUp.Sub(now))
		ask.Interrupt = by.news
		refused := gate.Queue(c.in.ctx, now, ask, ticket)

		now = c.now()
		if refused.Cause == 0 {
			// More may have been learned while it waited.
			by = c.sendBy(now, l)
			if !now.After(by.at) {
				return refused
			}
			ask.Hurried = true
			refused = gate.Decline(now, ask, ticket)
		}

		onlySuspected := refused.Cause == admit.TooLate && by.disproof > 0
		mayDisprove := onlySuspected && c.in.arrived.Add(by.disproof).Before(giveUp)
		if mayDisprove {
			if stayed := c.standAside(now, by.disproof); !stayed {
				return admit.Refusal{Cause: admit.Left}
			}
		} else if refused.Cause != admit.Interrupted {
			return refused
		}

		now = c.now()
		if gate.Try(now, ask, ticket) {
			return admit.Refusal{}
		}
	}
}

// standAside keeps a caller from being turned away on a suspicion. A call that is too late by a patience
// that is only suspected waits, holding nothing, until it is old enough to disprove that. standAside reports
// false if the caller hangs up first.
func (c *call) standAside(now time.Time, disproof time.Duration) (stayed bool) {
	if !c.transport.clock.Sleep(c.in.ctx, c.in.arrived.Add(disproof).Sub(now)) {
		return false
	}
	now = c.now()
	waited := max(now.Sub(c.in.arrived), disproof)
	c.transport.hangUps.Waited(now, c.account.peers, [...]time.Duration{waited, waited})
	return true
}

// peers returns who is taken to share the call's patience: the same caller's calls, if they have the same
// priority and state a deadline within a factor of two. Those that differ in either are different programs,
// or at least different jobs.
func (c *call) peers() patience.Caller {
	type kind struct {
		caller   string
		class    admit.Class
		deadline int
	}
	stated := c.deadline.left(c.in.arrived).Round(time.Second) / time.Second
	k := kind{caller: c.account.caller, class: c.account.class, deadline: bits.Len64(uint64(stated))}
	return patience.Caller(maphash.Comparable(c.transport.seed, k))
}

// notePatience learns from how a call has ended. f is nil if it was answered, and firstContent is zero
// unless a stream had begun.
func (c *call) notePatience(now time.Time, f *failure, firstContent time.Time) {
	if c.account.peers == 0 {
		return
	}
	memory := &c.transport.hangUps
	age := now.Sub(c.in.arrived)
	waited := [patience.NumGoals]time.Duration{age, age}
	if !firstContent.IsZero() {
		waited[patience.FirstContent] = firstContent.Sub(c.in.arrived)
	}

	hungUp := f != nil && f.Verdict == fault.Abandoned && errors.Is(c.in.ctx.Err(), context.Canceled)
	if hungUp {
		memory.HungUp(now, c.account.peers, patience.End, age)
		waited[patience.End] = 0
		if firstContent.IsZero() {
			memory.HungUp(now, c.account.peers, patience.FirstContent, age)
			return
		}
	}
	memory.Waited(now, c.account.peers, waited)
}
