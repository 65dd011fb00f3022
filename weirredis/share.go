package weirredis

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/admit"
)

// longestLocalWait bounds a wait for tokens that a localShare gives, since Redis may be back sooner.
const longestLocalWait = time.Second

// observation is the state of a quota when Redis last answered.
type observation struct {
	at      time.Time
	receipt admit.Receipt
	used    [admit.NumMeters]float64 // of each bucket
	logged  [admit.NumMeters]float64 // in each window
}

// localShare is one replica's part of a quota while Redis is lost.
//
// It is an admit.Memory that enforces each limit divided by the number of replicas. It supposes that
// the other replicas are doing just as this one does: figures are divided on the way in and multiplied
// on the way out, so its caller goes on seeing those of the whole fleet. Its ledger's mutex guards it.
type localShare struct {
	replicas int
	// id is the Books of its receipts. It is negative, so that it differs from any that Redis gives.
	id     int64
	memory admit.Memory

	// The latest result of divide is kept, since rules seldom change.
	wholeRules   *admit.Rules
	dividedRules *admit.Rules
}

// newLocalShare returns a share that begins with its part of what was last seen in use.
func newLocalShare(now time.Time, replicas int, rules *admit.Rules, last observation) *localShare {
	s := &localShare{replicas: replicas, id: -now.UnixMilli()}
	var used, logged [admit.NumMeters]float64
	for i := range admit.NumMeters {
		used[i] = last.used[i] / float64(replicas)
		// When a window's contents were spent is not known, so they count as just spent. For a
		// minute's window that would stop all calls for a minute, so it is left to its bucket.
		if rules.Meters[i].Period > time.Minute {
			logged[i] = last.logged[i] / float64(replicas)
		}
	}
	s.memory.Assume(cmp.Or(last.at, now), s.divide(rules), used, logged)
	return s
}

// divide returns this replica's part of each meter's rule.
func (s *localShare) divide(rules *admit.Rules) *admit.Rules {
	if rules == s.wholeRules {
		return s.dividedRules
	}
	divided := *rules
	// Slots are counted by take, since some of those that are held came from Redis.
	divided.Concurrency = 0
	divided.GuessedSlots = 0
	replicas := float64(s.replicas)
	for i := range divided.Meters {
		r := &divided.Meters[i]
		r.Limit /= replicas
		r.Burst /= replicas
		r.Spare /= replicas
		// A call cannot be divided. The bucket must hold a whole one, and a window that is too
		// small for one is left out.
		if countsCalls := r.Unit < admit.Tokens; countsCalls && r.Limit > 0 {
			r.Burst = max(r.Burst, 1)
			r.Window = r.Window && r.Limit >= 1
		}
	}
	s.wholeRules = rules
	s.dividedRules = &divided
	return s.dividedRules
}

// take is admit.Ledger's Take for a replica that holds so many slots, wherever it got them.
func (s *localShare) take(now time.Time, rules *admit.Rules, cost admit.Cost, held int) admit.Answer {
	if slots := rules.Slots(); slots > 0 && held >= max(1, slots/s.replicas) {
		// Redis may be back before a slot is, so the gate is told to ask again.
		return admit.Answer{Wait: heartbeatEvery, Used: s.used(now)}
	}
	answer := s.memory.Take(now, s.divide(rules), cost)
	answer.Wait = min(answer.Wait, max(answer.Firm, longestLocalWait))
	// The gate turns callers away by Firm, and with Redis back the quota refills this much faster.
	answer.Firm /= time.Duration(s.replicas)
	answer.Receipt.Books = s.id
	answer.Receipt.InFlight = held*s.replicas + 1
	for i := range admit.NumMeters {
		answer.Used[i] *= float64(s.replicas)
		answer.Receipt.Spent[i] *= float64(s.replicas)
	}
	return answer
}

// amend is admit.Ledger's Amend.
func (s *localShare) amend(now time.Time, rules *admit.Rules, a admit.Amendment) {
	if a.Receipt.Books != s.id {
		// The attempt was admitted elsewhere, so only what it says about the whole quota applies.
		a = admit.Amendment{Pause: a.Pause, Drain: a.Drain}
	}
	for i := range a.Remaining {
		a.Remaining[i] /= float64(s.replicas)
		a.Receipt.Spent[admit.Stated+i] /= float64(s.replicas)
	}
	s.memory.Amend(now, s.divide(rules), a)
}

// used returns what the whole fleet is supposed to have in use of each bucket.
func (s *localShare) used(now time.Time) [admit.NumMeters]float64 {
	used := s.memory.Used(now)
	for i := range used {
		used[i] *= float64(s.replicas)
	}
	return used
}
