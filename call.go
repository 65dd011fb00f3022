package weir

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/hooks"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/wire/fault"
)

// recheckEvery is how often a call that queues for one model looks whether another has become the
// better bet.
const recheckEvery = 2 * time.Second

// call is one request on its way through Weir. It keeps the catalog that it began with.
//
// A call makes attempts until one of them commits, which is to become the caller's answer, or until no
// hope is left. Up to then only the caller's goroutine changes it, or the referee of a race. After that, only whoever settles the
// answer does. Either way end is called exactly once.
type call struct {
	transport  *Transport
	catalog    *catalog
	onProgress func(context.Context, Event) // nil unless the request's context carries one

	in       inbound
	account  account
	routing  routing
	deadline deadline
	totals   totals
}

// totals is what a call has taken so far, over all its attempts.
type totals struct {
	attempts int
	numbered int           // the highest number that an attempt has
	role     Role          // of the attempt that was last acted on
	queued   time.Duration // spent waiting for quota or a breaker, or out a 429, which max_wait bounds
	waited   time.Duration // that and other backoff
	usage    Usage
	dropped  string // the fields that were left out for the attempt that committed
}

// discount takes back an attempt that was never sent. Its number is used again, unless a later one is out.
func (t *totals) discount(number int) {
	t.attempts--
	if number == t.numbered {
		t.numbered--
	}
}

func (t *totals) addQueued(d time.Duration) {
	t.queued += d
	t.waited += d
}

func (t *Transport) newCall(req *http.Request) *call {
	c := &call{transport: t, catalog: t.catalog.Load(), onProgress: hooks.ProgressOf[Event](req.Context())}
	c.in.receive(req, t.clock.Now())
	return c
}

func (c *call) now() time.Time { return c.transport.clock.Now() }

// prepare reads the request, finds its candidates, and waits for its client's own limits.
func (c *call) prepare() *failure {
	t := c.transport
	if f := c.in.readOptions(); f != nil {
		return f
	}
	c.account = newAccount(c.catalog, &c.in, t.arrivals.Add(1))
	c.in.room = c.claimMemory()
	if c.in.facts.IsModelCall() {
		if f := c.in.readBody(c.catalog, &t.bodies); f != nil {
			return f
		}
		c.recall()
	}
	if f := c.routing.find(t, c.catalog, &c.in, c.account.client); f != nil {
		return f
	}

	first := c.routing.first()
	c.deadline = c.in.deadline(*first.model().Deadline)
	if !first.lane.metered {
		return nil
	}
	c.account.peers = c.peers()
	return c.enter(first)
}

// run is the attempt loop. It returns the answer, or the failure that the caller should be told of.
func (c *call) run() (*http.Response, *failure) {
	for {
		k := c.pick()
		if k == nil {
			return nil, c.explain()
		}
		a := c.admit(k)
		if a == nil {
			continue
		}
		a = a.send()
		resp, f := a.finish()
		if f == nil {
			return resp, nil
		}
		if goesOn := c.react(a, f); !goesOn {
			return nil, f
		}
	}
}

// react acts on the failure of an attempt, and reports whether another attempt could help.
func (c *call) react(a *attempt, f *failure) (goesOn bool) {
	k := a.candidate
	diagnosis := a.triage(f)
	if refused := diagnosis == requestAtFault || diagnosis == wrongModel; refused && c.concede(k, f) {
		k.move(k.state, f)
		c.emit(c.now(), k, f, &Event{Kind: EventRetry})
		return true
	}

	switch diagnosis {
	case callerLeft, requestAtFault, unsafeToRepeat:
		return false
	case usageRefused:
		k.refusedUsage = true
		k.move(k.state, f)
		c.emit(c.now(), k, f, &Event{Kind: EventRetry})
	case keyOutdated:
		k.renewed = true
		k.move(k.state, f)
		c.emit(c.now(), k, f, &Event{Kind: EventRetry})
	case wrongModel:
		c.routing.noteFailure(k, f)
		c.ruleOut(k, f)
	case mayBeCured:
		c.routing.noteFailure(k, f)
		c.retryOrLeave(a, f)
	}
	return true
}

// pick returns the candidate to try next. If all are out of service it waits out a blip. It returns nil
// when no hope is left.
func (c *call) pick() *candidate {
	for {
		now := c.now()
		if c.in.ctx.Err() != nil || c.deadline.left(now) <= 0 || c.routing.callerCanMend() {
			return nil
		}
		c.ruleOutWithdrawn()
		c.consultBreakers(now)
		if k := c.bestAtHand(now); k != nil {
			return c.turnTo(now, k)
		}
		if k := c.routing.soonestWithRoom(now); k != nil {
			return c.turnTo(now, k)
		}
		k, outlook := c.routing.soonestToRecover(now)
		if k == nil {
			return nil
		}
		c.awaitBreaker(now, k, outlook)
	}
}

