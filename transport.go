package weir

import (
	"context"
	"hash/maphash"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/weir/weir/internal/affinity"
	"github.com/weir/weir/internal/buffer"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/fleet"
	"github.com/weir/weir/internal/lru"
	"github.com/weir/weir/internal/patience"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/recall"
)

// maxRedirects is how many redirects of a download are followed, as in net/http.
const maxRedirects = 10

// Transport is an [http.RoundTripper] that defends calls to LLM APIs. It is safe for concurrent
// use. Make one for the whole program: it can keep to a quota only with the calls that it sees.
type Transport struct {
	// These are fixed by New.
	store    fleet.Store
	clock    clock.Clock // the store's
	base     http.RoundTripper
	onEvent  func(context.Context, Event)
	onPrices func(error)

	catalog      atomic.Pointer[catalog]
	reloading    sync.Mutex // keeps reloads one at a time, and guards stopWatching
	stopWatching func()     // nil unless a goroutine follows the price list

	lanes    *lru.Cache[laneKey, *lane] // those that depend on the request
	affinity affinity.Memory
	answers  recall.Store // those made by translation, which later requests may cite
	hangUps  patience.Memory
	seed     maphash.Seed  // by which callers and requests are told apart, so that no key or prompt is kept
	memory   buffer.Budget // what max_buffered bounds
	bodies   buffer.Pool   // the buffers of requests that have been answered
	arrivals atomic.Uint64 // numbers the calls
}

// New returns a Transport for c. If c is not valid, the error joins a [*ConfigError] for each problem.
func New(c Config) (*Transport, error) {
	t := &Transport{
		store:    c.Store,
		base:     c.Base,
		onEvent:  c.OnEvent,
		onPrices: c.Prices.OnChange,
		seed:     maphash.MakeSeed(),
		lanes:    lru.New[laneKey, *lane](maxLanes),
	}
	if c.Store == nil {
		t.store = new(fleet.Alone)
	}
	t.clock = t.store.Clock()
	t.catalog.Store(new(catalog))
	if err := t.Reload(c); err != nil {
		return nil, err
	}
	return t, nil
}

// Reload puts c in force for the calls that begin after it, apart from Base, Store, OnEvent and
// Prices.OnChange, which stay as they were. Streams, queues, learned limits, breakers and spend carry over,
// and those who wait get the new limits at once, or leave a model that c disables. If c is not valid,
// nothing changes and the error is as from [New].
func (t *Transport) Reload(c Config) error {
	c, err := c.Resolve()
	if err != nil {
		return err
	}
	t.reloading.Lock()
	defer t.reloading.Unlock()
	priceFile, err := t.openPrices(&c)
	if err != nil {
		return err
	}
	if err := t.apply(c, priceFile); err != nil {
		return err
	}
	t.watchPrices(priceFile)
	return nil
}

// apply puts a resolved Config in force, with a price list that may be nil. The caller holds t.reloading.
func (t *Transport) apply(c Config, priceFile *prices.File) error {
	old := t.catalog.Load()
	next, err := t.newCatalog(c, priceFile, old)
	if err != nil {
		return err
	}
	t.catalog.Store(next)
	// A wider limit lets waiting calls go, so those of a disabled model must have been told first.
	next.withdrawDisabled()
	t.relimit(next)
	old.closePools(next)
	return nil
}

// Client returns an HTTP client that sends through t. It follows the redirects of a download, without
// the key, and no others.
func (t *Transport) Client() *http.Client {
	return &http.Client{Transport: t, CheckRedirect: followDownloads}
}

func followDownloads(_ *http.Request, via []*http.Request) error {
	if via[0].Method != http.MethodGet || len(via) >= maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}

// RoundTrip serves one call, with as many attempts on as many models as it takes.
//
// The model named in the body is looked up among the routes and models of the [Config]. If it is
// not there, the request goes to its own URL; a request whose URL has no host gets a 404 instead.
// Requests that are not model calls pass through, and are retried only where that is safe.
//
// RoundTrip returns an error only when the request's context has ended. Every other failure is a
// response: the provider's own where there is one, and otherwise an error in the caller's format.
// That keeps an SDK's retries from multiplying Weir's. A stream that breaks after its first
// content ends with an error event, after which reading the body returns a [*StreamError].
func (t *Transport) RoundTrip(req *http.Request) (*http.Response, error) {
	c := t.newCall(req)
	if f := c.prepare(); f != nil {
		return c.fail(f)
	}
	resp, f := c.run()
	if f != nil {
		return c.fail(f)
	}
	return resp, nil
}

// Close releases the idle connections, and stops following the price list. Calls in flight run to their end.
func (t *Transport) Close() error {
	t.stopWatchingPrices()
	t.catalog.Load().closePools(new(catalog))
	return nil
}
