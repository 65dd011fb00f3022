package gateway

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
)

// condition is one thing that can be wrong with the gateway itself, as opposed to a provider. It holds
// the cause for as long as the trouble lasts. The zero value is healthy, and it is safe for concurrent use.
type condition struct {
	cause atomic.Pointer[error]
}

// err returns the cause, or nil if all is well.
func (c *condition) err() error {
	if cause := c.cause.Load(); cause != nil {
		return *cause
	}
	return nil
}

// report sets c to err, or clears it if err is nil, and logs the message that fits.
func (g *Gateway) report(c *condition, err error, failedMessage, okMessage string) {
	if err != nil {
		c.cause.Store(&err)
		g.log.Warn(failedMessage, "cause", err)
		return
	}
	c.cause.Store(nil)
	g.log.Info(okMessage)
}

// shownCondition is a condition with the two forms in which the operator sees it.
type shownCondition struct {
	*condition
	metric string // the name of a gauge, which is 1 while the trouble lasts
	notice string // a sentence for /status and the dashboard
}

func (g *Gateway) conditions() []shownCondition {
	return []shownCondition{
		{
			condition: &g.redisLost,
			metric:    "weir_redis_lost",
			notice:    "Redis is lost, and this replica keeps to its share of the limits",
		},
		{
			condition: &g.reloadFailed,
			metric:    "weir_reload_failed",
			notice:    "The configuration file was refused, and the earlier one is in force",
		},
		{
			condition: &g.pricesStale,
			metric:    "weir_prices_stale",
			notice:    "The price list cannot be used, and the last good one is in force",
		},
		{
			condition: &g.saveFailed,
			metric:    "weir_spend_unsaved",
			notice:    "Spend cannot be saved",
		},
		{
			condition: &g.usageUnsaved,
			metric:    "weir_usage_unsaved",
			notice:    historyOffNotice,
		},
		{
			condition: &g.accessLogFailed,
			metric:    "weir_access_log_failed",
			notice:    "The access log cannot be written",
		},
	}
}

// notices says what is wrong at present. It is never nil, so that JSON shows an empty list.
func (g *Gateway) notices() []string {
	notices := []string{}
	for _, c := range g.conditions() {
		if err := c.err(); err != nil {
			notices = append(notices, c.notice+": "+err.Error())
		}
	}
	return notices
}

func (c shownCondition) gauge() prometheus.Collector {
	opts := prometheus.GaugeOpts{Name: c.metric, Help: "1 if: " + c.notice + "."}
	return prometheus.NewGaugeFunc(opts, func() float64 {
		if c.err() != nil {
			return 1
		}
		return 0
	})
}
