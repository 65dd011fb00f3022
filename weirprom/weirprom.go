// Package weirprom turns what a [weir.Transport] does into Prometheus metrics:
//
//	metrics := weirprom.New()
//	t, err := weir.New(weir.Config{OnEvent: metrics.Observe})
//	...
//	metrics.Watch(t)
//	prometheus.MustRegister(metrics)
//
// Callers can make up the names of models and clients, so labels are bounded: the first 1,000
// combinations of model, provider, route and client have their own, and the rest share "(other)".
package weirprom

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/label"
)

const maxSubjects = 1000

// Collector is a [prometheus.Collector] of one Transport's metrics. It is safe for concurrent use.
type Collector struct {
	calls, rescued, attempts, tokens, cost, unpriced *prometheus.CounterVec
	duration, firstToken, wait                       *prometheus.HistogramVec
	transport                                        atomic.Pointer[weir.Transport]

	mu       sync.Mutex // guards subjects
	subjects map[subject]*series
}

// subject is the labels that most metrics have.
type subject struct{ model, provider, route, client string }

// series has a subject's labels, and the metrics that a healthy call touches.
type series struct {
	labels                           []string
	answered, firstOK, input, output prometheus.Counter
	firstCost                        func() prometheus.Counter // made on first use, so that unpriced is never zero
	duration, firstToken, wait       prometheus.Observer
}

// New returns a Collector that has seen nothing.
func New() *Collector {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, append([]string{"model", "provider", "route", "client"}, labels...))
	}
	seconds := func(name, help string) *prometheus.HistogramVec {
		return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.01, 2, 17)}, []string{"model", "provider"})
	}
	return &Collector{
		calls:      counter("weir_calls_total", "Calls that have ended, by outcome: ok, a verdict, or the code of Weir's own error.", "outcome"),
		rescued:    counter("weir_calls_rescued_total", "Calls answered by a retry, a fallback or a hedge.", "role"),
		attempts:   counter("weir_attempts_total", "Attempts that have ended.", "role", "verdict"),
		tokens:     counter("weir_tokens_total", "Tokens, by type: input, cache_read, cache_write, output, and reasoning, which is part of output.", "type"),
		cost:       counter("weir_cost_usd_total", "What attempts on priced models have cost.", "role", "estimated"),
		unpriced:   counter("weir_unpriced_tokens_total", "Tokens whose cost is unknown, because their model has no price."),
		duration:   seconds("weir_call_duration_seconds", "From the arrival of an answered call to the end of its answer."),
		firstToken: seconds("weir_first_token_seconds", "From sending a streamed attempt to its first content."),
		wait:       seconds("weir_queue_wait_seconds", "How long an attempt queued for quota."),
		subjects:   map[subject]*series{},
	}
}

// Watch adds gauges of t's queues, limits, breakers and budgets, which are read at each scrape.
func (c *Collector) Watch(t *weir.Transport) { c.transport.Store(t) }

// Observe counts an event. It is meant for [weir.Config.OnEvent].
func (c *Collector) Observe(_ context.Context, e weir.Event) {
	switch e.Kind {
	case weir.EventAttempt:
		c.attempt(c.seriesOf(&e), &e)
	case weir.EventCall:
		s := c.seriesOf(&e)
		if e.Verdict != weir.OK {
			c.calls.WithLabelValues(append(s.labels, cmp.Or(e.Reason, string(e.Verdict)))...).Inc()
			return
		}
		s.answered.Inc()
		s.duration.Observe(e.Duration.Seconds())
		if e.Role != weir.RoleFirst && e.Role != "" {
			c.rescued.WithLabelValues(append(s.labels, string(e.Role))...).Inc()
		}
	}
}

func (c *Collector) attempt(s *series, e *weir.Event) {
	if e.Role == weir.RoleFirst && e.Verdict == weir.OK {
		s.firstOK.Inc()
	} else {
		c.attempts.WithLabelValues(append(s.labels, string(e.Role), string(e.Verdict))...).Inc()
	}
	if s.wait.Observe(e.Wait.Seconds()); e.FirstToken > 0 {
		s.firstToken.Observe(e.FirstToken.Seconds())
	}

	u := &e.Usage
	s.input.Add(float64(u.Input))
	s.output.Add(float64(u.Output))
	for i, n := range [...]int{u.CacheRead, u.CacheWrite, u.Reasoning} {
		if n > 0 {
			c.tokens.WithLabelValues(append(s.labels, [...]string{"cache_read", "cache_write", "reasoning"}[i])...).Add(float64(n))
		}
	}
	switch {
	case u.Unpriced:
		c.unpriced.WithLabelValues(s.labels...).Add(float64(u.Input + u.CacheRead + u.CacheWrite + u.Output))
	case u.Cost == 0:
	case e.Role == weir.RoleFirst && !u.Estimated:
		s.firstCost().Add(u.Cost.Dollars())
	default:
		c.cost.WithLabelValues(append(s.labels, string(e.Role), strconv.FormatBool(u.Estimated))...).Add(u.Cost.Dollars())
	}
}

func (c *Collector) seriesOf(e *weir.Event) *series {
	key := subject{e.Model, e.Provider, e.Route, e.Client}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.subjects[key] == nil && len(c.subjects) >= maxSubjects {
		key = subject{label.Other, label.Other, label.Other, label.Other}
	}
	if s := c.subjects[key]; s != nil {
		return s
	}
	l := []string{text(key.model), text(key.provider), text(key.route), text(key.client)} // full, so that appending copies
	s := &series{
		labels:   l,
		answered: c.calls.WithLabelValues(append(l, string(weir.OK))...),
		firstOK:  c.attempts.WithLabelValues(append(l, string(weir.RoleFirst), string(weir.OK))...),
		input:    c.tokens.WithLabelValues(append(l, "input")...),
		output:   c.tokens.WithLabelValues(append(l, "output")...),
		firstCost: sync.OnceValue(func() prometheus.Counter {
			return c.cost.WithLabelValues(append(l, string(weir.RoleFirst), "false")...)
		}),
		duration:   c.duration.WithLabelValues(l[:2]...),
		firstToken: c.firstToken.WithLabelValues(l[:2]...),
		wait:       c.wait.WithLabelValues(l[:2]...),
	}
	c.subjects[key] = s
	return s
}

func text(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }

func (c *Collector) vectors() []prometheus.Collector {
	return []prometheus.Collector{c.calls, c.rescued, c.attempts, c.tokens, c.cost, c.unpriced, c.duration, c.firstToken, c.wait}
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, v := range c.vectors() {
		v.Describe(ch)
	}
	newGauges().describe(ch)
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	for _, v := range c.vectors() {
		v.Collect(ch)
	}
	if t := c.transport.Load(); t != nil {
		newGauges().collect(t.Snapshot(), ch)
	}
}
