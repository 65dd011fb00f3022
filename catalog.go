package weir

import (
	"cmp"
	"net/http"
	"net/url"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/outbound"
	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/spend"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
)

// wildcard is the name of the model that stands for all that are not listed and have no longer prefix.
const wildcard = prefix.Any

// catalog is one version of the configuration, resolved and in the form that calls use. It does not
// change. A reload makes a new one, which takes over the connections and the state that still apply.
type catalog struct {
	config Config       // from which it was made
	prices *prices.File // nil if that names no list

	providers  map[string]*provider
	models     map[string]*model
	routes     map[string]*route // what a request can ask for: routes, and models with their fallbacks
	routeNames []string          // sorted, without the prefixes
	prefixes   []string          // the other keys of routes, longest first
	clients    map[string]*client

	direct      *route              // for requests that go to their own URL; its home is their provider
	passThrough map[*provider]*lane // for requests that are not model calls; it has every provider
	quotas      map[string]quota    // of groups, listed models and clients, by their shared names

	routeStatus []RouteStatus // of the configured routes, sorted

	maxBody, maxBuffered, maxReply int64
}

// quota is a gate, which outlives catalogs, and the limits that one catalog gives it.
type quota struct {
	gate   *admit.Gate
	limits admit.Limits
}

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

// model is a listed model, or a prefix that stands for many, such as the wildcard.
type model struct {
	Model
	key      string // in Config.Models
	name     string // the key, or empty for a prefix
	unlisted bool   // it stands for the requests that go to their own URL
	provider *provider
	retry    retry.Policy
	rules    []fault.Rule
	params   *wire.Params // nil for none

	priceList *prices.List // its catalog's, or nil

	withdrawn chan struct{} // closed once it is disabled; nil if it is unlisted

	lane       *lane       // under the configured key, or nil if even that depends on the request
	sharedGate *admit.Gate // for the lanes that depend on the request, or nil if each has its own

	passThrough *lane // for the requests that name it and are not model calls
}

// catalogBuilder makes the catalog that follows old.
type catalogBuilder struct {
	transport *Transport
	config    Config
	old, next *catalog
}

// successorOf returns the model that has the place of one from any catalog, or nil.
func (cat *catalog) successorOf(m *model) *model {
	if m.unlisted {
		return cat.direct.models[0]
	}
	return cat.models[m.key]
}

