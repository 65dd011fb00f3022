package dashboard

import (
	"slices"
	"time"

	"github.com/weir/weir"
)

// Attempts counts those that have ended on one model. It leaves out those that lost to another attempt of
// their call, and streams that the caller stopped.
type Attempts struct {
	Answered  int `json:"answered"`
	Failed    int `json:"failed"`
	Left      int `json:"left"`      // with nothing from the model when the caller gave up or ran out of time
	Throttled int `json:"throttled"` // refused for the provider's rate limit
	Invalid   int `json:"invalid"`   // refused as a wrong request
}

func (a *Attempts) add(b Attempts) {
	a.Answered += b.Answered
	a.Failed += b.Failed
	a.Left += b.Left
	a.Throttled += b.Throttled
	a.Invalid += b.Invalid
}

// unanswered counts those that the model should have answered, and did not.
func (a *Attempts) unanswered() int { return a.Failed + a.Left }

func (a *Attempts) all() int { return a.Answered + a.unanswered() + a.Throttled + a.Invalid }

// modelCounts is about the attempts that ended on a model in one slot, and its state at the end of that.
type modelCounts struct {
	attempts  Attempts
	cost      Cost
	latencies []bucket

	sent, queued int
	quota        *float64 // a percentage, or nil if no limit is known
}

// modelPast is all that is remembered of a model.
type modelPast struct {
	listed bool // set only in a view
	slots  []slot[modelCounts]
	// answers are the latest slots that had any, each up to its last. They outlast a quiet spell.
	answers []slot[[]bucket]

	lastAnswer time.Time
	lastTried  time.Time // when an attempt last ended
	lastWanted time.Time // that, or when a call last had to do without the model
	streak     Attempts  // since the last answer
}

// track is a model's past, and the counts of its present slot.
type track struct {
	modelPast
	counts    modelCounts
	latencies histogram
}

func (t *track) addAttempt(e *weir.Event, callerGone bool) {
	t.lastTried = e.Time
	t.lastWanted = e.Time
	t.counts.cost.add(Cost{USD: e.Usage.Cost, Unpriced: e.Usage.Unpriced})

	var one Attempts
	switch e.Verdict {
	case weir.OK:
		t.counts.attempts.Answered++
		t.latencies.add(e.Duration)
		t.lastAnswer = e.Time
		t.streak = Attempts{}
		return
	case weir.Abandoned:
		if callerGone && e.FirstToken == 0 {
			one.Left = 1
		}
	case weir.Throttled:
		one.Throttled = 1
	case weir.CallerFault, weir.TooLarge:
		one.Invalid = 1
	default:
		one.Failed = 1
	}
	t.counts.attempts.add(one)
	t.streak.add(one)
}

// worthKeeping reports whether the track should keep its room from other names. One that has met only
// with refusals as invalid is probably of a model that does not exist.
func (t *track) worthKeeping(now time.Time) bool {
	exists := !t.lastAnswer.IsZero() || t.streak.all() > t.streak.Invalid
	return exists && now.Sub(t.lastWanted) < longestSpan
}

func (t *track) endSlot(from, until time.Time, m *modelStatus) {
	t.counts.sent = m.OwnInFlight
	t.counts.queued = m.OwnWaiting
	t.counts.quota = nil
	if limit := m.tightest(); limit != nil {
		t.counts.quota = percent(limit.Used, limit.Limit)
	}
	t.pushPresent(&t.modelPast, from, until)
	t.counts = modelCounts{}
	t.latencies = histogram{}
}

// pushPresent adds the present counts to the lists of p.
func (t *track) pushPresent(p *modelPast, from, until time.Time) {
	counts := t.counts
	if counts.attempts.Answered > 0 {
		counts.latencies = t.latencies.buckets()
		p.answers = push(p.answers, slot[[]bucket]{from: from, until: t.lastAnswer, counts: counts.latencies})
	}
	p.slots = push(p.slots, slot[modelCounts]{from: from, until: until, counts: counts})
}

func (t *track) view(sampled, now time.Time, listed bool) *modelPast {
	p := t.modelPast
	p.listed = listed
	// With no spare capacity, the lists are copied and the track's own are left alone.
	p.slots = slices.Clip(p.slots)
	p.answers = slices.Clip(p.answers)
	t.pushPresent(&p, sampled, now)
	return &p
}

// sum adds up the attempts and the cost of slots.
func sum(slots []slot[modelCounts]) (attempts Attempts, cost Cost) {
	for i := range slots {
		attempts.add(slots[i].counts.attempts)
		cost.add(slots[i].counts.cost)
	}
	return attempts, cost
}
