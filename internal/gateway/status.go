package gateway

import (
	"cmp"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/internal/wire"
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

func (g *Gateway) metricsHandler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		g.metrics,
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	for _, c := range g.conditions() {
		registry.MustRegister(c.gauge())
	}
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// status is the reply to /status.
type status struct {
	weir.Snapshot
	Totals  dashboard.Totals  `json:"totals"`
	Notices []string          `json:"notices"`
	Figures dashboard.Figures `json:"figures"`
}

func (g *Gateway) serveStatus(w http.ResponseWriter, _ *http.Request) {
	figures, snapshot := g.board.Figures(g.describe())
	writeJSON(w, http.StatusOK, status{
		Snapshot: snapshot,
		Totals:   g.board.Totals(),
		Notices:  g.notices(),
		Figures:  figures,
	})
}

// serveLive answers the dashboard's page, which polls it, and says how many models it has room for.
func (g *Gateway) serveLive(w http.ResponseWriter, r *http.Request) {
	mostModels, err := strconv.Atoi(r.URL.Query().Get("models"))
	if err != nil || mostModels < 0 {
		mostModels = math.MaxInt
	}
	live := g.board.Live(g.describe(), mostModels, g.settings.Load().firstCall())
	live.Notices = g.notices()
	if g.Switches != nil {
		live.Switches = g.Switches.List()
	}
	writeJSON(w, http.StatusOK, live)
}

// describe returns what the board needs to know of the gateway.
func (g *Gateway) describe() dashboard.Gateway {
	self := dashboard.Gateway{Snapshot: g.engine.Snapshot, InFlight: int(g.inFlight.Load())}
	if usesRedis := g.disk == nil; usesRedis {
		name, _ := os.Hostname() // It is empty if it fails.
		self.Replica = cmp.Or(name, "an unnamed host")
	}
	return self
}

// firstCall returns an example of a call that s would serve. A route is the likeliest name to be meant for callers.
func (s *settings) firstCall() dashboard.FirstCall {
	call := dashboard.FirstCall{Model: "MODEL"}
	isRoute := func(name string) bool {
		_, found := s.Routes[name]
		return found
	}
	if len(s.modelNames) > 0 {
		call.Model = s.modelNames[max(0, slices.IndexFunc(s.modelNames, isRoute))]
	}
	switch {
	case len(s.Clients) > 0:
		call.Key = "CLIENT_KEY"
	case !s.keysUnguarded:
		call.Key = "PROVIDER_KEY" // The gateway holds none, and passes on the caller's.
	}
	return call
}

// noteRefusal tells the board of a request that the gateway has answered with refuse, if it is a model call.
// The engine never sees such a call, so no event tells of it.
func (g *Gateway) noteRefusal(w http.ResponseWriter, r *http.Request, client string) {
	if wire.Identify(r).IsModelCall() {
		g.board.TurnedAway(client, w.Header().Get("X-Weir-Reason"))
	}
}

func (g *Gateway) serveSwitch(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	flipped := g.Switches != nil && g.Switches.Flip(query.Get("name"), query.Get("state"))
	if !flipped {
		refuse(w, r, http.StatusNotFound, "not_found", "there is no such switch")
	}
}
