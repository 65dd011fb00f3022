package weirprom

import (
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/label"
)

// maxSubjects bounds the subjects that have series of their own, and the models that have gauges.
const maxSubjects = 1000

// subject is whom an event is about: the values of the labels that every counter has.
type subject struct{ model, provider, route, client string }

// otherSubject stands for every subject that comes after the first maxSubjects.
var otherSubject = subject{model: label.Other, provider: label.Other, route: label.Other, client: label.Other}

// series is one subject's metrics. Those that a healthy call touches are looked up once and kept here,
// so that such a call hashes no labels. The rest are looked up with counter when they are needed.
// A series does not change after it is made.
type series struct {
	labels []string // model, provider, route and client

	answered       prometheus.Counter
	firstAttemptOK prometheus.Counter
	inputTokens    prometheus.Counter
	outputTokens   prometheus.Counter
	// firstAttemptCost makes its counter on first use, so that a model with no price does not show a
	// cost of zero.
	firstAttemptCost func() prometheus.Counter

	duration   prometheus.Observer
	firstToken prometheus.Observer
	wait       prometheus.Observer
}

// counter returns the subject's counter in vec, given the values of the labels that follow its own.
func (s *series) counter(vec *prometheus.CounterVec, extraLabels ...string) prometheus.Counter {
	return vec.WithLabelValues(slices.Concat(s.labels, extraLabels)...)
}

// seriesOf returns the series of an event's subject, and makes it if it is new.
func (c *Collector) seriesOf(e *weir.Event) *series {
	key := subject{model: e.Model, provider: e.Provider, route: e.Route, client: e.Client}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.subjects[key]; s != nil {
		return s
	}
	if len(c.subjects) >= maxSubjects {
		key = otherSubject
	}
	if c.subjects[key] == nil {
		c.subjects[key] = c.newSeries(key)
	}
	return c.subjects[key]
}

func (c *Collector) newSeries(key subject) *series {
	model := labelValue(key.model)
	provider := labelValue(key.provider)
	s := &series{
		labels:     []string{model, provider, labelValue(key.route), labelValue(key.client)},
		duration:   c.duration.WithLabelValues(model, provider),
		firstToken: c.firstToken.WithLabelValues(model, provider),
		wait:       c.wait.WithLabelValues(model, provider),
	}
	s.answered = s.counter(c.calls, string(weir.OK))
	s.firstAttemptOK = s.counter(c.attempts, string(weir.RoleFirst), string(weir.OK))
	s.inputTokens = s.counter(c.tokens, "input")
	s.outputTokens = s.counter(c.tokens, "output")
	s.firstAttemptCost = sync.OnceValue(func() prometheus.Counter {
		const estimated = "false"
		return s.counter(c.cost, string(weir.RoleFirst), estimated)
	})
	return s
}

// labelValue makes a name safe as a label. Callers can make up names, and Prometheus's client panics
// on one that is not UTF-8.
func labelValue(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
