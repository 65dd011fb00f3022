package weir

import (
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/outbound"
	"github.com/weir/weir/internal/wire/format"
)

// provider is a server and the connections to it. A reload keeps one whose settings are unchanged.
type provider struct {
	name     string // empty for the one that sends each request to its own URL
	settings Provider
	host     *host.Host

	sender         http.RoundTripper
	pool           *http.Transport // the sender, or nil if that is Config.Base
	connectTimeout time.Duration   // of the pool

	refusesUsage atomic.Bool // it has been seen to reject a request for a stream's usage
}

func (b *catalogBuilder) addProviders() error {
	var oldDirect *provider
	if b.old.direct != nil {
		oldDirect = b.old.direct.home
	}
	direct, err := b.newProvider("", Provider{StreamUsage: new(true), Pool: defaultPool()}, oldDirect)
	if err != nil {
		return err
	}
	unlisted := b.newModel(wildcard, Model{Policy: b.config.Defaults}, direct)
	unlisted.unlisted = true
	b.next.direct = &route{models: []*model{unlisted}, home: direct}

	for name, settings := range b.config.Providers {
		p, err := b.newProvider(name, settings, b.old.providers[name])
		if err != nil {
			return err
		}
		b.next.providers[name] = p
	}
	return nil
}

// newProvider returns old, which may be nil, if nothing about it has changed.
func (b *catalogBuilder) newProvider(name string, settings Provider, old *provider) (*provider, error) {
	connectTimeout := b.config.longestConnect(name)
	if old != nil && old.connectTimeout == connectTimeout && reflect.DeepEqual(old.settings, settings) {
		return old, nil
	}
	p := &provider{
		name:           name,
		settings:       settings,
		sender:         b.transport.base,
		connectTimeout: connectTimeout,
		host:           host.New(settings.forHost()),
	}
	if err := p.giveCredentials(old); err != nil {
		return nil, err
	}
	if p.sender != nil {
		return p, nil
	}

	poolSettings := outbound.PoolSettings{
		Connections:     *settings.Pool.Connections,
		IdleConnections: *settings.Pool.IdleConnections,
		IdleTime:        *settings.Pool.IdleTime,
		ConnectTimeout:  connectTimeout,
		CAFile:          settings.CAFile,
	}
	if settings.Proxy != "" {
		poolSettings.Proxy, _ = url.Parse(settings.Proxy) // Resolve has checked it.
	}
	pool, err := outbound.NewPool(poolSettings)
	if err != nil {
		return nil, &ConfigError{Path: []string{"providers", name, "ca_file"}, Problem: err.Error()}
	}
	p.pool = pool
	p.sender = pool
	return p, nil
}

// forHost returns the settings that say where requests go and how they are authorised.
func (p *Provider) forHost() host.Settings {
	return host.Settings{
		API:         format.API(p.API),
		BaseURL:     p.BaseURL,
		Cloud:       string(p.Cloud),
		Region:      p.Region,
		Project:     p.Project,
		Vendor:      p.Vendor,
		Key:         p.APIKey,
		KeyHeader:   p.AuthHeader,
		Headers:     p.Headers,
		Passthrough: p.Passthrough,
	}
}

// longestConnect returns the longest connect timeout among a provider's models, or zero for none.
// Each attempt keeps its own, but a dial outlives the attempt that began it.
func (c *Config) longestConnect(provider string) time.Duration {
	longest := *c.Defaults.Timeouts.Connect
	for _, m := range c.Models {
		if m.Provider != provider {
			continue
		}
		timeout := *m.Timeouts.Connect
		if timeout == 0 || longest == 0 {
			return 0
		}
		longest = max(longest, timeout)
	}
	return longest
}

// defaultProvider returns the provider for a request that names neither a model nor a host: that of the
// wildcard, the only one, or the only one with the request's format. It is nil if there is none.
func (cat *catalog) defaultProvider(api format.API) *provider {
	if m := cat.models[wildcard]; m != nil && !m.provider.host.Direct() {
		return m.provider
	}
	var only *provider
	for _, p := range cat.providers {
		if len(cat.providers) > 1 && format.API(p.settings.API) != api {
			continue
		}
		if only != nil {
			return nil
		}
		only = p
	}
	return only
}

// closePools releases the idle connections of the providers that next has not taken over.
func (cat *catalog) closePools(next *catalog) {
	for p := range cat.passThrough {
		if _, kept := next.passThrough[p]; !kept && p.pool != nil {
			p.pool.CloseIdleConnections()
		}
	}
}
