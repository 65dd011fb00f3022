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
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir"
)

// The histograms' buckets double from 10 ms to about 11 minutes.
const (
	firstBucketSeconds = 0.01
	bucketCount        = 17
)

// Collector is a [prometheus.Collector] of one Transport's metrics. Its counters and histograms are
// fed by [Collector.Observe], and its gauges are read at each scrape from the Transport that was given
// to [Collector.Watch]. It is safe for concurrent use.
type Collector struct {
	// The counters have all the labels of a subject.
	calls     *prometheus.CounterVec
	rescued   *prometheus.CounterVec
	fallbacks *prometheus.CounterVec
	attempts  *prometheus.CounterVec
	tokens    *prometheus.CounterVec
	cost      *prometheus.CounterVec
	unpriced  *prometheus.CounterVec

	// The histograms have only model and provider, because every bucket is a series of its own.
	duration   *prometheus.HistogramVec
	firstToken *prometheus.HistogramVec
	wait       *prometheus.HistogramVec

	transport atomic.Pointer[weir.Transport] // nil until Watch

	mu       sync.Mutex          // guards subjects
	subjects map[subject]*series // never shrinks; at most maxSubjects, and otherSubject
}

// New returns a Collector that has seen nothing.
func New() *Collector {
	return &Collector{
		calls: newCounter("weir_calls_total",
			"Calls that have ended, by outcome: ok, a verdict, or the code of Weir's own error.", "outcome"),
		rescued: newCounter("weir_calls_rescued_total",
			"Calls answered by a retry, a fallback or a hedge.", "role"),
		fallbacks: newCounter("weir_fallbacks_total",
			"Times that a call left or skipped the model for another, by reason, such as slow or circuit_open.", "reason"),
		attempts: newCounter("weir_attempts_total",
			"Attempts that have ended.", "role", "verdict"),
		tokens: newCounter("weir_tokens_total",
			"Tokens, by type: input, cache_read, cache_write, output, and reasoning, which is part of output.", "type"),
		cost: newCounter("weir_cost_usd_total",
			"What attempts on priced models have cost.", "role", "estimated"),
		unpriced: newCounter("weir_unpriced_tokens_total",
			"Tokens whose cost is unknown, because their model has no price."),

		duration: newHistogram("weir_call_duration_seconds",
			"From the arrival of an answered call to the end of its answer."),
		firstToken: newHistogram("weir_first_token_seconds",
			"From sending a streamed attempt to its first content."),
		wait: newHistogram("weir_queue_wait_seconds",
			"How long an attempt queued for quota."),

		subjects: map[subject]*series{},
	}
}

func newCounter(name, help string, extraLabels ...string) *prometheus.CounterVec {
	labels := append([]string{"model", "provider", "route", "client"}, extraLabels...)
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func newHistogram(name, help string) *prometheus.HistogramVec {
	opts := prometheus.HistogramOpts{
		Name:    name,
		Help:    help,
		Buckets: prometheus.ExponentialBuckets(firstBucketSeconds, 2, bucketCount),
	}
	return prometheus.NewHistogramVec(opts, []string{"model", "provider"})
}

// Watch adds gauges of t's queues, limits, breakers and budgets, which are read at each scrape.
func (c *Collector) Watch(t *weir.Transport) { c.transport.Store(t) }

// Observe counts an event. It is meant for [weir.Config.OnEvent].
func (c *Collector) Observe(_ context.Context, e weir.Event) {
	switch e.Kind {
	case weir.EventAttempt:
		s := c.seriesOf(&e)
		c.countAttempt(s, &e)
		c.countTokens(s, &e.Usage)
		c.countCost(s, &e)
	case weir.EventFallback:
		c.seriesOf(&e).counter(c.fallbacks, e.Reason).Inc()
	case weir.EventCall:
		c.countCall(c.seriesOf(&e), &e)
	}
}

func (c *Collector) countCall(s *series, e *weir.Event) {
	if e.Verdict != weir.OK {
		outcome := cmp.Or(e.Reason, string(e.Verdict))
		s.counter(c.calls, outcome).Inc()
		return
	}
	s.answered.Inc()
	s.duration.Observe(e.Duration.Seconds())
	rescued := e.Role != weir.RoleFirst && e.Role != ""
	if rescued {
		s.counter(c.rescued, string(e.Role)).Inc()
	}
}

func (c *Collector) countAttempt(s *series, e *weir.Event) {
	if e.Role == weir.RoleFirst && e.Verdict == weir.OK {
		s.firstAttemptOK.Inc()
	} else {
		s.counter(c.attempts, string(e.Role), string(e.Verdict)).Inc()
	}
	s.wait.Observe(e.Wait.Seconds())
	if e.FirstToken > 0 {
		s.firstToken.Observe(e.FirstToken.Seconds())
	}
}

// countTokens makes a series for the rarer types of token only once there are some.
func (c *Collector) countTokens(s *series, u *weir.Usage) {
	s.inputTokens.Add(float64(u.Input))
	s.outputTokens.Add(float64(u.Output))
	if u.CacheRead > 0 {
		s.counter(c.tokens, "cache_read").Add(float64(u.CacheRead))
	}
	if u.CacheWrite > 0 {
		s.counter(c.tokens, "cache_write").Add(float64(u.CacheWrite))
	}
	if u.Reasoning > 0 {
		s.counter(c.tokens, "reasoning").Add(float64(u.Reasoning))
	}
}

func (c *Collector) countCost(s *series, e *weir.Event) {
	u := &e.Usage
	switch {
	case u.Unpriced:
		// Reasoning is left out, because it is part of Output.
		s.counter(c.unpriced).Add(float64(u.Input + u.CacheRead + u.CacheWrite + u.Output))
	case u.Cost == 0:
		return // An attempt that cost nothing makes no series.
	case e.Role == weir.RoleFirst && !u.Estimated:
		s.firstAttemptCost().Add(u.Cost.Dollars())
	default:
		s.counter(c.cost, string(e.Role), strconv.FormatBool(u.Estimated)).Add(u.Cost.Dollars())
	}
}

func (c *Collector) vectors() []prometheus.Collector {
	return []prometheus.Collector{
		c.calls, c.rescued, c.fallbacks, c.attempts, c.tokens, c.cost, c.unpriced,
		c.duration, c.firstToken, c.wait,
	}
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
		g := newGauges()
		g.set(t.Snapshot())
		g.collect(ch)
	}
}
