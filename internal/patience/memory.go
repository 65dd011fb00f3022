package patience

import (
	"slices"
	"sync"
	"time"
)

const (
	// suspectAfter hang-ups give a first figure, and sureAfter make it safe to refuse calls by.
	suspectAfter = 3
	sureAfter    = 32
	// hangUpTTL is how long a hang-up counts. Calls that are refused early never hang up, so this is also
	// how often a figure is put to the test.
	hangUpTTL = 5 * time.Minute
	// maxCallers bounds the callers that are remembered.
	maxCallers = 4096
	// A call has outlasted a hang-up once it has waited longer by this part, which allows for a caller's
	// clock starting before ours.
	marginDivisor = 10
)

// Caller stands for the calls that are taken to have one patience.
type Caller uint64

// Learned is a caller's patience, as far as hang-ups show. The zero Learned is none.
type Learned struct {
	Length time.Duration
	// Sure says that so many calls have hung up, with none waiting longer, that the next will do so too.
	Sure bool
}

// Disproof returns how long a call has to wait to show that its caller is more patient than that.
func (l Learned) Disproof() time.Duration { return outlasting(l.Length) }

func outlasting(hangUp time.Duration) time.Duration { return hangUp + hangUp/marginDivisor + 1 }

// Memory learns each caller's patience from its hang-ups: it is the median of the latest ones.
//
// People also hang up because they have changed their minds, and one caller's calls may differ in patience.
// So a call that is still waited for erases every hang-up that it has outlasted, and for a while after
// that no figure is sure.
//
// The zero Memory is empty, and safe for concurrent use.
type Memory struct {
	mu      sync.Mutex // guards callers
	callers map[Caller]*hangUps
}

// hangUps are one caller's, while waiting for each goal.
type hangUps [NumGoals]evidence

type evidence struct {
	recent []hangUp // oldest first
	// unsureUntil leaves time for a more patient call to show itself, and remembers that one has.
	unsureUntil time.Time
}

type hangUp struct {
	at    time.Time
	after time.Duration
}

// HungUp notes that a call was given up after so long, while it was waiting for goal.
func (m *Memory) HungUp(now time.Time, c Caller, goal Goal, after time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.currentLocked(now, c)
	if h == nil {
		m.makeRoomLocked()
		h = new(hangUps)
		m.callers[c] = h
	}
	e := &h[goal]
	if trial := now.Add(after); len(e.recent) == 0 && trial.After(e.unsureUntil) {
		e.unsureUntil = trial
	}
	if len(e.recent) == sureAfter {
		e.recent = slices.Delete(e.recent, 0, 1)
	}
	e.recent = append(e.recent, hangUp{at: now, after: after})
}

// makeRoomLocked forgets an arbitrary caller if there are too many. It is soon learned again if it matters.
func (m *Memory) makeRoomLocked() {
	if m.callers == nil {
		m.callers = map[Caller]*hangUps{}
	}
	if len(m.callers) < maxCallers {
		return
	}
	for c := range m.callers {
		delete(m.callers, c)
		return
	}
}

// Waited notes that a call's caller was still there after waiting so long for each goal.
func (m *Memory) Waited(now time.Time, c Caller, waited [NumGoals]time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.currentLocked(now, c)
	if h == nil {
		return
	}
	for goal := range h {
		e := &h[goal]
		before := len(e.recent)
		e.recent = slices.DeleteFunc(e.recent, func(u hangUp) bool { return outlasting(u.after) <= waited[goal] })
		if len(e.recent) < before {
			e.unsureUntil = now.Add(hangUpTTL)
		}
	}
}

// Of returns what has been learned of a caller's patience for each goal.
func (m *Memory) Of(now time.Time, c Caller) (learned [NumGoals]Learned) {
	m.mu.Lock()
	defer m.mu.Unlock()
	h := m.currentLocked(now, c)
	if h == nil {
		return learned
	}
	for goal := range h {
		learned[goal] = h[goal].learn(now)
	}
	return learned
}

// currentLocked returns a caller's hang-ups without those that have expired. If nothing of note is left, it
// forgets the caller and returns nil.
func (m *Memory) currentLocked(now time.Time, c Caller) *hangUps {
	h := m.callers[c]
	if h == nil {
		return nil
	}
	worthKeeping := false
	for goal := range h {
		e := &h[goal]
		e.recent = slices.DeleteFunc(e.recent, func(u hangUp) bool { return now.Sub(u.at) > hangUpTTL })
		worthKeeping = worthKeeping || len(e.recent) > 0 || now.Before(e.unsureUntil)
	}
	if !worthKeeping {
		delete(m.callers, c)
		return nil
	}
	return h
}

func (e *evidence) learn(now time.Time) Learned {
	if len(e.recent) < suspectAfter {
		return Learned{}
	}
	lengths := make([]time.Duration, 0, sureAfter)
	for _, u := range e.recent {
		lengths = append(lengths, u.after)
	}
	slices.Sort(lengths)
	sure := len(lengths) == sureAfter && !now.Before(e.unsureUntil)
	return Learned{Length: lengths[len(lengths)/2], Sure: sure}
}
