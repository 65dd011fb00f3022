package weir

import (
	"slices"
	"time"
)

// maxRunners is the most attempts that one call has in flight: the first, its hedge, and a second attempt
// on another model.
const maxRunners = 3

// race is an attempt and those that are started beside it. Each fetches on a goroutine of its own, while
// the caller's goroutine starts and settles them. None outlives the race.
type race struct {
	first   *attempt
	running []*attempt
	fetched chan *attempt
}

// send fetches a, with others beside it if it is slow. It returns the attempt that decides what happens
// next, fetched and not yet finished. Any others have been settled.
func (a *attempt) send() *attempt {
	mayHedge := a.mayBeHedged()
	mayMove := a.mayBeOvertaken()
	if !mayHedge && !mayMove {
		a.depart()
		a.fetch()
		return a
	}

	clock := a.call.transport.clock
	var hedgeDue, checkDue <-chan time.Time
	if mayHedge {
		settings := a.candidate.model().Hedge
		a.lane().hedges.Deposit(*settings.Budget)
		hedgeDue = time.After(clock.Real(*settings.After))
	}
	var check *time.Timer
	if mayMove {
		check = time.NewTimer(clock.Real(checkGap(0)))
		defer check.Stop()
		checkDue = check.C
	}

	r := race{first: a, running: make([]*attempt, 0, maxRunners), fetched: make(chan *attempt, maxRunners)}
	r.start(a)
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
			check.Reset(clock.Real(checkGap(now.Sub(a.began))))
		case done := <-r.fetched:
			r.running = slices.DeleteFunc(r.running, func(other *attempt) bool { return other == done })
			if len(r.running) == 0 || r.isWonBy(done) {
				r.end(done)
				return done
			}
			r.dropOut(done)
		}
	}
}

// start sends an attempt, unless it is nil.
func (r *race) start(a *attempt) {
	if a == nil {
		return
	}
	r.running = append(r.running, a)
	a.depart()
	fetched := r.fetched
	go func() {
		a.fetch()
		fetched <- a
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
