// Package quote tells the commands what price the engine gives each model of a configuration, without
// starting one.
package quote

import (
	"cmp"
	"strings"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/wire/format"
)

// Book is a configuration together with its price list, as that was when the Book was opened.
type Book struct {
	config weir.Config
	list   *prices.List // nil if the configuration names none
}

// Open reads the list of a resolved configuration, if it names one.
func Open(c weir.Config) (*Book, error) {
	if c.Prices.File == "" {
		return &Book{config: c}, nil
	}
	list, err := prices.Load(c.Prices.File)
	if err != nil {
		return nil, &weir.ConfigError{Path: []string{"prices", "file"}, Problem: err.Error()}
	}
	return &Book{config: c, list: list}, nil
}

// NameVaries reports whether the model under a key of Config.Models is another for each name that is asked for.
func (b *Book) NameVaries(key string) bool { return prefix.Is(key) && b.config.Models[key].Name == "" }

// Entry returns the list's entry for a model, or nil. asked is the name in the request, which may be empty,
// and matters only where NameVaries.
func (b *Book) Entry(key, asked string) *prices.Entry {
	if b.NameVaries(key) {
		return b.list.Find(b.providerOf(key), asked)
	}
	return b.list.Find(b.providerOf(key), cmp.Or(b.config.Models[key].Name, key))
}

// Priced reports whether a model has a price or, where NameVaries, whether any name has.
func (b *Book) Priced(key string) bool {
	if b.config.Models[key].Price != nil {
		return true
	}
	if b.NameVaries(key) {
		return b.list.PricesAny(b.providerOf(key), strings.TrimSuffix(key, prefix.Any))
	}
	return b.Entry(key, "").Priced()
}

// Price returns a model's price at the standard tier for a request with so much input, or nil if it has none.
func (b *Book) Price(key, asked string, input int) *weir.Price {
	if own := b.config.Models[key].Price; own != nil {
		return own
	}
	entry := b.Entry(key, asked)
	if !entry.Priced() {
		return nil
	}
	rates := entry.Rates(input, format.Standard)
	return &weir.Price{
		Input:        PerMillion(rates[prices.Input]),
		Output:       PerMillion(rates[prices.Output]),
		CacheRead:    new(PerMillion(rates[prices.CacheRead])),
		CacheWrite:   new(PerMillion(rates[prices.CacheWrite])),
		CacheWrite1h: new(PerMillion(rates[prices.CacheWrite1h])),
	}
}

// Config returns the configuration with the list's usual prices written into its models, for the calls that
// ask for a name. That may be empty. It names no list.
func (b *Book) Config(asked string) weir.Config {
	c := b.config
	c.Prices = weir.Prices{}
	c.Models = make(map[string]weir.Model, len(b.config.Models))
	for key, m := range b.config.Models {
		m.Price = b.Price(key, asked, 0)
		c.Models[key] = m
	}
	return c
}

// PerMillion returns the dollars for a million tokens, of which one costs so many steps.
func PerMillion(steps int64) float64 {
	const million = 1e6
	return float64(steps) / (prices.StepsPerDollar / million)
}

func (b *Book) providerOf(key string) prices.Provider {
	p := b.config.Providers[b.config.Models[key].Provider]
	return prices.Provider{BaseURL: p.BaseURL, Cloud: string(p.Cloud), Region: p.Region, Vendor: p.Vendor, API: string(p.API)}
}
