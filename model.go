package weir

import (
	"cmp"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/fault"
	"github.com/weir/weir/internal/wire/format"
)

// wildcard is the name of the model that stands for all that are not listed and have no longer prefix.
const wildcard = prefix.Any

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
