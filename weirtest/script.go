package weirtest

import "time"

// A Script chooses the fault for a call. It may be called concurrently.
// Those built here keep no state, so one can serve several providers.
type Script func(Call) Fault

// Always returns a script that gives every call f. Its methods narrow it:
//
//	Always(Status(503)).Share(0.2, 1).During(0, time.Minute)
func Always(f Fault) Script { return func(Call) Fault { return f } }

// First narrows s to the first n calls.
func (s Script) First(n int) Script {
	return s.when(func(c Call) bool { return c.Seq <= n })
}

// Share narrows s to a random share of calls, from 0 to 1. The same seed picks the same calls.
func (s Script) Share(share float64, seed uint64) Script {
	return s.when(func(c Call) bool { return callRand(seed, c.Seq).Float64() < share })
}

// During narrows s to calls that come at least from, and less than to, after the first.
func (s Script) During(from, to time.Duration) Script {
	return s.when(func(c Call) bool { return from <= c.Elapsed && c.Elapsed < to })
}

// Or returns a script that asks next about the calls that s spares. A nil script spares all.
func (s Script) Or(next Script) Script {
	return func(c Call) Fault {
		if f := s.fault(c); !f.isZero() {
			return f
		}
		return next.fault(c)
	}
}

// when narrows s to the calls that applies picks.
func (s Script) when(applies func(Call) bool) Script {
	return func(c Call) Fault {
		if applies(c) {
			return s.fault(c)
		}
		return Fault{}
	}
}

// fault is like calling s, but allows s to be nil.
func (s Script) fault(c Call) Fault {
	if s == nil {
		return Fault{}
	}
	return s(c)
}
