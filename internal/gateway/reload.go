package gateway

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/weir/weir/internal/config"
)

// watchInterval is how often Watch reads the file.
const watchInterval = 500 * time.Millisecond

// Reload puts what load returns in force. If it cannot, the earlier settings stay, and the reason is
// logged and shown to the operator until a reload succeeds.
func (g *Gateway) Reload(load func() (config.File, error)) {
	g.reloadMu.Lock()
	defer g.reloadMu.Unlock()
	f, err := load()
	if err == nil {
		err = g.apply(f)
	}
	g.report(&g.reloadFailed, err, "reload refused", "reloaded")
}

// apply takes every step that can fail before any that a request could notice.
func (g *Gateway) apply(f config.File) error {
	if needsRestart(g.settings.Load().File, f) {
		return errors.New("a change of listen, redis or data_dir, or turning tls on or off, needs a restart")
	}
	s, err := newSettings(f)
	if err != nil {
		return err
	}
	if guard := g.settings.Load().guardLostTo(s); guard != "" {
		return fmt.Errorf("this would open the gateway, because %s; if that is meant, it needs a restart", guard)
	}
	if err := g.openSpendFile(f); err != nil {
		return err
	}
	// The engine comes first, so that a new key never meets an engine that knows no limits for it.
	if err := g.engine.Reload(f.Engine()); err != nil {
		return err
	}
	g.settings.Store(s)
	g.alerts.SetTargets(f.Alerts)
	g.alerts.SetModels(f.Models)
	g.board.SetModels(f.Models)
	g.logWarnings(f)
	for _, warning := range f.KeyFileWarnings() {
		g.log.Warn(warning)
	}
	return nil
}

// guardLostTo says how next would let in callers whom s keeps out, or returns "". A file that is half written
// is often valid, and must not do that.
func (s *settings) guardLostTo(next *settings) string {
	anyoneMayCall := len(next.Clients) == 0
	switch {
	case !anyoneMayCall:
		return ""
	case len(s.Clients) > 0:
		return "no clients are left"
	case s.AdminKey != "" && next.AdminKey == "" && next.onLoopback:
		return "admin_key is gone"
	}
	return ""
}

// needsRestart reports whether the files differ in the listener or the store, which are opened once.
func needsRestart(old, next config.File) bool {
	hadTLS := old.TLS != config.TLS{}
	hasTLS := next.TLS != config.TLS{}
	return next.Listen != old.Listen ||
		hasTLS != hadTLS ||
		next.Redis != old.Redis ||
		next.DataDir != old.DataDir
}

// Watch reloads on each signal and each change of the file at path, until ctx ends. initial is what the
// file held before it was first loaded.
//
// Watch polls the file and compares its contents, which works on every file system and through links.
// They must be the same in two polls running, so that a file is not loaded half written.
func (g *Gateway) Watch(
	ctx context.Context, path string, initial []byte, signals <-chan os.Signal, load func() (config.File, error),
) {
	read := func() []byte {
		contents, _ := config.Read(path) // An unreadable file counts as a change, and load reports why.
		return contents
	}
	lastLoaded := initial
	lastPolled := initial

	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-signals:
			lastLoaded = read()
			g.Reload(load)
		case <-ticker.C:
			contents := read()
			changed := !bytes.Equal(contents, lastLoaded)
			settled := bytes.Equal(contents, lastPolled)
			lastPolled = contents
			if changed && settled {
				lastLoaded = contents
				g.Reload(load)
			}
		}
	}
}
