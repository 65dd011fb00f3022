package weir

// mayBeHedged reports whether a gets a hedge if it goes without content for too long.
func (a *attempt) mayBeHedged() bool {
	// A job in the background cannot be called off by hanging up, so its hedge would be paid for in full.
	return value(a.candidate.model().Hedge.After) != 0 && !a.call.in.facts.Background && a.lane().metered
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
