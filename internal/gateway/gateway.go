// Package gateway serves a weir.Transport over HTTP, to programs in any language.
package gateway

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/alert"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/internal/spend/disk"
	"github.com/weir/weir/weirprom"
)

// Gateway is an engine with all that watches it, behind HTTP.
type Gateway struct {
	// Switches, if set before serving, gives the dashboard buttons.
	Switches Switches

	log      *slog.Logger
	engine   *weir.Transport
	handler  http.Handler
	settings atomic.Pointer[settings]

	board   *dashboard.Board
	metrics *weirprom.Collector
	alerts  *alert.Notifier
	tracing *tracing    // nil if no exporter is set up
	disk    *disk.Store // nil with Redis

	redisLost, reloadFailed, saveFailed atomic.Pointer[error]
	unready, closing                    atomic.Bool
	inFlight                            atomic.Int64

	reloading sync.Mutex
	stops     []func() error // run last to first
}

// Switches break and mend simulated providers.
type Switches interface {
	List() []dashboard.Switch
	Flip(name, state string) bool
}

// New returns a gateway for f. It must be closed.
func New(f config.File, log *slog.Logger) (_ *Gateway, err error) {
	g := &Gateway{log: log, board: dashboard.New(), metrics: weirprom.New(), alerts: alert.New(log)}
	g.stops = append(g.stops, func() error { g.alerts.Close(); return nil })
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	s, err := newSettings(f)
	if err != nil {
		return nil, err
	}
	g.alerts.SetTargets(f.Alerts)

	c := f.Engine()
	if f.Redis.URL == "" {
		g.disk = new(disk.Store)
		c.Store, g.stops = g.disk, append(g.stops, g.disk.Close)
	} else {
		store, err := f.Redis.Open(g.redisChanged)
		if err != nil {
			return nil, err
		}
		c.Store, g.stops = store, append(g.stops, store.Close)
	}
	if err := g.openDisk(f); err != nil {
		return nil, err
	}
	if g.tracing, err = newTracing(log); err != nil {
		return nil, err
	} else if g.tracing != nil {
		g.stops = append(g.stops, g.tracing.close)
	}
	c.OnEvent = g.observer(f.OnEvent)
	if g.engine, err = weir.New(c); err != nil {
		return nil, err
	}
	g.metrics.Watch(g.engine)
	g.settings.Store(s)
	g.handler = g.routes()
	g.warn(f)

	ctx, stop := context.WithCancel(context.Background())
	var sampling sync.WaitGroup
	sampling.Go(func() { g.board.Run(ctx, g.engine) })
	g.stops = append(g.stops, g.engine.Close, func() error { stop(); sampling.Wait(); return nil })
	return g, nil
}

// Engine returns the Transport that the gateway serves.
func (g *Gateway) Engine() *weir.Transport { return g.engine }

// observer feeds all that watches the engine, and also next unless that is nil.
func (g *Gateway) observer(next func(context.Context, weir.Event)) func(context.Context, weir.Event) {
	log := Log(g.log)
	return func(ctx context.Context, e weir.Event) {
		g.metrics.Observe(ctx, e)
		g.board.Observe(ctx, e)
		g.alerts.Observe(ctx, e)
		if log(ctx, e); g.tracing != nil {
			g.tracing.Observe(ctx, e)
		}
		if next != nil {
			next(ctx, e)
		}
	}
}

func (g *Gateway) warn(f config.File) {
	for _, warning := range f.Warnings() {
		g.log.Warn(warning)
	}
}

// openDisk opens the file of spend when the first budget needs it.
func (g *Gateway) openDisk(f config.File) error {
	if g.disk == nil || !f.HasBudgets() {
		return nil
	}
	return g.disk.Open(f.DataDir, func(err error) { g.note(&g.saveFailed, err, "spend not saved", "spend saved") })
}

func (g *Gateway) redisChanged(err error) {
	g.note(&g.redisLost, err, "redis lost", "redis back")
	g.alerts.Redis(err)
}

// note keeps and logs the state of one of the gateway's own parts.
func (g *Gateway) note(state *atomic.Pointer[error], err error, bad, good string) {
	if err != nil {
		state.Store(&err)
		g.log.Warn(bad, "cause", err)
	} else {
		state.Store(nil)
		g.log.Info(good)
	}
}

// Close saves and sends what is pending.
func (g *Gateway) Close() (err error) {
	for _, stop := range slices.Backward(g.stops) {
		err = errors.Join(err, stop())
	}
	g.stops = nil
	return err
}
