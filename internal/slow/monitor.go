package slow

import (
	"math/bits"
	"sync"
	"time"
)

const (
	// A model is slow when enoughLate of its last eight answers were late.
	enoughLate = 5
	// calmPeriod is how long a slow model must go with no late answer, and no need of its limit, to be well.
	calmPeriod = 30 * time.Second

	// leastProbeGap is the least time between probes. They are further apart where they take longer to tell.
	leastProbeGap = 5 * time.Second
	// One probe in patientProbeEvery has no second attempt until it has waited as long as the model has been
	// slow. Otherwise a model whose answers have only grown longer could lose every race, and never show that
	// it is well.
	patientProbeEvery = 20
)

// state is how a model is.
type state int

const (
	well    state = iota
	limited       // slow: it gets as many calls at once as its limit allows, and probes
	stalled       // slow and silent: it gets only probes
)

// Request is what is known of an attempt when it is sent.
type Request struct {
	Stream bool
	Input  int // tokens
	Cap    int // the most output tokens that it allows, or zero if it does not say
}

// Ticket follows one attempt. It must be ended once, by Answered, GaveUp or Forget.
type Ticket struct {
	request Request
	number  uint64 // its place in the order sent, from 1
	sent    time.Time
	long    time.Duration // what is a long wait for it
	load    int           // the attempts in flight once it was sent
	probe   bool
}

// Answer is what a whole answer took.
type Answer struct {
	Wait   time.Duration // until the first content of a stream, or else the same as Took
	Took   time.Duration
	Output int // tokens
}

// Monitor judges one model. The zero Monitor is ready, and safe for concurrent use.
//
//	well               to limited  when most answers are late
//	well or limited    to stalled  when it is silent
//	stalled            to limited  when an attempt that was sent in the silence is answered on time
//	limited            to well     after a calm period
type Monitor struct {
	mu    sync.Mutex // guards the rest
	state state

	pace        pace
	wholeWaits  waits
	streamWaits waits
	lateAnswers uint8 // a bit for each of the last eight, set if it was late
	silence     silence
	budget      budget

	sent        uint64 // the number of the last ticket
	inFlight    int    // of the tickets numbered above writtenOff
	writtenOff  uint64 // the last ticket before a stall ended; those may hang for good, and take no room
	silentSince uint64 // the first ticket of the silence, while stalled

	// The rest matters only while the model is slow.
	slowSince   time.Time
	lastTrouble time.Time
	limit       int
	nextProbe   time.Time
	probes      int
	patience    time.Duration // of the callers, if their giving up is what showed the stall
}

// Slow reports whether the model is slow.
func (m *Monitor) Slow(now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listenLocked(now)
	return m.state != well
}

// Admits reports whether a call that has somewhere else to go should come to this model.
func (m *Monitor) Admits(now time.Time) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listenLocked(now)
	return m.hasRoomLocked() || !now.Before(m.nextProbe)
}

func (m *Monitor) hasRoomLocked() bool {
	return m.state == well || m.state == limited && m.inFlight < m.limit
}

// Send notes an attempt, whether or not Admits allowed it.
func (m *Monitor) Send(now time.Time, r Request) Ticket {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sent++
	t := Ticket{request: r, number: m.sent, sent: now, long: m.longWaitLocked(r)}
	if !m.hasRoomLocked() && !now.Before(m.nextProbe) {
		m.makeProbeLocked(now, &t)
	}
	m.inFlight++
	t.load = m.inFlight
	if !m.hasRoomLocked() {
		m.lastTrouble = now
	}
	if m.state != stalled {
		m.silence.add(witness{number: t.number, sent: now, long: t.long})
	}
	m.budget.earn()
	return t
}

func (m *Monitor) waitsLocked(r Request) *waits {
	if r.Stream {
		return &m.streamWaits
	}
	return &m.wholeWaits
}

// longWaitLocked returns what would be a long wait for r.
func (m *Monitor) longWaitLocked(r Request) time.Duration {
	past := m.waitsLocked(r)
	long := past.long()
	if asksForMore := !r.Stream && r.Cap > past.largestCap; asksForMore {
		// The past says nothing of such a request, which may well use all that it asks for.
		long = max(long, m.pace.atMost(r.Cap))
	}
	return long + times(r.Input, perInputToken)
}

func (m *Monitor) makeProbeLocked(now time.Time, t *Ticket) {
	t.probe = true
	if m.patience > 0 {
		// The second attempt must come while the caller is still there.
		t.long = min(t.long, m.patience/2)
	}
	m.nextProbe = now.Add(max(leastProbeGap, overdueFactor*t.long))
	m.probes++
	if m.probes%patientProbeEvery == 0 {
		t.long = max(t.long, now.Sub(m.slowSince))
	}
}

