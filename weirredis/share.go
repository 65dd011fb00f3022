package weirredis

import (
	"cmp"
	"time"

	"github.com/weir/weir/internal/admit"
)

// share is one replica's part of a quota while Redis is lost. It takes the other replicas to be doing
// just as this one does, and so speaks in the figures of the whole fleet.
type share struct {
	replicas int
	books    int64
	memory   admit.Memory

	whole, part *admit.Rules
}

// sighting is what was in use when Redis last answered: of each bucket, and of each window.
type sighting struct {
	at           time.Time
	receipt      admit.Receipt
	used, logged [admit.NumMeters]float64
}

// newShare begins with its part of what was last seen in use.
func newShare(now time.Time, replicas int, rules *admit.Rules, last sighting) *share {
	s := &share{replicas: replicas, books: -now.UnixMilli()}
	for i := range admit.NumMeters {
		last.used[i] /= float64(replicas)
		// What a window holds is taken to be new. For a minute's, that would stop all calls for a minute.
		if last.logged[i] /= float64(replicas); rules.Meters[i].Period <= time.Minute {
			last.logged[i] = 0
		}
	}
	s.memory.Assume(cmp.Or(last.at, now), s.divide(rules), last.used, last.logged)
	return s
}

func (s *share) divide(rules *admit.Rules) *admit.Rules {
	if rules != s.whole {
		part, n := *rules, float64(s.replicas)
		part.Concurrency, part.GuessedSlots = 0, 0
		for i := range part.Meters {
			r := &part.Meters[i]
			r.Limit, r.Burst, r.Spare = r.Limit/n, r.Burst/n, r.Spare/n
			if r.Unit < admit.Tokens && r.Limit > 0 {
				r.Burst, r.Window = max(r.Burst, 1), r.Window && r.Limit >= 1
			}
		}
		s.whole, s.part = rules, &part
	}
	return s.part
}

// take is admit.Ledger's Take for a replica that holds so many slots, wherever it got them.
func (s *share) take(now time.Time, rules *admit.Rules, cost admit.Cost, held int) (a admit.Answer) {
	if slots := rules.Slots(); slots > 0 && held >= max(1, slots/s.replicas) {
		return admit.Answer{Wait: beatEvery, Used: s.used(now)} // Redis may be back before a slot is
	}
	a = s.memory.Take(now, s.divide(rules), cost)
	a.Wait, a.Firm = min(a.Wait, max(a.Firm, time.Second)), a.Firm/time.Duration(s.replicas)
	a.Receipt.Books, a.Receipt.InFlight = s.books, held*s.replicas+1
	for i := range a.Used {
		a.Used[i] *= float64(s.replicas)
		a.Receipt.Spent[i] *= float64(s.replicas)
	}
	return a
}

func (s *share) amend(now time.Time, rules *admit.Rules, a admit.Amendment) {
	if a.Receipt.Books != s.books {
		a = admit.Amendment{Pause: a.Pause, Drain: a.Drain}
	}
	for i := range a.Remaining {
		a.Remaining[i] /= float64(s.replicas)
		a.Receipt.Spent[admit.Stated+i] /= float64(s.replicas)
	}
	s.memory.Amend(now, s.divide(rules), a)
}

// used returns what the whole fleet has in use of each bucket.
func (s *share) used(now time.Time) [admit.NumMeters]float64 {
	used := s.memory.Used(now)
	for i := range used {
		used[i] *= float64(s.replicas)
	}
	return used
}
