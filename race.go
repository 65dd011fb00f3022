package weir

import (
	"slices"
	"sync"
	"time"
)

// maxRunners is the most attempts that one call has in flight: the first, its hedge, and a second attempt
// on another model.
const maxRunners = 3

// race is an attempt and those that are started beside it.
//
// The first attempt fetches on the caller's goroutine, and most are over before anything else is due. Otherwise
// a timer starts the referee, whose goroutine has charge of the call until the race is decided. It starts the
// other attempts, each of which fetches on a goroutine of its own, and settles the losers. None outlives the race.
type race struct {
	first *attempt
	// These say when the hedge and the first look at the attempt's speed are due, by the real clock. Zero is never.
	hedgeAt, checkAt time.Time

	running []*attempt // only the referee touches it
	fetched chan *attempt
	decided sync.WaitGroup
	winner  *attempt // set before decided is done
}

// send fetches a, with others beside it if it is slow. It returns the attempt that decides what happens
// next, fetched and not yet finished. Any others have been settled.
func (a *attempt) send() *attempt {
	mayHedge := a.mayBeHedged()
	mayMove := a.mayBeOvertaken()
	a.depart()
	if !mayHedge && !mayMove {
		a.fetch()
		return a
	}

	r := &race{first: a, fetched: make(chan *attempt, maxRunners)}
	clock := a.call.transport.clock
	now := time.Now()
	firstDue := forever
	if mayHedge {
		settings := a.candidate.model().Hedge
		a.lane().hedges.Deposit(*settings.Budget)
		firstDue = clock.Real(*settings.After)
		r.hedgeAt = now.Add(firstDue)
	}
	if mayMove {
		gap := clock.Real(checkGap(0))
		r.checkAt = now.Add(gap)
		firstDue = min(firstDue, gap)
	}

	r.decided.Add(1)
	timer := time.AfterFunc(firstDue, r.referee)
	a.fetch()
	if ranAlone := timer.Stop(); ranAlone {
		return a
	}
	r.fetched <- a
	r.decided.Wait()
	return r.winner
}

// referee runs the race until it is decided.
func (r *race) referee() {
	defer r.decided.Done()
	a := r.first
	r.running = []*attempt{a}
	hedgeDue := alarm(r.hedgeAt)
	checkDue := alarm(r.checkAt)
	for {
		select {
		case <-hedgeDue:
			if r.isRunning(a) {
				r.start(a.hedge())
			}
		case <-checkDue:
			now := a.call.now()
			if r.isRunning(a) && !r.hasOtherModel() {
				r.start(a.secondAttempt(now))
			}
			checkDue = time.After(a.call.transport.clock.Real(checkGap(now.Sub(a.began))))
		case done := <-r.fetched:
			r.running = slices.DeleteFunc(r.running, func(other *attempt) bool { return other == done })
			if len(r.running) == 0 || r.isWonBy(done) {
				r.end(done)
				r.winner = done
				return
			}
			r.dropOut(done)
		}
	}
}

// alarm returns a channel that is ready at a time, or never if that is zero.
func alarm(at time.Time) <-chan time.Time {
	if at.IsZero() {
		return nil
	}
	if wait := time.Until(at); wait > 0 {
		return time.After(wait)
	}
	// A timer that is due already would fire inside the select. Under testing/synctest, two goroutines doing
	// that at once can crash the race detector.
	ready := make(chan time.Time, 1)
	ready <- at
	return ready
}

// start sends an attempt, unless it is nil.
func (r *race) start(a *attempt) {
	if a == nil {
		return
	}
	r.running = append(r.running, a)
	a.depart()
	go func() {
		a.fetch()
		r.fetched <- a
	}()
}

func (r *race) isRunning(a *attempt) bool { return slices.Contains(r.running, a) }

// hasOtherModel reports whether an attempt is running on another model than the first one's.
func (r *race) hasOtherModel() bool {
	return slices.ContainsFunc(r.running, func(a *attempt) bool { return a.candidate != r.first.candidate })
}

// isWonBy reports whether a fetched attempt has an answer, or a failure that no other could better.
func (r *race) isWonBy(a *attempt) bool {
	f := a.result.failure
	if f == nil {
		return true
	}
	diagnosis := a.triage(f)
	// Another model's refusal of the request does not show that the first model will refuse it.
	onFirstModel := a.candidate == r.first.candidate
	return diagnosis == callerLeft || diagnosis == requestAtFault && onFirstModel
}

// dropOut settles an attempt that has failed while others go on. The last to fail on a model decides
// whether the call may try that model again.
func (r *race) dropOut(a *attempt) {
	_, f := a.finish()
	sameModel := func(other *attempt) bool { return other.candidate == a.candidate }
	if slices.ContainsFunc(r.running, sameModel) {
		return
	}
	if goesOn := a.call.react(a, f); !goesOn {
		a.call.ruleOut(a.candidate, f)
	}
}

// end stops and settles the attempts that have lost to winner.
func (r *race) end(winner *attempt) {
	for _, loser := range r.running {
		loser.exchange.Stop()
	}
	for range r.running {
		<-r.fetched
	}
	lost := abandoned("another attempt was sooner")
	lost.overtaken = true
	if f := winner.result.failure; f != nil {
		lost = abandoned(f.Cause)
	}
	for _, loser := range r.running {
		if loser.result.stream != nil {
			loser.result.resp.Body.Close()
		}
		loser.room.Release()
		loser.settle(lost, loser.result.answer)
	}

	if left := r.first.candidate; winner.candidate != left {
		routing := &winner.call.routing
		routing.moveTo(winner.candidate, left, tooSlow(left.lane))
	}
}
