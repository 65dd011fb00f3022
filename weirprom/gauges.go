package weirprom

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weir/weir"
)

// gauges are the metrics that are read from a snapshot. They are made anew for each scrape, so that
// what has gone from the Transport goes from them.
type gauges struct {
	all                                         []*prometheus.GaugeVec
	inFlight, queue, paused, breaker            *prometheus.GaugeVec
	limit, remaining, budget, spent, clientWait *prometheus.GaugeVec
}

func newGauges() *gauges {
	g := new(gauges)
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		g.all = append(g.all, prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels))
		return g.all[len(g.all)-1]
	}
	g.inFlight = gauge("weir_in_flight", "Attempts that hold a slot of the model's quota.", "model", "provider")
	g.queue = gauge("weir_queue_depth", "Attempts that wait for the model's quota.", "model", "provider")
	g.paused = gauge("weir_paused_seconds", "How long the model's quota is known to admit nothing.", "model", "provider")
	g.breaker = gauge("weir_breaker_state", "1 for the state that the model's breaker is in.", "model", "provider", "state")
	g.limit = gauge("weir_limit", "A limit in force: configured, stated in headers, or guessed from refusals.", "model", "provider", "unit", "source", "period")
	g.remaining = gauge("weir_limit_remaining", "How much of a limit could be spent at once.", "model", "provider", "unit", "source", "period")
	g.budget = gauge("weir_budget_usd", "A client's budget for the period.", "client")
	g.spent = gauge("weir_budget_spent_usd", "What the client has spent in the period.", "client")
	g.clientWait = gauge("weir_client_queue_depth", "Calls that wait for the client's own limits.", "client")
	return g
}

func (g *gauges) describe(ch chan<- *prometheus.Desc) {
	for _, v := range g.all {
		v.Describe(ch)
	}
}

// collect adds up a model's queues under different callers' keys, and shows the limits and the
// breaker under the first of them: the configured key, if there is one.
func (g *gauges) collect(s weir.Snapshot, ch chan<- prometheus.Metric) {
	seen := map[[2]string]bool{}
	for _, m := range s.Models {
		name := [2]string{text(m.Model), text(m.Provider)}
		first := !seen[name]
		if first && len(seen) == maxSubjects {
			continue
		}
		g.inFlight.WithLabelValues(name[:]...).Add(float64(m.InFlight))
		g.queue.WithLabelValues(name[:]...).Add(float64(m.Waiting))
		if seen[name] = true; !first {
			continue
		}
		g.paused.WithLabelValues(name[:]...).Set(m.Paused.Seconds())
		for _, state := range []weir.BreakerState{weir.BreakerClosed, weir.BreakerOpen, weir.BreakerHalfOpen, weir.BreakerParked} {
			if gauge := g.breaker.WithLabelValues(name[0], name[1], string(state)); state == m.Breaker {
				gauge.Set(1)
			}
		}
		for _, l := range m.Limits {
			labels := []string{name[0], name[1], l.Unit, l.Source, l.Period.String()}
			g.limit.WithLabelValues(labels...).Set(l.Limit)
			g.remaining.WithLabelValues(labels...).Set(l.Remaining)
		}
	}
	for _, k := range s.Clients {
		if g.clientWait.WithLabelValues(text(k.Client)).Set(float64(k.Waiting)); k.Budget.Limit > 0 {
			g.budget.WithLabelValues(text(k.Client)).Set(k.Budget.Limit.Dollars())
			g.spent.WithLabelValues(text(k.Client)).Set(k.Budget.Spent.Dollars())
		}
	}
	for _, v := range g.all {
		v.Collect(ch)
	}
}
