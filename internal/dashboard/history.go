package dashboard

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weir/weir"
)

const (
	sampleInterval = 2 * time.Second
	maxSamples     = 150 // five minutes' worth
	rateSamples    = 15  // half a minute's worth, over which traffic is compared with a limit

	maxCharted   = 48  // models
	maxLatencies = 256 // kept of one model between samples

	quotaUnknown = -1.0 // stands for the share in use when no limit is known
)

// history is the data of the charts: a point for each of the last maxSamples samples. Attempts add up in
// their model's next point, and each sample completes that point and begins another. A point never
// changes once it is in a list.
type history struct {
	calls     []callsPoint
	lastTally Tally             // the totals at the previous sample
	models    map[string]*track // at most maxCharted, first come first served
}

// callsPoint counts the calls that ended between two samples, as a Tally does.
type callsPoint struct {
	Time     int64 `json:"t"` // in Unix seconds
	Calls    int   `json:"calls"`
	Answered int   `json:"answered"`
	FirstTry int   `json:"first_try"`
}

// track is one model's history. It lasts for as long as the engine's snapshots have the model.
type track struct {
	points    []modelPoint // oldest first
	next      modelPoint   // the point that is being filled
	latencies []float64    // of next's answered attempts, in seconds; a random sample if there are many
	sampled   bool         // the snapshot that is being sampled has the model; false between samples
}

// modelPoint is about the attempts on a model between two samples, and its state at the second.
type modelPoint struct {
	Time     int64   `json:"t"` // in Unix seconds
	OK       int     `json:"ok"`
	Failed   int     `json:"failed"`
	Cost     float64 `json:"cost"`
	P50      float64 `json:"p50"` // seconds; zero if none was answered
	P95      float64 `json:"p95"`
	InFlight int     `json:"in_flight"`
	Waiting  int     `json:"waiting"`
	Quota    float64 `json:"quota"` // the share in use of the tightest limit, or quotaUnknown

	// This is the traffic from which Quota is worked out.
	requests float64
	tokens   float64
}

// trackOf returns a model's track, which it begins if need be. It returns nil if there is no room.
func (h *history) trackOf(model string) *track {
	t := h.models[model]
	if t == nil && len(h.models) < maxCharted {
		t = new(track)
		h.models[model] = t
	}
	return t
}

func (h *history) addAttempt(e *weir.Event) {
	t := h.trackOf(e.Model)
	if t == nil {
		return
	}
	t.next.Cost += e.Usage.Cost.Dollars()
	t.next.requests++
	t.next.tokens += float64(totalTokens(&e.Usage))
	switch {
	case e.Verdict == weir.OK:
		t.addAnswer(e.Duration)
	case reflectsService(e):
		t.next.Failed++
	}
}

// addAnswer keeps latencies by reservoir sampling, in which every answer is equally likely to be kept.
func (t *track) addAnswer(latency time.Duration) {
	t.next.OK++
	if len(t.latencies) < maxLatencies {
		t.latencies = append(t.latencies, latency.Seconds())
		return
	}
	if i := rand.IntN(t.next.OK); i < maxLatencies {
		t.latencies[i] = latency.Seconds()
	}
}

// sample adds a point to every chart, given the engine's state and the totals so far.
func (h *history) sample(s weir.Snapshot, all Tally) {
	now := s.Time.Unix()
	point := callsPoint{
		Time:     now,
		Calls:    all.Calls - h.lastTally.Calls,
		Answered: all.Answered - h.lastTally.Answered,
		FirstTry: all.FirstTry - h.lastTally.FirstTry,
	}
	h.calls = push(h.calls, point, maxSamples)
	h.lastTally = all

	for _, m := range s.Models {
		if t := h.trackOf(m.Model); t != nil {
			t.addStatus(&m)
		}
	}
	for name, t := range h.models {
		if t.sampled {
			t.completePoint(now)
		} else {
			delete(h.models, name)
		}
	}
}

// addStatus adds a model's state to its next point. A snapshot can list a model more than once, since
// each caller's key has a state of its own.
func (t *track) addStatus(m *weir.ModelStatus) {
	if !t.sampled {
		t.sampled = true
		t.next.Quota = quotaUnknown
	}
	t.next.InFlight += m.InFlight
	t.next.Waiting += m.Waiting
	t.next.Quota = max(t.next.Quota, t.quotaInUse(m))
}

func (t *track) completePoint(now int64) {
	if n := len(t.latencies); n > 0 {
		slices.Sort(t.latencies)
		t.next.P50 = t.latencies[n/2]
		t.next.P95 = t.latencies[n*95/100]
	}
	t.next.Time = now
	t.points = push(t.points, t.next, maxSamples)

	t.next = modelPoint{}
	t.latencies = t.latencies[:0]
	t.sampled = false
}

// quotaInUse returns the share in use of m's tightest limit, or quotaUnknown. A limit by the minute is
// paced, so what remains of it says little, and recent traffic is compared with it instead.
func (t *track) quotaInUse(m *weir.ModelStatus) float64 {
	if len(m.Limits) == 0 {
		return quotaUnknown
	}
	if m.Waiting > 0 {
		return 1 // Calls wait only when a limit is full.
	}
	requests, tokens := t.ratesPerMinute()
	share := quotaUnknown
	for _, l := range m.Limits {
		switch {
		case l.Period == time.Minute && l.Unit == "requests":
			share = max(share, requests/l.Limit)
		case l.Period == time.Minute && l.Unit == "tokens":
			share = max(share, tokens/l.Limit)
		default:
			share = max(share, 1-l.Remaining/l.Limit)
		}
	}
	return min(share, 1)
}

// ratesPerMinute averages the traffic of the last rateSamples points, of which next is one.
func (t *track) ratesPerMinute() (requests, tokens float64) {
	earlier := last(t.points, rateSamples-1)
	for _, p := range earlier {
		requests += p.requests
		tokens += p.tokens
	}
	requests += t.next.requests
	tokens += t.next.tokens

	window := time.Duration(len(earlier)+1) * sampleInterval
	windowsPerMinute := float64(time.Minute) / float64(window)
	return requests * windowsPerMinute, tokens * windowsPerMinute
}

// push appends v, and drops the oldest items so that at most limit are left. It never overwrites an item,
// so a list that it has returned can be read without a lock while later pushes happen.
func push[T any](list []T, v T, limit int) []T {
	return append(last(list, limit-1), v)
}

// last returns the last n items of list, or all of them if it has fewer.
func last[T any](list []T, n int) []T {
	return list[max(0, len(list)-n):]
}