// newCatalog returns the catalog for a resolved Config. If it fails, old is untouched.
func (t *Transport) newCatalog(c Config, priceFile *prices.File, old *catalog) (*catalog, error) {
	b := catalogBuilder{transport: t, config: c, old: old, next: &catalog{
		config:      c,
		prices:      priceFile,
		providers:   map[string]*provider{},
		models:      map[string]*model{},
		routes:      map[string]*route{},
		clients:     map[string]*client{},
		passThrough: map[*provider]*lane{},
		quotas:      map[string]quota{},
		maxBody:     int64(c.MaxBody),
		maxBuffered: int64(c.MaxBuffered),
		maxReply:    int64(c.MaxReply),
	}}
	// Only this step can fail, and only the later ones change the state that is shared with old.
	if err := b.addProviders(); err != nil {
		return nil, err
	}
	b.addModels()
	b.addRoutes()
	b.addClients()
	return b.next, nil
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

func (b *catalogBuilder) newModel(name string, settings Model, p *provider) *model {
	m := &model{Model: settings, key: name, provider: p, retry: settings.Retry.policy(), params: settings.Params.forPlans()}
	m.priceList = b.next.priceList()
	if !prefix.Is(name) {
		m.name = name
	}
	for _, r := range settings.Rules {
		m.rules = append(m.rules, fault.Rule{Status: r.Status, Code: r.Code, Text: r.Text, Verdict: fault.Verdict(r.Verdict)})
	}
	return m
}

func (b *catalogBuilder) addModels() {
	direct := b.next.direct
	for name, settings := range b.config.Models {
		m := b.newModel(name, settings, cmp.Or(b.next.providers[settings.Provider], direct.home))
		m.giveWithdrawal(b.old.models[name])
		b.giveState(m, b.old.models[name])
		b.givePassThroughLane(m, b.old.models[name])
		b.next.models[name] = m
	}
	unlisted := direct.models[0]
	b.giveState(unlisted, nil)

	addPassThrough := func(p *provider) {
		b.next.passThrough[p] = b.transport.newPassThroughLane(p, unlisted, b.old.passThrough[p])
	}
	addPassThrough(direct.home)
	for _, p := range b.next.providers {
		addPassThrough(p)
	}
}

// giveState gives m its gate and its lane, where those do not depend on the request. They carry on from
// the model that had the name before, which may be nil.
func (b *catalogBuilder) giveState(m, old *model) {
	hostName := m.provider.host.Name()
	limits := m.Limits.forGate(m.Queue)
	var gate *admit.Gate
	if group := m.Limits.Group; group != "" {
		gate = b.gate(limits, "group", group)
	} else if !m.isPrefix() {
		gate = b.gate(limits, "model", m.name, hostName)
	}
	// What an operator sets on a listed model or a group holds whatever keys the callers bring.
	if m.Limits != (Limits{}) {
		m.sharedGate = gate
	}

	if m.isPrefix() || m.provider.host.Direct() {
		return
	}
	var oldLane *lane
	if old != nil && old.lane != nil && old.lane.key.host == hostName {
		oldLane = old.lane
	}
	m.lane = b.transport.newLane(m, laneKey{model: m.name, host: hostName}, "", gate, oldLane)
	if b.mayHaveOtherNames(m) {
		m.lane.ceiling = b.gate(limits, "model", m.Name, hostName)
	}
}

// mayHaveOtherNames reports whether other replicas may list m's quota under another name, as in a rolling
// change. Its limits then also hold under the provider's name for it, on which they all agree.
func (b *catalogBuilder) mayHaveOtherNames(m *model) bool {
	_, isAlone := b.transport.store.Ledger("").(*admit.Memory)
	if isAlone || m.Name == "" || m.Limits == (Limits{}) || m.Limits.Group != "" {
		return false
	}
	// Where that name stands for another model too, as with several keys, it is no name for one quota.
	for name, other := range b.config.Models {
		p := b.next.providers[other.Provider]
		atSameHost := p == nil || p.host.Name() == m.provider.host.Name()
		hasThatName := name == m.Name || name != m.name && other.Name == m.Name
		if atSameHost && hasThatName {
			return false
		}
	}
	return true
}

// gate returns the gate of that name. One that is taken over from the old catalog keeps its old limits until
// the new catalog is in force.
func (b *catalogBuilder) gate(limits admit.Limits, name ...string) *admit.Gate {
	key := sharedName(name...)
	gate := cmp.Or(b.next.quotas[key].gate, b.old.quotas[key].gate)
	if gate == nil {
		gate = b.transport.newGate(key, limits)
	}
	b.next.quotas[key] = quota{gate: gate, limits: limits}
	return gate
}

func (b *catalogBuilder) addClients() {
	for name, settings := range b.config.Clients {
		k := &client{
			Client: settings,
			name:   name,
			gate:   b.gate(settings.Limits.forGate(b.config.Defaults.Queue), "client", name),
			gauge:  new(spend.Gauge),
			line:   spend.NewLine(),
		}
		if old := b.old.clients[name]; old != nil {
			k.gauge = old.gauge
			k.line = old.line
		}
		b.next.clients[name] = k
	}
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

func (m *model) isPrefix() bool { return m.name == "" }

// sameDestination reports whether both models send to the same name, at the same address, on the same key.
func (m *model) sameDestination(other *model) bool {
	a, b := &m.provider.settings, &other.provider.settings
	sameHost := a.BaseURL == b.BaseURL && m.provider.host.Name() == other.provider.host.Name()
	sameKey := a.APIKey == b.APIKey && a.APIKeyFile == b.APIKeyFile
	return m.Name == other.Name && sameHost && sameKey
}

// target returns what plans need to know of m on the lane with that key.
func (m *model) target(key laneKey, api format.API) wire.Target {
	p := m.provider
	t := wire.Target{
		API:       format.API(p.settings.API),
		Vendor:    p.host.Vendor(key.host, api).ForModel(cmp.Or(m.Name, key.model)),
		Model:     m.Name,
		Wildcard:  m.key == wildcard,
		Params:    m.params,
		MaxTokens: value(m.MaxTokens),
		CapField:  p.settings.CapField,
		Endpoint:  m.Endpoint,
		Rules:     m.rules,
		Secrets:   p.host.Secrets(),

		Cloud:      string(p.settings.Cloud),
		Operations: p.host.Operations(),
	}
	if !p.host.Direct() {
		// The request may name a route, which the provider has never heard of.
		t.Model = cmp.Or(m.Name, key.model)
	}
	return t
}
