package weir

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/wire/format"
)

// This file keeps the price list up to date, and finds the models in it. The list is part of the catalog, so
// a call keeps the one that it began with, and a new one is put in force as a reload is.

// pricesPoll is how often the list's file is looked at.
const pricesPoll = time.Second

// Prices names a list of prices and context lengths in the format of LiteLLM's
// model_prices_and_context_window.json. A model's own [Price] wins over it.
type Prices struct {
	// File is the path of the list. Empty means that there is none. It is read again when it changes,
	// until the Transport is closed. While it holds no good list, the last good one stays in use.
	File string `yaml:"file"`
	// OnChange, if not nil, is told why the file cannot be used, or nil when another list is in force.
	// It is called from one goroutine, and must not close the Transport.
	OnChange func(error) `yaml:"-"`
}

// openPrices returns the file that c names, or nil for none. The one in use is kept, whatever it holds now.
// The caller holds t.reloading.
func (t *Transport) openPrices(c *Config) (*prices.File, error) {
	path := c.Prices.File
	if path == "" {
		return nil, nil
	}
	if current := t.catalog.Load().prices; current != nil && current.Path == path {
		return current, nil
	}
	file, err := prices.Open(path)
	if err != nil {
		return nil, &ConfigError{Path: []string{"prices", "file"}, Problem: err.Error()}
	}
	return file, nil
}

// watchPrices starts the goroutine that follows the file, if there is a file and no such goroutine yet.
// The caller holds t.reloading.
func (t *Transport) watchPrices(file *prices.File) {
	if file == nil || t.stopWatching != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	t.stopWatching = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		t.followPrices(ctx, file)
	}()
}

// followPrices puts each new list in force until ctx ends, and reports what has changed since known.
func (t *Transport) followPrices(ctx context.Context, known *prices.File) {
	ticker := time.NewTicker(pricesPoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		t.rereadPrices()
		file := t.catalog.Load().prices // A reload may have named another, or none.
		if file == known || t.onPrices == nil {
			continue
		}
		known = file
		if file == nil {
			t.onPrices(nil)
		} else {
			t.onPrices(file.Problem)
		}
	}
}

func (t *Transport) rereadPrices() {
	old := t.catalog.Load().prices
	if old == nil {
		return
	}
	next := old.Reread()
	if next == old {
		return
	}
	t.reloading.Lock()
	defer t.reloading.Unlock()
	if cat := t.catalog.Load(); cat.prices == old {
		_ = t.apply(cat.config, next) // Only a provider that is new can fail.
	}
}

// stopWatchingPrices returns once the goroutine that follows the file, if any, has ended.
func (t *Transport) stopWatchingPrices() {
	t.reloading.Lock()
	stop := t.stopWatching
	t.stopWatching = nil
	t.reloading.Unlock()
	if stop != nil {
		stop()
	}
}

// priceList returns nil if there is none.
func (cat *catalog) priceList() *prices.List {
	if cat.prices == nil {
		return nil
	}
	return cat.prices.List
}

// entry returns what the list says of m on the lane with that key, or nil.
func (m *model) entry(key laneKey) *prices.Entry {
	if m.priceList == nil {
		return nil
	}
	return m.priceList.Find(m.provider.forPrices(key.host), cmp.Or(m.Name, m.name, key.model))
}

// forPrices returns what tells whose prices apply. host is that of a request, for a provider that has none.
func (p *provider) forPrices(host string) prices.Provider {
	s := &p.settings
	baseURL := cmp.Or(s.BaseURL, "//"+host)
	return prices.Provider{BaseURL: baseURL, Cloud: string(s.Cloud), Region: s.Region, Vendor: s.Vendor, API: string(s.API)}
}

// isPriced reports whether m has a price on the lane with that key.
func (m *model) isPriced(key laneKey) bool { return m.Price != nil || m.entry(key).Priced() }

// pricesAnyName reports whether any of the names that a prefix stands for has a price.
func (m *model) pricesAnyName() bool {
	if m.Price != nil || m.Name != "" {
		return m.isPriced(laneKey{})
	}
	return m.priceList.PricesAny(m.provider.forPrices(""), strings.TrimSuffix(m.key, prefix.Any))
}

// withListPrices returns the configuration with the list's usual input and output prices written into the
// models that have none, which is all that the order of a route depends on.
func (b *catalogBuilder) withListPrices() *Config {
	const million = 1e6
	c := b.config
	c.Models = make(map[string]Model, len(b.next.models))
	for key, m := range b.next.models {
		settings := m.Model
		if entry := m.entry(laneKey{}); settings.Price == nil && entry.Priced() {
			rates := entry.Rates(0, format.Standard)
			settings.Price = &Price{
				Input:  USD(rates[prices.Input] * million).Dollars(),
				Output: USD(rates[prices.Output] * million).Dollars(),
			}
		}
		c.Models[key] = settings
	}
	return &c
}
