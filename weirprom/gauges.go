package weirprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir"
)

var breakerStates = []weir.BreakerState{
	weir.BreakerClosed, weir.BreakerOpen, weir.BreakerHalfOpen, weir.BreakerParked,
}

// gauges are the metrics that are read from a snapshot. They are made anew for each scrape, so that
// what has gone from the Transport goes from them.
type gauges struct {
	// These are of a model.
	inFlight   *prometheus.GaugeVec
	queueDepth *prometheus.GaugeVec
	paused     *prometheus.GaugeVec
	breaker    *prometheus.GaugeVec
	slow       *prometheus.GaugeVec
	limit      *prometheus.GaugeVec
	remaining  *prometheus.GaugeVec

	// These are of a client.
	budget           *prometheus.GaugeVec
	spent            *prometheus.GaugeVec
	clientQueueDepth *prometheus.GaugeVec
}

func newGauges() *gauges {
	return &gauges{
		inFlight: newGauge("weir_in_flight",
			"Attempts that hold a slot of the model's quota.", "model", "provider"),
		queueDepth: newGauge("weir_queue_depth",
			"Attempts that wait for the model's quota.", "model", "provider"),
		paused: newGauge("weir_paused_seconds",
			"How long the model's quota is known to admit nothing.", "model", "provider"),
		breaker: newGauge("weir_breaker_state",
			"1 for the state that the model's breaker is in.", "model", "provider", "state"),
		slow: newGauge("weir_model_slow",
			"1 while the model is far slower than its own recent past.", "model", "provider"),
		limit: newGauge("weir_limit",
			"A limit in force: configured, stated in headers, or guessed from refusals.",
			"model", "provider", "unit", "source", "period"),
		remaining: newGauge("weir_limit_remaining",
			"How much of a limit could be spent at once.",
			"model", "provider", "unit", "source", "period"),

		budget: newGauge("weir_budget_usd",
			"A client's budget for the period.", "client"),
		spent: newGauge("weir_budget_spent_usd",
			"What the client has spent in the period.", "client"),
		clientQueueDepth: newGauge("weir_client_queue_depth",
			"Calls that wait for the client's own limits.", "client"),
	}
}

func newGauge(name, help string, labels ...string) *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

func (g *gauges) vectors() []*prometheus.GaugeVec {
	return []*prometheus.GaugeVec{
		g.inFlight, g.queueDepth, g.paused, g.breaker, g.slow, g.limit, g.remaining,
		g.budget, g.spent, g.clientQueueDepth,
	}
}

func (g *gauges) describe(ch chan<- *prometheus.Desc) {
	for _, v := range g.vectors() {
		v.Describe(ch)
	}
}

func (g *gauges) collect(ch chan<- prometheus.Metric) {
	for _, v := range g.vectors() {
		v.Collect(ch)
	}
}

// set fills new gauges from a snapshot.
//
// A model appears there once for each key that it is called with. Its queues are added up, while its
// limits and its breaker are those of its first entry, which is the configured key's if there is one.
func (g *gauges) set(s weir.Snapshot) {
	seen := map[modelLabels]bool{}
	for _, m := range s.Models {
		l := modelLabels{model: labelValue(m.Model), provider: labelValue(m.Provider)}
		if !seen[l] {
			if len(seen) == maxSubjects {
				continue
			}
			seen[l] = true
			// The breaker of a disabled model stays as it was left, and would keep an alert firing.
			if !m.Disabled {
				g.setModel(l, m)
			}
		}
		g.inFlight.WithLabelValues(l.model, l.provider).Add(float64(m.InFlight))
		g.queueDepth.WithLabelValues(l.model, l.provider).Add(float64(m.Waiting))
	}
	for _, c := range s.Clients {
		g.setClient(c)
	}
}

// modelLabels are the values of the labels that every gauge of a model has.
type modelLabels struct{ model, provider string }

// setModel sets the gauges of a model that cannot be added up over its keys.
func (g *gauges) setModel(l modelLabels, m weir.ModelStatus) {
	g.paused.WithLabelValues(l.model, l.provider).Set(m.Paused.Seconds())
	for _, state := range breakerStates {
		g.breaker.WithLabelValues(l.model, l.provider, string(state)).Set(oneIf(state == m.Breaker))
	}
	g.slow.WithLabelValues(l.model, l.provider).Set(oneIf(m.Slow))
	for _, limit := range m.Limits {
		labels := []string{l.model, l.provider, limit.Unit, limit.Source, limit.Period.String()}
		g.limit.WithLabelValues(labels...).Set(limit.Limit)
		g.remaining.WithLabelValues(labels...).Set(limit.Remaining)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func (g *gauges) setClient(c weir.ClientStatus) {
	client := labelValue(c.Client)
	g.clientQueueDepth.WithLabelValues(client).Set(float64(c.Waiting))
	if c.Budget.Limit > 0 {
		g.budget.WithLabelValues(client).Set(c.Budget.Limit.Dollars())
		g.spent.WithLabelValues(client).Set(c.Budget.Spent.Dollars())
	}
}
