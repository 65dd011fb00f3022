package dashboard

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir"
)

const (
	sampleEvery  = 2 * time.Second
	maxSamples   = 150
	maxCharted   = 48  // models
	maxLatencies = 256 // kept of one model between samples, drawn at random
)

// history is the last five minutes.
type history struct {
	calls  []callsPoint
	before Tally
	models map[string]*track
}

type callsPoint struct {
	Time     int64 `json:"t"`
	Calls    int   `json:"calls"`
	Answered int   `json:"answered"`
	FirstTry int   `json:"first_try"`
}

// track is one model's history.
type track struct {
	points    []modelPoint
	next      modelPoint
	latencies []float64
	seen      bool // in the latest snapshot
}

// modelPoint is about the attempts on a model between two samples.
type modelPoint struct {
	Time     int64   `json:"t"`
	OK       int     `json:"ok"`
	Failed   int     `json:"failed"`
	Cost     float64 `json:"cost"`
	P50      float64 `json:"p50"` // seconds; zero if none was answered
	P95      float64 `json:"p95"`
	InFlight int     `json:"in_flight"`
	Waiting  int     `json:"waiting"`

	requests, tokens float64
	Quota            float64 `json:"quota"` // the share in use of the tightest limit, or -1 if none is known
}

// trackOf returns nil if there is no room.
func (h *history) trackOf(model string) *track {
	if h.models[model] == nil && len(h.models) < maxCharted {
		if h.models == nil {
			h.models = map[string]*track{}
		}
		h.models[model] = new(track)
	}
	return h.models[model]
}

func (h *history) add(e *weir.Event) {
	if e.Kind != weir.EventAttempt {
		return
	}
	t := h.trackOf(e.Model)
	if t == nil {
		return
	}
	u := &e.Usage
	t.next.Cost += u.Cost.Dollars()
	t.next.requests++
	t.next.tokens += float64(u.Input + u.CacheRead + u.CacheWrite + u.Output)
	switch {
	case e.Verdict == weir.OK:
		if t.next.OK++; len(t.latencies) < maxLatencies {
			t.latencies = append(t.latencies, e.Duration.Seconds())
		} else if i := rand.IntN(t.next.OK); i < maxLatencies {
			t.latencies[i] = e.Duration.Seconds()
		}
	case counts(e):
		t.next.Failed++
	}
}

func (h *history) sample(s weir.Snapshot, all Tally) {
	now := s.Time.Unix()
	h.calls = push(h.calls, callsPoint{now, all.Calls - h.before.Calls, all.Answered - h.before.Answered, all.FirstTry - h.before.FirstTry}, maxSamples)
	h.before = all
	for _, m := range s.Models {
		if t := h.trackOf(m.Model); t != nil {
			if !t.seen {
				t.seen, t.next.Quota = true, -1
			}
			t.next.InFlight += m.InFlight
			t.next.Waiting += m.Waiting
			t.next.Quota = max(t.next.Quota, t.inUse(&m))
		}
	}
	for name, t := range h.models {
		if !t.seen {
			delete(h.models, name)
			continue
		}
		if n := len(t.latencies); n > 0 {
			slices.Sort(t.latencies)
			t.next.P50, t.next.P95 = t.latencies[n/2], t.latencies[n*95/100]
		}
		t.next.Time = now
		t.points, t.next, t.latencies, t.seen = push(t.points, t.next, maxSamples), modelPoint{}, t.latencies[:0], false
	}
}

// inUse returns the share in use of m's tightest limit, or -1. A limit by the minute is paced, so what
// remains of it says little, and the last half minute's traffic is compared with it instead.
func (t *track) inUse(m *weir.ModelStatus) float64 {
	recent := append(slices.Clone(t.points[max(0, len(t.points)-14):]), t.next)
	var requests, tokens float64
	for _, p := range recent {
		requests, tokens = requests+p.requests, tokens+p.tokens
	}
	perMinute := float64(time.Minute) / float64(time.Duration(len(recent))*sampleEvery)
	share := -1.0
	for _, l := range m.Limits {
		switch {
		case m.Waiting > 0:
			return 1
		case l.Period == time.Minute && l.Unit == "requests":
			share = max(share, requests*perMinute/l.Limit)
		case l.Period == time.Minute && l.Unit == "tokens":
			share = max(share, tokens*perMinute/l.Limit)
		default:
			share = max(share, 1-l.Remaining/l.Limit)
		}
	}
	return min(share, 1)
}

// push appends v, and drops the oldest beyond most. What it returns may be read while later pushes happen.
func push[T any](list []T, v T, most int) []T { return append(list[max(0, len(list)+1-most):], v) }