// FirstContent notes that a stream has begun. Keep-alives are not content.
func (m *Monitor) FirstContent(now time.Time, t *Ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.silence.answered(t.number)
	if onTime := now.Sub(t.sent) < t.long; onTime {
		m.endStallLocked(now, t)
	}
}

// Answered ends a ticket with a whole answer.
func (m *Monitor) Answered(now time.Time, t *Ticket, a Answer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.releaseLocked(t)
	m.silence.answered(t.number)
	grade := m.pace.grade(a.Took, t.request.Input, a.Output)
	m.pace.add(now, a.Took, a.Output)
	m.lateAnswers <<= 1
	if grade == late {
		m.lateAnswers |= 1
		m.lateLocked(now, t)
		return
	}

	m.waitsLocked(t.request).add(a.Wait, t.request.Cap)
	m.endStallLocked(now, t)
	if m.state != limited {
		return
	}
	// A limit that is far from used has not been shown to be too low.
	if limitInUse := 2*t.load > m.limit; grade == quick && limitInUse {
		m.limit++
	}
	if now.Sub(m.lastTrouble) >= calmPeriod {
		m.state = well
	}
}

func (m *Monitor) lateLocked(now time.Time, t *Ticket) {
	switch {
	case m.state == limited:
		// The cut is from the load that made this answer late. A whole queue of late answers then makes
		// one cut, and does not leave the model idle.
		m.limit = min(m.limit, t.load/2)
		m.lastTrouble = now
	case m.state == well && bits.OnesCount8(m.lateAnswers) >= enoughLate:
		m.slowDownLocked(now, limited)
	}
}

// GaveUp ends a ticket whose attempt had heard nothing when its caller left, or another attempt won.
func (m *Monitor) GaveUp(now time.Time, t *Ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.releaseLocked(t)
	waited := now.Sub(t.sent)
	telling := t.long
	if m.waitsLocked(t.request).cold() {
		telling = leastLongWait
	}
	if waited < telling {
		m.silence.drop(t.number) // The caller was impatient, which is no fault of the model's.
		return
	}
	m.silence.giveUp(now, t.number)
}

// Forget ends a ticket that says nothing of the model's speed, such as that of an error.
func (m *Monitor) Forget(t *Ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.releaseLocked(t)
	m.silence.drop(t.number)
}

func (m *Monitor) releaseLocked(t *Ticket) {
	if t.number > m.writtenOff {
		m.inFlight--
	}
}

// TakeSecondAttempt reports whether an attempt that has heard nothing should have a second one beside it
// now, and if so takes that from the budget. timeLeft is how much longer its caller is known to wait.
func (m *Monitor) TakeSecondAttempt(now time.Time, t *Ticket, timeLeft time.Duration) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listenLocked(now)
	waited := now.Sub(t.sent)
	due := overdueFactor * t.long
	if unlikelyToAnswer := m.state == stalled || t.probe; unlikelyToAnswer {
		due = min(t.long, timeLeft)
	}
	// The model may have mended since, but that is no help to a call that it swallowed while it was silent.
	suspect := m.state != well || t.number <= m.writtenOff
	if !suspect || waited < due {
		return false
	}
	// Probes are few, and their callers did not ask to be the ones who take the risk.
	return t.probe || m.budget.spend()
}

// ReturnSecondAttempt undoes TakeSecondAttempt, for a second attempt that could not be made.
func (m *Monitor) ReturnSecondAttempt(t *Ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !t.probe {
		m.budget.refund()
	}
}

// listenLocked stalls the model if it has been silent for too long.
func (m *Monitor) listenLocked(now time.Time) {
	if !m.silence.mayBeTelling(now) {
		return
	}
	m.silence.expire(now)
	patience, outlastsCallers := m.silence.outlastsCallers(now)
	if !outlastsCallers && !m.silence.isUnusual(now) {
		return
	}
	m.slowDownLocked(now, stalled)
	if outlastsCallers {
		m.patience = patience
	}
	m.silentSince = m.silence.witnesses[0].number
	m.silence.answered(m.sent) // A stalled model needs no witnesses.
}

// slowDownLocked enters limited or stalled from a better state.
func (m *Monitor) slowDownLocked(now time.Time, to state) {
	if m.state == well {
		m.slowSince = now
		m.probes = 0
	}
	m.state = to
	m.limit = m.inFlight / 2
	m.lastTrouble = now
	m.nextProbe = now.Add(leastProbeGap)
	m.budget.grant(now, m.inFlight)
}

// endStallLocked takes note that t was answered on time. That ends a stall, unless t is from before it.
func (m *Monitor) endStallLocked(now time.Time, t *Ticket) {
	if m.state != stalled || t.number < m.silentSince {
		return
	}
	m.state = limited
	m.limit = max(1, m.limit)
	m.lastTrouble = now
	m.patience = 0
	m.writtenOff = m.sent
	m.inFlight = 0
}
