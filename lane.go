package weir

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/credential"
	"github.com/weir/weir/internal/estimate"
	"github.com/weir/weir/internal/flight"
	"github.com/weir/weir/internal/health"
	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/lru"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/retry"
	"github.com/weir/weir/internal/slow"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/format"
)

const (
	// maxLanes bounds the lanes that callers can bring about with new model names, hosts and keys.
	maxLanes = 4096
	// shownKeyBytes is how much of the digest of a caller's key appears in events and snapshots.
	shownKeyBytes = 4
)

// lane is what all calls know of one model, at one host, under one key. That is the unit which providers
// ration and which fails as a whole.
//
// A listed model under a configured key has one lane, made with its catalog. The others depend on the
// request, and live in the Transport's cache. A lane does not change: a reload makes a new one, which
// takes over the gate and the laneState.
type lane struct {
	*laneState
	key    laneKey
	model  *model
	target wire.Target
	entry  *prices.Entry // in the price list, or nil

	// metered is false for the lane that takes a provider's requests which are not model calls. Those
	// take no ticket, money or permit, teach it nothing, and are reported only as calls and retries.
	metered bool

	// ceiling, if not nil, holds the model's configured limits across other lanes too: those of other
	// callers' keys, or of replicas that list the model under another name. What the provider says binds
	// only this lane, at gate.
	ceiling *admit.Gate

	gate       *admit.Gate
	ownGate    bool   // no other lane has it
	sharedName string // by which replicas know it
	keyName    string // the start of the digest of the caller's key, or ""
}

// laneState is what a lane has learned. Every part of it is safe for concurrent use.
type laneState struct {
	breaker        *breaker.Breaker
	parkedBy       atomic.Pointer[failure]          // what callers are told while it is parked
	parkedKey      atomic.Pointer[credential.Grant] // from a file, under which it was last parked
	breakerWaiters atomic.Int64
	announcedOut   atomic.Bool   // other replicas know that the breaker is not closed
	lastNews       atomic.Uint64 // the serial number of the last news from another replica

	retries     retry.Budget
	hedges      retry.HedgeBudget
	estimator   estimate.Estimator
	health      health.Record
	answerTimes answerTimes

	concessions concessions
	// capIsFree says that headers have shown that the provider does not count the output cap.
	capIsFree atomic.Bool
	// outgrewList says that the model has answered a longer prompt than the price list says it takes.
	outgrewList atomic.Bool
	// reportsCost says that the provider has said what an attempt cost.
	reportsCost atomic.Bool
	surcharge   surcharge

	flights flight.Set
	asking  atomic.Int64 // calls that are asking its gates for tickets

	speed         slow.Monitor
	announcedSlow atomic.Bool // what OnEvent was last told of it

	refusesUsage *atomic.Bool // shared by the lanes of a configured provider
}

type laneKey struct {
	model, host string
	project     string // at Vertex, of a request that goes to its own URL
	credential  digest // zero under a configured key
	counting    bool   // providers ration the counting of tokens apart from the model
}

// digest stands for a caller's key, which is not kept.
type digest [16]byte

func digestOf(key string) digest {
	sum := sha256.Sum256([]byte(key))
	return digest(sum[:])
}

// sharedName returns the name by which replicas know a quota or a breaker. It is part of the format of
// the shared store, so the same parts must always give the same name.
func sharedName(parts ...string) string {
	sum := digestOf(strings.Join(parts, "\x00"))
	return hex.EncodeToString(sum[:])
}

// laneFor returns the lane of m that a request takes, and the pin to release if it is a cached one.
// It returns nil if the cache is full of lanes in use.
func (t *Transport) laneFor(m *model, in *inbound, callerKey bool) (*lane, *lru.Entry[laneKey, *lane]) {
	underCallersKey := callerKey && in.key != ""
	counting := in.facts.CountsTokens()
	if m.lane != nil && !underCallersKey && !counting {
		return m.lane, nil
	}
	key := laneKey{
		model:    cmp.Or(m.name, in.facts.Model),
		host:     cmp.Or(m.provider.host.Name(), in.request.URL.Host),
		counting: counting,
	}
	if m.provider.host.Direct() {
		key.project = host.ProjectIn(in.request.URL.Path)
	}
	if underCallersKey {
		key.credential = digestOf(in.key)
	}
	l, pin := t.lanes.Hold(key, func(cached *lane) *lane {
		// A call that began before a reload must not bring the old limits back.
		if cached != nil && (cached.model == m || t.catalog.Load().successorOf(m) != m) {
			return cached
		}
		return t.newLane(m, key, in.facts.API, m.sharedGate, cached)
	})
	if l == nil || l.model == m {
		return l, pin
	}
	asItBegan := *l
	asItBegan.model = m
	asItBegan.target = m.target(key, in.facts.API)
	asItBegan.entry = m.entry(key)
	return &asItBegan, pin
}