// bestAtHand returns the first candidate at hand, or nil. One that is too slow to take the call comes last.
func (c *call) bestAtHand(now time.Time) *candidate {
	var firstSlow *candidate
	for k := range c.routing.all() {
		if !k.atHand(now) {
			continue
		}
		if !c.routing.avoids(now, k) {
			return k
		}
		c.announceSpeed(now, k)
		firstSlow = cmp.Or(firstSlow, k)
	}
	return firstSlow
}

// turnTo makes k the current candidate, and reports a fallback if another was.
func (c *call) turnTo(now time.Time, k *candidate) *candidate {
	if from, why := c.routing.turnTo(now, k); from != nil {
		c.emit(now, from, why, &Event{Kind: EventFallback, Next: k.lane.key.model})
		c.tellOfSkipsBefore(now, k, from)
	}
	return k
}

// awaitBreaker waits for news of k's open breaker, or gives k up if the call cannot wait.
func (c *call) awaitBreaker(now time.Time, k *candidate, outlook breaker.Outlook) {
	waiters := k.lane.breakerWaiters.Add(1)
	defer k.lane.breakerWaiters.Add(-1)

	maxWaiters := int64(*k.model().Queue.MaxRequests)
	tooManyWait := maxWaiters > 0 && waiters > maxWaiters
	timeLeft := c.queueTimeLeft(now, k)
	// A probe in flight may end at any moment, but the next probe is no use if it comes too late.
	probeTooLate := outlook.State == breaker.Open && outlook.Wait >= timeLeft
	if tooManyWait || timeLeft <= 0 || probeTooLate {
		k.move(spent, k.failure)
		return
	}

	c.beginWait(now, k, hooks.ForBreaker)
	timer := time.NewTimer(c.transport.clock.Real(min(outlook.Wait, timeLeft)))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-outlook.Changed:
	case <-k.model().withdrawn:
	case <-c.in.ctx.Done():
	}
	c.totals.addQueued(c.endWait(now, c.now(), k, hooks.ForBreaker))
}

// awaitBackoff waits until k may be tried again or is disabled, or the caller leaves.
func (c *call) awaitBackoff(now time.Time, k *candidate) {
	c.beginWait(now, k, hooks.ForBackoff)
	timer := time.NewTimer(c.transport.clock.Real(k.notBefore.Sub(now)))
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-k.model().withdrawn:
	case <-c.in.ctx.Done():
	}
	c.totals.waited += c.endWait(now, c.now(), k, hooks.ForBackoff)
	k.notBefore = time.Time{}
}

// queueTimeLeft returns how much longer the call may queue, if k is all that it has.
func (c *call) queueTimeLeft(now time.Time, k *candidate) time.Duration {
	maxWait := cmp.Or(*k.model().Queue.MaxWait, forever)
	if steering := c.in.steering; steering != nil {
		maxWait = cmp.Or(steering.MaxWait, maxWait)
	}
	return min(maxWait-c.totals.queued, c.deadline.left(now))
}

// admit returns an attempt on k that is ready to be sent. It returns nil if the call should pick again,
// because it has waited out a backoff, or k has turned out to be too small, unfit, full or out of service.
func (c *call) admit(k *candidate) *attempt {
	now := c.now()
	if k.notBefore.After(now) {
		c.awaitBackoff(now, k)
		return nil
	}
	if c.skipIfTooSmall(now, k) {
		return nil
	}
	if f := c.makePlan(now, k); f != nil {
		c.routing.noteFailure(k, f)
		c.ruleOut(k, f)
		return nil
	}

	hasFallback := c.routing.hasFallback(now, k)
	wait := queueWait{most: c.queueTimeLeft(now, k)}
	if hasFallback {
		wait.most = min(wait.most, k.spillTimeLeft())
	} else if len(c.routing.candidates) > 1 {
		wait.recheck = recheckEvery
	}

	a := newAttempt(c, k, c.routing.roleOf(k), hasFallback)
	denial := a.acquire(now, wait)
	k.queued += a.queued
	c.totals.addQueued(a.queued)

	switch {
	case denial.budget != nil:
		c.ruleOut(k, denial.budget)
	case denial.breakerOpen, denial.quota.Cause == admit.Withdrawn:
		// The next pick sees that for itself.
	case denial.quota.Cause != 0:
		k.roomAt = a.began.Add(denial.quota.Wait)
		next := spent
		if hasFallback || denial.quota.Cause == admit.Recheck {
			next = lastResort
		}
		why := noRoom(k.lane, denial.quota.Cause)
		if denial.moneyBusy {
			why = moneyBusy(c.account.client)
		}
		k.move(next, why)
	default:
		k.noteAttempt(a.began)
		return a
	}
	return nil
}

