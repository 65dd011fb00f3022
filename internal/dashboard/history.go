package dashboard

import (
	"maps"
	"slices"
	"time"

	"github.com/weir/weir"
)

const (
	sampleInterval = 2 * time.Second
	longestSpan    = 5 * time.Minute
	maxSlots       = int(longestSpan / sampleInterval)
)

// slot is what happened between two samples.
type slot[T any] struct {
	from, until time.Time
	counts      T
}

// history is the last five minutes. Events add up in counts that each sample turns into a slot. A slot never
// changes once it is in a list, so figures can be worked out from a [view] without the Board's lock.
type history struct {
	started time.Time
	sampled time.Time // when the present counts were begun
	listed  map[string]weir.Model

	calls     callCounts
	callSlots []slot[callCounts] // oldest first
	anyCall   bool               // a slot has had one

	tracks      map[string]*track
	unlisted    int  // how many of the tracks are of models that are not configured
	everCrowded bool // there have been as many of those as there is room for
}

func newHistory(now time.Time) history {
	return history{started: now, sampled: now, tracks: map[string]*track{}}
}

func (h *history) addCall(e *weir.Event) {
	if isModelCall := e.Operation != ""; !isModelCall {
		return
	}
	if e.Verdict != weir.OK {
		h.calls.add(unansweredKind{outcome: outcomeOfCall(e), reason: e.Reason, client: e.Client})
		h.noteWanted(e)
		return
	}
	h.calls.answered++
	if e.Role == weir.RoleFirst {
		h.calls.firstTry++
	}
}

func (h *history) addAttempt(e *weir.Event, callerGone bool) {
	// Tokens are counted at once and under a quota of their own, which says nothing of the model.
	if e.Operation == "count_tokens" {
		return
	}
	if t := h.trackOf(e.Model); t != nil {
		t.addAttempt(e, callerGone)
	}
}

// noteWanted takes note that a call has had to do without e's model.
func (h *history) noteWanted(e *weir.Event) {
	if t := h.tracks[e.Model]; t != nil {
		t.lastWanted = e.Time
	}
}

// trackOf returns a model's track, which it begins if need be. It returns nil if there is no room.
func (h *history) trackOf(model string) *track {
	if t := h.tracks[model]; t != nil {
		return t
	}
	if !h.isListed(model) {
		if h.unlisted >= maxUnlisted {
			return nil
		}
		h.unlisted++
		h.everCrowded = h.everCrowded || h.unlisted == maxUnlisted
	}
	t := new(track)
	h.tracks[model] = t
	return t
}

func (h *history) isListed(model string) bool {
	_, listed := h.listed[model]
	return listed
}

// sample ends the present slot, given the state of the engine's models.
func (h *history) sample(now time.Time, models []modelStatus) {
	h.anyCall = h.anyCall || h.calls.ended() > 0
	h.callSlots = push(h.callSlots, slot[callCounts]{from: h.sampled, until: now, counts: h.calls})
	h.calls = callCounts{}

	crowded := h.unlisted >= maxUnlisted
	kept := make(map[string]*track, len(h.tracks))
	for i := range models {
		m := &models[i]
		t := h.tracks[m.Model]
		inUse := h.isListed(m.Model) || m.busy()
		if inUse {
			t = h.trackOf(m.Model)
		}
		if t != nil && (inUse || !crowded || t.worthKeeping(now)) {
			t.endSlot(h.sampled, now, m)
			kept[m.Model] = t
		}
	}

	h.unlisted = 0
	for name, t := range h.tracks {
		// A model that was first called just now may be missing from the snapshot.
		if !t.lastWanted.Before(now) {
			kept[name] = t
		}
		if kept[name] != nil && !h.isListed(name) {
			h.unlisted++
		}
	}
	h.tracks = kept
	h.sampled = now
}

// view is a copy of the history, in which the present counts are the last slot of each list.
type view struct {
	started, sampled, now time.Time

	calls   []slot[callCounts]
	anyCall bool
	models  map[string]*modelPast
	crowded bool // some model has had no room for a track
}

func (h *history) view(now time.Time) *view {
	present := slot[callCounts]{from: h.sampled, until: now, counts: h.calls}
	present.counts.unanswered = maps.Clone(h.calls.unanswered)
	v := &view{
		started: h.started,
		sampled: h.sampled,
		now:     now,
		calls:   append(slices.Clip(h.callSlots), present),
		anyCall: h.anyCall || h.calls.ended() > 0,
		models:  make(map[string]*modelPast, len(h.tracks)),
		crowded: h.everCrowded,
	}
	for name, t := range h.tracks {
		v.models[name] = t.view(h.sampled, now, h.isListed(name))
	}
	return v
}

// push appends s, and drops the oldest slot if there are too many. It never overwrites one, so a list that
// it has returned can be read without a lock while later pushes happen.
func push[T any](slots []slot[T], s slot[T]) []slot[T] {
	return append(last(slots, maxSlots-1), s)
}

// last returns the last n items of list, or all of them if it has fewer.
func last[T any](list []T, n int) []T {
	return list[max(0, len(list)-n):]
}
