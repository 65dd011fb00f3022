package weirredis

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/testenv"
)

// generousTimeouts are for tests on the real clock, where a busy machine must not pass for a lost
// Redis. The product's own timeouts are tested on virtual time.
var generousTimeouts = timeouts{minRequest: time.Minute, maxRequest: time.Minute, background: time.Minute}

// server returns the URL of a real Redis or, where none is installed, of an imitation.
func server(t *testing.T) string {
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("WEIR_CI") == "" {
		return "redis://" + miniredis.RunT(t).Addr()
	}
	return testenv.StartRedis(t, testenv.FreePort(t)).URL()
}

// open returns a Store with generous timeouts, which is closed when the test ends.
func open(t *testing.T, url string, o Options) *Store {
	t.Helper()
	store, err := openURL(url, o, generousTimeouts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

// stopBackground ends a Store's goroutine, so that it writes only when the test says so.
func stopBackground(t *testing.T, s *Store) {
	s.link.stop()
	s.link.running.Wait()
	t.Cleanup(clientOf(s).Close) // Close now takes the Store for closed, and would leave its client open.
}

func clientOf(s *Store) valkey.Client { return *s.link.client.Load() }

// newVirtualRedis returns an imitation of Redis that uses no socket, and so can run inside a
// testing/synctest bubble. Its TIME is the bubble's, but its keys do not expire by themselves.
func newVirtualRedis(t *testing.T) *miniredis.Miniredis {
	redis := miniredis.NewMiniRedis()
	t.Cleanup(func() {
		redis.Close()
		time.Sleep(time.Minute) // A client leaves goroutines asleep, and a bubble must end with none.
	})
	return redis
}

// openVirtual returns a Store on a virtual Redis, with the product's timeouts.
func openVirtual(t *testing.T, redis *miniredis.Miniredis, o Options) *Store {
	t.Helper()
	option := valkey.ClientOption{
		InitAddress: []string{"127.0.0.1:0"}, // It is never dialled.
		DialCtxFn:   func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) { return redis.Dial() },
	}
	store, err := connect(option, o, defaultTimeouts())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	return store
}

// failIfLost is an OnChange for tests in which Redis stays up.
func failIfLost(t *testing.T) func(error) {
	return func(err error) { t.Error("lost:", err) }
}
