package weir

import "time"

// send fetches a, with a hedge beside it if it is slow. It returns the attempt that decides what happens
// next, fetched and not yet finished. The other, if there was one, has been settled.
func (a *attempt) send() *attempt {
	c := a.call
	settings := a.candidate.model().Hedge
	// A job in the background cannot be called off by hanging up, so its hedge would be paid for in full.
	if value(settings.After) == 0 || c.in.facts.Background || !a.lane().metered {
		a.fetch()
		return a
	}
	a.lane().hedges.Deposit(*settings.Budget)

	fetched := make(chan *attempt, 2)
	start := func(a *attempt) {
		go func() {
			a.fetch()
			fetched <- a
		}()
	}
	start(a)

	timer := time.NewTimer(c.transport.clock.Real(*settings.After))
	defer timer.Stop()
	select {
	case <-fetched:
		return a
	case <-timer.C:
	}
	hedge := a.hedge()
	if hedge == nil {
		return <-fetched
	}
	start(hedge)

	winner := <-fetched
	if !winner.endsCall() {
		winner.finish()
		return <-fetched
	}
	loser := a
	if winner == a {
		loser = hedge
	}
	loser.exchange.Stop()
	<-fetched
	loser.discard()
	return winner
}

// hedge returns a second attempt on a's model that is ready to be sent, or nil if there should be none.
// It takes only what is free at once, so nothing that another call is waiting for.
func (a *attempt) hedge() *attempt {
	budget := &a.lane().hedges
	if a.hasContent.Load() || a.held.permit.Probe || !budget.Withdraw() {
		return nil
	}
	hedge := newAttempt(a.call, a.candidate, RoleHedge, a.hasFallback)
	if d := hedge.acquire(a.call.now(), queueWait{}); d != (denial{}) {
		budget.Deposit(1)
		return nil
	}
	return hedge
}

// endsCall reports whether a fetched attempt has an answer, or a failure that no other could better.
func (a *attempt) endsCall() bool {
	f := a.result.failure
	if f == nil {
		return true
	}
	diagnosis := a.triage(f)
	return diagnosis == callerLeft || diagnosis == requestAtFault
}

// discard settles an attempt that has been fetched, but has lost its race.
func (a *attempt) discard() {
	if a.result.stream != nil {
		a.result.resp.Body.Close()
	}
	a.settle(abandoned("another attempt was sooner"), a.result.answer)
}
