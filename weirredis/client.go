package weirredis

import (
	"context"
	"crypto/tls"
	"net"
	"sync/atomic"

	"github.com/valkey-io/valkey-go"
)

// finalClient is a client that stays closed. A plain one connects again if a late command reaches it
// after Close, and nothing would ever close that connection.
type finalClient struct {
	valkey.Client
	closed atomic.Bool
}

func newClient(option valkey.ClientOption) (valkey.Client, error) {
	c := new(finalClient)
	dial := option.DialCtxFn
	if dial == nil {
		dial = dialTCP
	}
	option.DialCtxFn = func(ctx context.Context, address string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
		if c.closed.Load() {
			return nil, valkey.ErrClosing
		}
		return dial(ctx, address, dialer, config)
	}
	client, err := valkey.NewClient(option)
	if err != nil {
		c.closed.Store(true)
		// NewClient can return a client together with an error.
		if client != nil {
			client.Close()
		}
		return nil, err
	}
	c.Client = client
	return c, nil
}

func (c *finalClient) Close() {
	c.closed.Store(true)
	c.Client.Close()
}

func dialTCP(ctx context.Context, address string, dialer *net.Dialer, config *tls.Config) (net.Conn, error) {
	if config == nil {
		return dialer.DialContext(ctx, "tcp", address)
	}
	secure := tls.Dialer{NetDialer: dialer, Config: config}
	return secure.DialContext(ctx, "tcp", address)
}
