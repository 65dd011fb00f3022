package weir

import (
	"context"
	"net"
)

// MaxLanes is the bound on lanes, for tests.
const MaxLanes = maxLanes

// Held returns the probes and lanes that calls still hold.
func (t *Transport) Held() (probes, lanes int) {
	for _, l := range t.allLanes() {
		_, n := l.breaker.Status()
		probes += n
	}
	return probes, t.lanes.Pinned()
}

// Buffered returns the bytes of the memory budget that calls still hold.
func (t *Transport) Buffered() int64 { return t.memory.Bytes() }

// Dial replaces the network under a provider's pool.
func (t *Transport) Dial(provider string, dial func(ctx context.Context, network, address string) (net.Conn, error)) {
	t.catalog.Load().providers[provider].pool.DialContext = dial
}