// relimit gives every gate the limits of a new catalog. Those of cached lanes would otherwise get them only
// with the next call, and those who wait would go on waiting under the old ones.
func (t *Transport) relimit(cat *catalog) {
	for _, q := range cat.quotas {
		q.gate.SetLimits(t.clock.Now(), q.limits)
	}
	for _, l := range t.lanes.Values() {
		if m := cat.successorOf(l.model); m != nil && l.ownGate {
			l.gate.SetLimits(t.clock.Now(), l.ownLimits(m))
		}
	}
}

// ownLimits returns the limits of m that are for the lane's own gate.
func (l *lane) ownLimits(m *model) admit.Limits {
	limits := m.Limits
	switch {
	case l.key.counting:
		limits = Limits{}
	case l.ceiling != nil:
		limits = Limits{Burst: limits.Burst}
	}
	return limits.forGate(m.Queue)
}

// newLane makes a lane behind a gate, or with its own if that is nil. It carries on from old, unless that
// is nil. api is the format of its first request, which matters only if the provider is not configured.
func (t *Transport) newLane(m *model, key laneKey, api format.API, gate *admit.Gate, old *lane) *lane {
	l := &lane{
		key:        key,
		model:      m,
		target:     m.target(key, api),
		entry:      m.entry(key),
		metered:    true,
		gate:       gate,
		ownGate:    gate == nil || key.counting,
		sharedName: sharedName(key.model, key.host+key.project, string(key.credential[:]), strconv.FormatBool(key.counting)),
	}
	if key.credential != (digest{}) {
		l.keyName = hex.EncodeToString(key.credential[:shownKeyBytes])
	}

	settings := m.Breaker.settings()
	switch {
	case key.counting:
		settings = breaker.Settings{Disabled: true}
	case gate != nil && key.credential != (digest{}):
		l.ceiling = gate
		l.ownGate = true
	}
	switch {
	case l.ownGate && old != nil && old.ownGate:
		l.gate = old.gate
		l.gate.SetLimits(t.clock.Now(), l.ownLimits(m))
	case l.ownGate:
		l.gate = t.newGate(l.sharedName, l.ownLimits(m))
	}
	l.laneState = inheritState(t.clock.Now(), m, settings, old)
	return l
}

// inheritState returns the state for a lane of m that follows old, which may be nil.
func inheritState(now time.Time, m *model, settings breaker.Settings, old *lane) *laneState {
	if old != nil && old.model.sameDestination(m) {
		old.breaker.Set(settings)
		return old.laneState
	}
	state := &laneState{breaker: breaker.New(settings), refusesUsage: &m.provider.refusesUsage}
	if m.provider.host.Direct() {
		state.refusesUsage = new(atomic.Bool) // Each lane may be at another server.
	}
	if old != nil {
		// A new key or address may be the very cure for what opened the breaker, so it is probed at once.
		before, _ := old.breaker.Status()
		state.breaker.Doubt(now, before)
		state.lastNews.Store(old.lastNews.Load())
		state.announcedSlow.Store(old.announcedSlow.Load()) // Those who were told of it hear that it is over.
	}
	return state
}

// newPassThroughLane returns the lane for the requests to p that are not model calls. They get the
// timeouts and retries of defaults. Nothing is ever taken from its gate or reported to its breaker.
func (t *Transport) newPassThroughLane(p *provider, defaults *model, old *lane) *lane {
	m := *defaults
	m.provider = p
	l := &lane{
		model:  &m,
		target: wire.Target{Rules: m.rules, Secrets: p.host.Secrets()},
		gate:   admit.NewGate(t.clock, new(admit.Memory), admit.Limits{}),
	}
	l.laneState = inheritState(t.clock.Now(), &m, breaker.Settings{Disabled: true}, old)
	return l
}

func (t *Transport) newGate(name string, limits admit.Limits) *admit.Gate {
	return admit.NewGate(t.clock, t.store.Ledger(name), limits)
}

// needsUsage reports whether a price or a limit depends on the tokens that the lane's calls use. With a
// price list that is so even of a model that is not in it, whose usage may state its cost.
func (l *lane) needsUsage() bool {
	return l.model.Price != nil || l.model.priceList != nil || l.countsTokens()
}

func (l *lane) providerName() string { return cmp.Or(l.model.provider.name, l.key.host) }
