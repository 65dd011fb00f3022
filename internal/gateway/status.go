package gateway

import (
	"cmp"
	"math"
	"net/http"
	"os"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/internal/errcode"
	"github.com/weir/weir/internal/wire"
)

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
		refuse(w, r, http.StatusNotFound, errcode.NoPath, "there is no such switch")
	}
}
