package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/weir/weir/internal/hooks"
)

const (
	maxHeaderBytes = 64 << 10
	// lastWords is how long the calls that are cut off have to tell their clients.
	lastWords         = 500 * time.Millisecond
	drainPollInterval = 20 * time.Millisecond // how often a drain counts the calls in flight
)

// errShuttingDown ends the context of a call that a drain has no more time for.
var errShuttingDown = errors.New("this gateway is shutting down")

// Listen opens the configured address.
func (g *Gateway) Listen() (net.Listener, error) {
	return net.Listen("tcp", g.settings.Load().Listen)
}

// Serve serves on l until ctx ends, and then drains.
func (g *Gateway) Serve(ctx context.Context, l net.Listener) error {
	calls, cutOff := context.WithCancelCause(context.WithoutCancel(ctx))
	defer cutOff(nil)
	calls, closing := hooks.WithClosing(g.WithProgress(calls))
	server := &http.Server{
		Handler:        g,
		ConnState:      g.connections.track,
		ConnContext:    g.connections.mark,
		BaseContext:    func(net.Listener) context.Context { return calls },
		ReadTimeout:    readGrace, // A long body puts it off. See timedBody.
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(g.log.Handler(), slog.LevelWarn),
	}
	scheme := "http"
	serve := server.Serve
	if g.settings.Load().certificate != nil {
		server.TLSConfig = &tls.Config{GetCertificate: g.currentCertificate}
		scheme = "https"
		serve = func(l net.Listener) error { return server.ServeTLS(l, "", "") }
	}

	l = g.connections.limit(l, func() int { return g.settings.Load().MaxConnections })
	served := make(chan error, 1)
	go func() { served <- serve(l) }()
	g.log.Info("serving", "url", scheme+"://"+l.Addr().String()+"/v1")

	select {
	case err := <-served:
		return err
	case <-ctx.Done():
		g.drain(context.WithoutCancel(ctx), server, closing, cutOff)
		<-served
		return nil
	}
}

// currentCertificate is asked at each handshake, so that a reload can renew the certificate.
func (g *Gateway) currentCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return g.settings.Load().certificate, nil
}

// drain stops the server, and returns when no call is in flight.
func (g *Gateway) drain(ctx context.Context, server *http.Server, closing *hooks.Closing, cutOff context.CancelCauseFunc) {
	limits := g.settings.Load().Drain
	g.log.Info("draining", "calls", g.inFlight.Load())

	if limits.Timeout > 0 {
		closing.Announce(time.Now().Add(limits.Delay + limits.Timeout))
	}

	// Calls are still taken during the delay, in which a load balancer notices the failing probe.
	g.draining.Store(true)
	server.SetKeepAlivesEnabled(false)
	time.Sleep(limits.Delay)

	// Shutdown closes the listener at once. The calls are awaited first, so that the liveness probe is
	// answered for as long as they run.
	g.refusing.Store(true)
	if limits.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, limits.Timeout)
		defer cancel()
	}
	g.awaitCalls(ctx)
	if err := server.Shutdown(ctx); err == nil {
		return
	}

	// The time is up. Calls that are cut off must still settle, so that their cost is saved.
	g.log.Warn("cutting off", "calls", g.inFlight.Load())
	cutOff(errShuttingDown)
	ctx = context.WithoutCancel(ctx)
	grace, cancel := context.WithTimeout(ctx, lastWords)
	defer cancel()
	_ = server.Shutdown(grace) // Whatever is left is closed next.
	server.Close()
	g.awaitCalls(ctx)
}

// awaitCalls returns when no call is in flight, or ctx ends.
func (g *Gateway) awaitCalls(ctx context.Context) {
	for g.inFlight.Load() > 0 {
		select {
		case <-ctx.Done():
			return
		case <-time.After(drainPollInterval):
		}
	}
}
