package weirredis

import (
	"context"
	"crypto/tls"
	"net"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/valkey-io/valkey-go"
)

// newVirtualRedis returns an imitation of Redis that uses no socket, and so can run inside a
// testing/synctest bubble. Its TIME is the bubble's, but its keys do not expire by themselves.
func newVirtualRedis(t *testing.T) *miniredis.Miniredis {
	redis := miniredis.NewMiniRedis()
	t.Cleanup(redis.Close)
	return redis
}

// openVirtual returns a Store on a virtual Redis. Losing that Redis fails the test.
func openVirtual(t *testing.T, redis *miniredis.Miniredis) *Store {
	t.Helper()
	option := valkey.ClientOption{
		InitAddress: []string{"127.0.0.1:0"}, // It is never dialled.
		DialCtxFn:   func(context.Context, string, *net.Dialer, *tls.Config) (net.Conn, error) { return redis.Dial() },
	}
	store, err := connect(option, Options{OnChange: func(err error) { t.Error("lost:", err) }})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		store.Close()
		time.Sleep(time.Minute) // The client leaves goroutines asleep, and a bubble must end with none.
	})
	return store
}
