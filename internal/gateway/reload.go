package gateway

import (
	"bytes"
	"context"
	"errors"
	"os"
	"time"

	"github.com/weir/weir/internal/config"
)

const watchEvery = 500 * time.Millisecond

// Reload puts what load returns in force, or changes nothing and reports why.
func (g *Gateway) Reload(load func() (config.File, error)) {
	g.reloading.Lock()
	defer g.reloading.Unlock()
	f, err := load()
	if err == nil {
		err = g.apply(f)
	}
	g.note(&g.reloadFailed, err, "reload refused", "reloaded")
}

func (g *Gateway) apply(f config.File) error {
	old := g.settings.Load()
	if f.Listen != old.Listen || f.Redis != old.Redis || f.DataDir != old.DataDir || (f.TLS == config.TLS{}) != (old.TLS == config.TLS{}) {
		return errors.New("a change of listen, redis or data_dir, or turning tls on or off, needs a restart")
	}
	s, err := newSettings(f)
	if err != nil {
		return err
	}
	if err := g.openDisk(f); err != nil {
		return err
	}
	// The engine comes first, so that a new key never meets an engine that knows no limits for it.
	if err := g.engine.Reload(f.Engine()); err != nil {
		return err
	}
	g.settings.Store(s)
	g.alerts.SetTargets(f.Alerts)
	g.alerts.SetModels(f.Models)
	g.warn(f)
	return nil
}

// Watch reloads on each signal and each change of the file at path, until ctx ends. last is what the
// file held before it was first loaded. The contents are compared, which works on every file system
// and through links, and must hold still between two looks, so that a file is not read half written.
func (g *Gateway) Watch(ctx context.Context, path string, last []byte, signals <-chan os.Signal, load func() (config.File, error)) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	for loaded := last; ; {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			loaded, _ = config.Read(path)
			g.Reload(load)
		case <-ticker.C:
			now, _ := config.Read(path) // load will report an error
			if bytes.Equal(now, last) && !bytes.Equal(now, loaded) {
				loaded = now
				g.Reload(load)
			}
			last = now
		}
	}
}
