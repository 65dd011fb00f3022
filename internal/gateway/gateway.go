package gateway

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/alert"
	"github.com/weir/weir/internal/calls"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/internal/spend/disk"
	"github.com/weir/weir/internal/usage"
	"github.com/weir/weir/weirprom"
)

// Gateway is an HTTP handler in front of one engine. It owns the engine, the engine's store, and all
// that observes the engine's events. These last as long as the Gateway does: a reload reconfigures
// them in place, so that no limit, breaker or count is forgotten.
//
// Its methods are safe for concurrent use, except for Close, which comes after serving has ended.
type Gateway struct {
	// Switches, if set before serving, gives the dashboard buttons.
	Switches Switches

	log     *slog.Logger
	engine  *weir.Transport
	disk    *disk.Store // the engine's store; nil if that is Redis
	handler http.Handler
	closers []func() error // run last to first by Close

	settings atomic.Pointer[settings] // those in force
	reloadMu sync.Mutex               // lets one reload run at a time; requests never take it

	// These observe the engine's events.
	board   *dashboard.Board
	calls   *calls.Store
	metrics *weirprom.Collector
	alerts  *alert.Notifier
	tracing *tracing // nil if no exporter is set up

	// These write down its calls.
	usage     *usage.Recorder
	accessLog *accessLog // nil if there is none

	// These are what can be wrong with the gateway itself.
	redisLost       condition
	reloadFailed    condition
	pricesStale     condition
	saveFailed      condition
	usageUnsaved    condition
	accessLogFailed condition

	connections connections

	// A drain sets draining, later sets refusing, and then waits for inFlight to reach zero.
	draining atomic.Bool  // the readiness probe fails
	refusing atomic.Bool  // new calls are refused
	inFlight atomic.Int64 // calls being served
}

// Switches break and mend simulated providers.
type Switches interface {
	// List returns every switch, with its present state.
	List() []dashboard.Switch
	// Flip puts a switch in a state, and reports whether both exist.
	Flip(name, state string) bool
}

// New returns a gateway for f that leaves no record of its calls. It must be closed.
func New(f config.File, log *slog.Logger) (*Gateway, error) { return Open(f, log, Records{}) }

// Open returns a gateway for f that keeps records. It must be closed.
func Open(f config.File, log *slog.Logger, records Records) (*Gateway, error) {
	g := &Gateway{
		log:     log,
		board:   dashboard.New(),
		calls:   calls.New(time.Now()),
		metrics: weirprom.New(),
		alerts:  alert.New(log),
	}
	g.onClose(func() error {
		g.alerts.Close()
		return nil
	})
	if err := g.start(f, records); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// start opens the gateway's parts, each after those that it uses. Close undoes as much as was done.
func (g *Gateway) start(f config.File, records Records) error {
	s, err := newSettings(f)
	if err != nil {
		return err
	}
	g.alerts.SetTargets(f.Alerts)
	g.alerts.SetModels(f.Models)
	g.board.SetModels(f.Models)
	// Gateways that share a folder listen at different addresses.
	g.alerts.KeepIn(filepath.Join(f.DataDir, fmt.Sprintf("alerts-%.4x.json", sha256.Sum256([]byte(f.Listen)))))

	engineConfig := f.Engine()
	engineConfig.OnEvent = g.observer(f.OnEvent)
	engineConfig.Prices.OnChange = g.notePrices
	engineConfig.Store, err = g.openStore(f)
	if err != nil {
		return err
	}
	if err := g.openRecords(f, records, engineConfig.Store); err != nil {
		return err
	}

	g.tracing, err = newTracing(g.log)
	if err != nil {
		return err
	}
	if g.tracing != nil {
		g.onClose(g.tracing.close)
	}

	g.engine, err = weir.New(engineConfig)
	if err != nil {
		return err
	}
	g.onClose(g.engine.Close)

	g.metrics.Watch(g.engine)
	g.settings.Store(s)
	g.handler = g.routes()
	g.logWarnings(f)
	g.startSampling()
	return nil
}

// openStore returns the engine's store: Redis if one is configured, and otherwise the local disk.
func (g *Gateway) openStore(f config.File) (weir.Store, error) {
	if f.Redis.URL == "" {
		g.disk = new(disk.Store)
		g.closeStoreLater(g.disk.Close)
		return g.disk, g.openSpendFile(f)
	}
	store, err := f.Redis.Open(func(err error) {
		g.report(&g.redisLost, err, "redis lost", "redis back")
		g.alerts.Redis(err)
	})
	if err != nil {
		return nil, err
	}
	g.closeStoreLater(store.Close)
	return store, nil
}

// closeStoreLater has Close log a store's last error, which says how much spend could not be saved.
func (g *Gateway) closeStoreLater(closeStore func() error) {
	g.onClose(func() error {
		err := closeStore()
		if err != nil {
			g.log.Error("last save failed", "error", err)
		}
		return err
	})
}

// openSpendFile opens the disk store's file if f has a budget. A gateway without budgets therefore
// has no such file, until a reload brings the first.
func (g *Gateway) openSpendFile(f config.File) error {
	if g.disk == nil || !f.HasBudgets() {
		return nil
	}
	return g.disk.Open(f.DataDir, func(err error) {
		g.report(&g.saveFailed, err, "spend not saved", "spend saved")
	})
}

// startSampling has the dashboard sample the engine until the gateway is closed.
func (g *Gateway) startSampling() {
	ctx, cancel := context.WithCancel(context.Background())
	var sampling sync.WaitGroup
	sampling.Go(func() { g.board.Run(ctx, g.engine) })
	g.onClose(func() error {
		cancel()
		sampling.Wait()
		return nil
	})
}

// observer returns the engine's event hook. It feeds the gateway's own observers, and then next unless
// that is nil.
func (g *Gateway) observer(next func(context.Context, weir.Event)) func(context.Context, weir.Event) {
	logEvent := Log(g.log)
	return func(ctx context.Context, e weir.Event) {
		g.metrics.Observe(ctx, e)
		g.board.Observe(ctx, e)
		g.calls.Observe(ctx, e)
		g.alerts.Observe(ctx, e)
		g.record(&e)
		logEvent(ctx, e)
		if g.tracing != nil {
			g.tracing.Observe(ctx, e)
		}
		if next != nil {
			next(ctx, e)
		}
	}
}

func (g *Gateway) logWarnings(f config.File) {
	for _, warning := range f.Warnings() {
		g.log.Warn(warning)
	}
}

// notePrices is told of each change of the price list. A new one may leave other models without a price.
func (g *Gateway) notePrices(err error) {
	g.report(&g.pricesStale, err, "price list refused", "price list read")
	if s := g.settings.Load(); s != nil && err == nil {
		for _, warning := range s.PriceWarnings() {
			g.log.Warn(warning)
		}
	}
	// Reading a list leaves megabytes behind, which an idle gateway would keep for minutes.
	debug.FreeOSMemory()
}

// Engine returns the Transport that the gateway serves.
func (g *Gateway) Engine() *weir.Transport { return g.engine }

func (g *Gateway) onClose(closer func() error) { g.closers = append(g.closers, closer) }

// Close stops the gateway's parts, which save the spend and usage, and send the alerts and traces that are pending.
func (g *Gateway) Close() error {
	var err error
	for _, closer := range slices.Backward(g.closers) {
		err = errors.Join(err, closer())
	}
	g.closers = nil
	return err
}
