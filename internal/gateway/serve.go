package gateway

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/weir/weir/internal/clock"
)

// Listen opens the configured address.
func (g *Gateway) Listen() (net.Listener, error) { return net.Listen("tcp", g.settings.Load().Listen) }

// Serve serves on l until ctx ends, and then drains.
func (g *Gateway) Serve(ctx context.Context, l net.Listener) error {
	server := &http.Server{
		Handler:           g,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       headerTimeout + bodyGrace, // for bodies that nothing reads
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(g.log.Handler(), slog.LevelWarn),
	}
	scheme, serve := "http", server.Serve
	if g.settings.Load().certificate != nil {
		server.TLSConfig = &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return g.settings.Load().certificate, nil }}
		scheme, serve = "https", func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}
	failed := make(chan error, 1)
	go func() { failed <- serve(l) }()
	g.log.Info("serving", "url", scheme+"://"+l.Addr().String()+"/v1")
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	g.drain(context.WithoutCancel(ctx), server)
	<-failed
	return nil
}

// drain goes on answering probes for as long as calls are in flight.
func (g *Gateway) drain(ctx context.Context, server *http.Server) {
	settings := g.settings.Load().Drain
	g.log.Info("draining", "calls", g.inFlight.Load())
	g.unready.Store(true)
	server.SetKeepAlivesEnabled(false)
	time.Sleep(settings.Delay)

	g.closing.Store(true)
	if settings.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, settings.Timeout)
		defer cancel()
	}
	g.awaitCalls(ctx)
	if server.Shutdown(ctx) != nil {
		g.log.Warn("cutting off", "calls", g.inFlight.Load())
		server.Close()
		g.awaitCalls(context.WithoutCancel(ctx)) // they settle, so that their cost is saved
	}
}

func (g *Gateway) awaitCalls(ctx context.Context) {
	for g.inFlight.Load() > 0 && (clock.Clock{}).Sleep(ctx, 20*time.Millisecond) {
		continue
	}
}