// retryOrLeave acts on a failure that another attempt may cure: it schedules one on the same model, or
// moves on from that model.
func (c *call) retryOrLeave(a *attempt, f *failure) {
	k := a.candidate
	now := c.now()
	if !a.firstContent.IsZero() {
		// A held stream broke. The deadline is for reaching content, so the time since then is given back.
		c.deadline.set(c.in.ctx, c.deadline.own.Add(now.Sub(a.firstContent)))
	}

	c.consultBreakers(now)
	s := c.assess(now, k, f)
	reason := shouldRetry(s)
	if unused := s.retriesLeft && reason != retryAllowed; unused && f.Verdict != fault.Throttled {
		k.lane.retries.Refund()
	}
	k.move(stateAfter(reason, s, k.state), f)
	k.notBefore = now.Add(s.backoff)

	switch reason {
	case retryAllowed:
		if f.Verdict == fault.Throttled {
			k.queued += s.backoff
		}
		if f.Verdict == fault.Throttled || !k.lane.metered {
			c.totals.queued += s.backoff
		}
		c.emit(now, k, f, &Event{Kind: EventRetry, Wait: s.wait()})
	case throttledTooLong:
		// The next pick finds the fallback.
	default:
		a.giveUp(now, f)
	}
}

// assess gathers what shouldRetry needs to know of a failure on k, and counts the retry if one is left.
func (c *call) assess(now time.Time, k *candidate, f *failure) setback {
	s := setback{
		verdict:       f.Verdict,
		unsent:        f.unsent,
		noCredentials: f.unsent && f.code == errcode.Credentials,
		noRetry:       f.NoRetry,
		steered:       c.in.steering != nil,
		hint:          f.Wait,
		hasFallback:   c.routing.hasFallback(now, k),
		timeLeft:      c.deadline.left(now),
		queueTimeLeft: c.queueTimeLeft(now, k),
		spillTimeLeft: k.spillTimeLeft(),
	}
	outlook := k.outlook(now, !s.hasFallback)
	s.breakerOpen = outlook.Wait > 0 && outlook.Changed == nil
	s.backoff, s.retriesLeft = k.nextRetry(now, retry.Failure{
		Verdict:  f.Verdict,
		Hinted:   f.Wait > 0 && k.lane.metered,
		Fallback: s.hasFallback,
		Caller:   c.callerID(),
		Random:   retry.Random(c.in.ctx),
	})
	if !k.lane.metered {
		// There is no gate to enforce the hint, so the call waits by itself, in place of queueing.
		s.backoff = s.wait()
		s.hint = s.backoff
	}
	return s
}

// ruleOut gives up on a model that cannot serve the call. The models that were set aside for its sake
// get the rest of their retries.
func (c *call) ruleOut(k *candidate, why *failure) {
	k.move(ruledOut, why)
	now := c.now()
	for other := range c.routing.all() {
		if other.state != setAside || c.routing.hasFallback(now, other) {
			continue
		}
		backoff, again := other.nextRetry(now, retry.Failure{
			Verdict: other.failure.Verdict,
			Caller:  c.callerID(),
			Random:  retry.Random(c.in.ctx),
		})
		other.notBefore = now.Add(backoff)
		next := spent
		if again && backoff < c.deadline.left(now) {
			next = eligible
		}
		other.move(next, other.failure)
	}
}

// end gives back all that the call holds, and reports it. f is nil if it was answered, and firstContent
// is zero unless that was with a stream.
func (c *call) end(now time.Time, f *failure, status int, firstContent time.Time) {
	t := c.transport
	c.in.releaseBody()
	c.account.leave(now, &c.totals)
	c.notePatience(now, f, firstContent)
	if steering := c.in.steering; steering != nil && f != nil {
		steering.Unsound = f.Unsound
	}
	if current := t.catalog.Load(); current != c.catalog {
		// The call's attempts may have opened connections in pools that a reload had closed.
		c.catalog.closePools(current)
	}

	e := Event{
		Kind:     EventCall,
		Role:     c.totals.role,
		Verdict:  OK,
		Status:   status,
		Reason:   c.routing.fallbackReason(),
		Wait:     c.totals.waited,
		Duration: now.Sub(c.in.arrived),
		Usage:    c.totals.usage,
		Dropped:  c.totals.dropped,
	}
	if !firstContent.IsZero() {
		e.FirstToken = firstContent.Sub(c.in.arrived)
	}
	c.emit(now, c.routing.current, f, &e)
	c.routing.releaseLanes(t)
}
