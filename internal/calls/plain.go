package calls

import (
	"time"

	"github.com/weir/weir"
)

// idLength is that of the IDs which the engine makes.
const idLength = 16

// plainCall is the story of a call that had one attempt, which answered it, and nothing else to tell.
//
// Most calls are plain. As records they would be thousands of small objects, which the collector would follow one
// by one in each of its cycles. In this form they lie side by side, and point only to names that they share.
type plainCall struct {
	id     [idLength]byte
	serial uint64
	began  time.Time

	operation, client, route, model, provider string
	stream                                    bool
	status                                    int

	duration, waited, firstToken time.Duration
	usage                        weir.Usage

	// These are the attempt's.
	sent, attemptDuration, attemptFirstToken time.Duration
}

// asPlain returns a call that has ended as a plainCall, and reports whether that loses nothing.
func (r *record) asPlain() (p plainCall, isPlain bool) {
	answeredAtOnce := r.Outcome == Answered && r.Role == weir.RoleFirst && r.Attempts == 1 && len(r.Steps) == 1
	hasRemarks := r.Reason != "" || r.Cause != "" || r.Dropped != ""
	if !answeredAtOnce || hasRemarks || len(r.ID) != idLength {
		return p, false
	}
	step := &r.Steps[0]
	p = plainCall{
		serial:            r.serial,
		began:             r.Began,
		operation:         r.Operation,
		client:            r.Client,
		route:             r.Route,
		model:             r.Model,
		provider:          step.Provider,
		stream:            r.Stream,
		status:            r.Status,
		duration:          r.Duration,
		waited:            r.Waited,
		firstToken:        r.FirstToken,
		usage:             r.Usage,
		sent:              step.From,
		attemptDuration:   step.Duration,
		attemptFirstToken: step.FirstToken,
	}
	copy(p.id[:], r.ID)
	return p, *step == p.attempt()
}

func (p *plainCall) attempt() Step {
	return Step{
		Kind:       StepAttempt,
		From:       p.sent,
		Duration:   p.attemptDuration,
		Model:      p.model,
		Attempt:    1,
		Provider:   p.provider,
		Role:       weir.RoleFirst,
		Verdict:    weir.OK,
		Status:     p.status,
		FirstToken: p.attemptFirstToken,
		Usage:      p.usage,
	}
}

func (p *plainCall) story() Call {
	return Call{
		ID:         string(p.id[:]),
		Began:      p.began,
		Operation:  p.operation,
		Stream:     p.stream,
		Client:     p.client,
		Route:      p.route,
		Model:      p.model,
		Outcome:    Answered,
		Role:       weir.RoleFirst,
		Status:     p.status,
		Attempts:   1,
		Duration:   p.duration,
		Waited:     p.waited,
		FirstToken: p.firstToken,
		Usage:      p.usage,
		Steps:      []Step{p.attempt()},
	}
}

// plainRing holds the last maxCalls plain calls. The engine bounds their names. The zero plainRing is empty.
type plainRing struct {
	calls  []plainCall
	oldest int // once it is full
}

// add returns when the call ended that has made way for p, or zero if none has.
func (ring *plainRing) add(p *plainCall) (forgotten time.Time) {
	if len(ring.calls) < maxCalls {
		ring.calls = append(ring.calls, *p)
		return time.Time{}
	}
	place := &ring.calls[ring.oldest]
	forgotten = place.began.Add(place.duration)
	*place = *p
	ring.oldest = (ring.oldest + 1) % maxCalls
	return forgotten
}
