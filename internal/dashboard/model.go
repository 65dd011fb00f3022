package dashboard

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir"
)

// Model is the figures of one model, under all the keys that it is called with.
type Model struct {
	Model    string `json:"model"`
	Provider string `json:"provider"`
	Condition

	// These cover Span. Attempted is the sum of Attempts.
	Span      Span     `json:"span"`
	Attempted int      `json:"attempted"`
	Attempts  Attempts `json:"attempts"`
	Cost      Cost     `json:"cost"`

	// These are as in [weir.ModelStatus].
	Sent    int `json:"sent"`
	Queued  int `json:"queued"`
	Overdue int `json:"overdue"`

	Quota   *Quota   `json:"quota"`   // nil if no limit is known
	Latency *Latency `json:"latency"` // nil if it has never answered

	listed bool
}

// Quota is how full the fullest of a model's limits is.
type Quota struct {
	// Percent is rounded down.
	Percent float64 `json:"percent"`
	// Text says of what, as in "5 of 10 requests in the last minute".
	Text string `json:"text"`
	// Limits words each limit in force.
	Limits []string `json:"limits"`
}

// Latency is how long answered attempts took, from sending to the end of the answer. It covers the five
// minutes up to the last answer, however long ago that was.
type Latency struct {
	Span    Span    `json:"span"`
	Answers int     `json:"answers"`
	P50     float64 `json:"p50_seconds"`
	P95     float64 `json:"p95_seconds"`
}

// modelStatus is the state of a model under all keys. Its Breaker is closed unless every key's is not.
type modelStatus struct {
	weir.ModelStatus
	keys, keysOut int // keysOut of them are out of service
}

// mergeKeys makes one of the entries that a snapshot has for a model, one for each caller's key.
func mergeKeys(entries []weir.ModelStatus) (models []modelStatus) {
	for _, entry := range entries {
		if len(models) == 0 || models[len(models)-1].Model != entry.Model {
			models = append(models, modelStatus{ModelStatus: entry})
		} else {
			models[len(models)-1].merge(&entry)
		}
		m := &models[len(models)-1]
		m.keys++
		if entry.Breaker != weir.BreakerClosed {
			m.keysOut++
		}
	}
	return models
}

func (m *modelStatus) merge(other *weir.ModelStatus) {
	m.OwnInFlight += other.OwnInFlight
	m.OwnWaiting += other.OwnWaiting
	m.Overdue += other.Overdue
	m.Silence = max(m.Silence, other.Silence)
	m.Paused = max(m.Paused, other.Paused)
	m.Slow = m.Slow || other.Slow
	if other.Breaker == weir.BreakerClosed {
		m.Breaker = weir.BreakerClosed
	}
	// Each key has a quota of its own, and the fullest is the one to know of.
	theirs := modelStatus{ModelStatus: *other}
	if shareInUse(theirs.tightest()) > shareInUse(m.tightest()) {
		m.Limits = other.Limits
	}
}

func (m *modelStatus) busy() bool { return m.OwnInFlight+m.OwnWaiting > 0 }

// tightest returns the limit with the largest share in use, or nil if there are none.
func (m *modelStatus) tightest() (tightest *weir.LimitStatus) {
	for i := range m.Limits {
		if shareInUse(&m.Limits[i]) > shareInUse(tightest) {
			tightest = &m.Limits[i]
		}
	}
	return tightest
}

// shareInUse is negative for nil, which is no limit.
func shareInUse(l *weir.LimitStatus) float64 {
	if l == nil {
		return -1
	}
	return l.Used / l.Limit
}

// model works out the figures of m. replicated says that there may be other replicas.
func (v *view) model(m *modelStatus, past *modelPast, replicated bool) Model {
	figures := Model{
		Model:     m.Model,
		Provider:  m.Provider,
		Condition: v.condition(m, past),
		Span:      v.span(longestSpan),
		Sent:      m.OwnInFlight,
		Queued:    m.OwnWaiting,
		Overdue:   m.Overdue,
		Quota:     quotaOf(m, replicated),
		Latency:   v.latency(past),
		listed:    past.listed,
	}
	figures.Attempts, figures.Cost = sum(within(past.slots, figures.Span))
	figures.Attempted = figures.Attempts.all()
	if !m.Priced && figures.Cost.USD == 0 && figures.Attempts.Answered == 0 {
		figures.Cost.Unpriced = true // A model with no price must not look free just because it is idle.
	}
	return figures
}

func quotaOf(m *modelStatus, replicated bool) *Quota {
	limit := m.tightest()
	if limit == nil {
		return nil
	}
	text := amount(limit.Used) + " of " + amount(limit.Limit)
	if limit.Period == 0 {
		text += " in flight now"
	} else {
		text += fmt.Sprintf(" %s in the last %s", unitOf(limit), periodOf(limit))
	}
	if m.Group != "" {
		text += ", by the group " + m.Group
	}
	if m.keys > 1 {
		text += ", under the busiest key"
	}
	switch {
	case limit.Shared:
		text += ", on all replicas"
	case replicated:
		text += ", on this replica alone"
	}

	q := &Quota{Percent: *percent(limit.Used, limit.Limit), Text: text}
	for _, l := range m.Limits {
		rate := "at once"
		if l.Period > 0 {
			rate = unitOf(&l) + " per " + periodOf(&l)
		}
		q.Limits = append(q.Limits, fmt.Sprintf("%s %s, %s", amount(l.Limit), rate, l.Source))
	}
	q.Limits = slices.Compact(q.Limits)
	return q
}

func unitOf(l *weir.LimitStatus) string { return strings.ReplaceAll(l.Unit, "_", " ") }

func periodOf(l *weir.LimitStatus) string {
	switch l.Period {
	case time.Minute:
		return "minute"
	case day:
		return "day"
	}
	return duration(l.Period)
}

// quietSpell is how long a model must go without an answer for its latency to be told with its age.
const quietSpell = 10 * time.Second

func (v *view) latency(past *modelPast) *Latency {
	if len(past.answers) == 0 {
		return nil
	}
	span := Span{Since: past.lastAnswer.Add(-longestSpan), Until: past.lastAnswer, Text: v.span(longestSpan).Text}
	if span.Since.Before(v.started) {
		span.Since = v.started
	}
	if quiet := v.now.Sub(span.Until); quiet >= quietSpell {
		span.Text = fmt.Sprintf("the %s up to the last answer, %s ago", duration(span.Until.Sub(span.Since)), duration(quiet))
	}

	var h histogram
	for _, s := range past.answers {
		if !s.until.Before(span.Since) {
			h.merge(s.counts)
		}
	}
	return &Latency{Span: span, Answers: h.count(), P50: h.percentile(50), P95: h.percentile(95)}
}
