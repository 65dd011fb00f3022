// Package calls keeps the stories of the gateway's recent calls, so that an operator can find one and see why it
// went as it did.
package calls

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/weir/weir"
)

const (
	// The bounds of the recent calls, and again of the archive. The ring of plain calls has the first too.
	maxCalls = 4096
	maxBytes = 4 << 20

	// A story has at most maxSteps. While the calls in flight hold more than maxFlightBytes, one that grows is cut
	// to minSteps. The gateway holds far more than that for any call that it is serving.
	maxSteps       = 200
	minSteps       = 12
	maxFlightBytes = 16 << 20

	// At most maxSpares records wait to be used again, each with room for at most maxSpareSteps.
	maxSpares     = 256
	maxSpareSteps = 2
)

// Store keeps the calls that are in flight, and the latest of those that have ended.
//
// A plain call that ends goes into a ring, and its record serves the next call, so that steady traffic allocates
// nothing. Any other joins the recent calls, of which the oldest makes way: it is forgotten if it was answered without
// trouble, and otherwise moves to the archive. So no number of answers can push out a failure.
//
// It is safe for concurrent use.
type Store struct {
	started time.Time

	mu     sync.Mutex // guards the rest, and all records
	newest *record    // of a list of all the records in use, by serial
	serial uint64

	inFlight    map[string]*record // by ID
	flightBytes int
	plain       plainRing
	recent      queue
	archive     archive
	spares      queue

	// completeSince is the time after which no call that ended has been forgotten.
	completeSince time.Time
}

// New returns a Store that has seen nothing. It takes memory only as calls come.
func New(now time.Time) *Store {
	return &Store{started: now, completeSince: now, inFlight: map[string]*record{}}
}

// Observe takes note of an event. It is meant both for weir.Config.OnEvent and for hooks.WithProgress.
func (s *Store) Observe(_ context.Context, e weir.Event) {
	switch e.Kind {
	case weir.EventBreaker, weir.EventSlow, weir.EventRecovered, weir.EventBudget:
		return // These tell of a model or a client, and only happen to come with a call.
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.inFlight[e.RequestID]
	if r == nil {
		r = s.begin(&e)
	}
	s.flightBytes -= r.bytes
	r.apply(&e)
	if s.flightBytes > maxFlightBytes {
		r.shorten(minSteps)
	} else {
		r.shorten(maxSteps)
	}
	r.bytes = r.size()

	if r.Outcome == InFlight {
		s.flightBytes += r.bytes
	} else {
		s.retire(r)
	}
}

// begin returns the record for a call of which e is the first news.
func (s *Store) begin(e *weir.Event) *record {
	r := s.spares.pop()
	if r == nil {
		r = new(record)
	}
	r.ID = e.RequestID
	r.Began = e.Began
	r.Operation = e.Operation
	r.Stream = e.Stream
	r.Client = e.Client
	r.Route = e.Route
	r.Outcome = InFlight

	s.serial++
	r.serial = s.serial
	r.older = s.newest
	if s.newest != nil {
		s.newest.newer = r
	}
	s.newest = r
	s.inFlight[r.ID] = r
	return r
}

// retire makes a call that has ended the latest of the recent ones, and brings the store back within its bounds.
func (s *Store) retire(r *record) {
	delete(s.inFlight, r.ID)
	if p, isPlain := r.asPlain(); isPlain {
		s.noteForgotten(s.plain.add(&p))
		s.recycle(r)
		return
	}
	s.recent.push(r)
	for s.recent.overflows() {
		oldest := s.recent.pop()
		if oldest.Outcome == Answered {
			s.forget(oldest)
		} else {
			s.archive.add(oldest)
		}
	}
	for s.archive.overflows() {
		s.forget(s.archive.evict())
	}
}

// forget lets go of a call that is in no queue.
func (s *Store) forget(r *record) {
	s.noteForgotten(r.Began.Add(r.Duration))
	s.recycle(r)
}

func (s *Store) noteForgotten(ended time.Time) {
	if ended.After(s.completeSince) {
		s.completeSince = ended
	}
}

// recycle takes a record that is in no queue out of use.
func (s *Store) recycle(r *record) {
	if r.older != nil {
		r.older.newer = r.newer
	}
	if r.newer != nil {
		r.newer.older = r.older
	} else {
		s.newest = r.older
	}

	if s.spares.calls < maxSpares && cap(r.Steps) <= maxSpareSteps {
		clear(r.Steps)
		clear(r.tried)
		*r = record{Call: Call{Steps: r.Steps[:0]}, tried: r.tried[:0]}
		s.spares.push(r)
	}
}

// volume measures a collection of records.
type volume struct {
	calls int
	bytes int
}

func (v *volume) include(r *record) {
	v.calls++
	v.bytes += r.bytes
}

func (v *volume) exclude(r *record) {
	v.calls--
	v.bytes -= r.bytes
}

func (v *volume) overflows() bool { return v.calls > maxCalls || v.bytes > maxBytes }

// queue holds records first in, first out, linked through their own next. The zero queue is empty.
type queue struct {
	volume
	first, last *record
}

func (q *queue) push(r *record) {
	if q.last != nil {
		q.last.next = r
	}
	q.first = cmp.Or(q.first, r)
	q.last = r
	q.include(r)
}

// pop removes and returns the first record, or returns nil if there is none.
func (q *queue) pop() *record {
	r := q.first
	if r == nil {
		return nil
	}
	q.first = r.next
	if q.first == nil {
		q.last = nil
	}
	r.next = nil
	q.exclude(r)
	return r
}
