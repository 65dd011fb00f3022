// Package affinity keeps a conversation on the model that has its prompt cache or its state.
package affinity

import (
	"cmp"
	"hash/fnv"
	"math"
	"sync"
	"sync/atomic"
)

// Conversation identifies the calls that continue one another, on one route. Zero is none.
type Conversation uint64

// Named returns the conversation to which a caller has given a name.
func Named(route, name string) Conversation {
	return Conversation(hash([]byte(route), []byte(name)))
}

// Opened returns the conversation that began with opening, which its later turns repeat.
func Opened(route string, opening []byte) Conversation {
	// The ends tell conversations apart, and hashing all of a long prompt would be slow.
	const endBytes = 2 << 10
	head := opening[:min(len(opening), endBytes)]
	tail := opening[max(0, len(opening)-endBytes):]
	return Conversation(hash([]byte(route), head, tail))
}

// Score ranks a model for the conversation by weighted rendezvous hashing. Each model has the highest
// score for a share of all conversations that is in proportion to its weight. No state is involved, so
// replicas that see about the same weights choose alike.
func (c Conversation) Score(model string, weight float64) float64 {
	const mantissaBits = 53
	bits := mix(uint64(c)^hash([]byte(model))) >> (64 - mantissaBits)
	uniform := (float64(bits) + 0.5) / (1 << mantissaBits)
	return weight / -math.Log(uniform)
}

// Memory remembers which model last served each recent conversation, and which issued each recent ID.
// It is bounded, and forgets the oldest first. The zero Memory is ready, and safe for concurrent use.
type Memory struct {
	homes    table
	issuers  table
	hasHomes atomic.Bool

	unsealed    table
	hasUnsealed atomic.Bool
}

// Home returns the model that last served the conversation, or "".
func (m *Memory) Home(c Conversation) string { return m.homes.get(uint64(c)) }

// SetHome notes that model has served the conversation.
func (m *Memory) SetHome(c Conversation, model string) {
	m.homes.put(uint64(c), model)
	m.hasHomes.Store(true)
}

// HasHomes reports whether any conversation has been noted.
func (m *Memory) HasHomes() bool { return m.hasHomes.Load() }

// SetUnsealed notes that model takes the conversation only without its signed or encrypted reasoning.
func (m *Memory) SetUnsealed(c Conversation, model string) {
	m.unsealed.put(uint64(c)^hash([]byte(model)), model)
	m.hasUnsealed.Store(true)
}

// Unsealed reports whether that has been noted.
func (m *Memory) Unsealed(c Conversation, model string) bool {
	return m.unsealed.get(uint64(c)^hash([]byte(model))) != ""
}

// HasUnsealed reports whether that has been noted of any conversation.
func (m *Memory) HasUnsealed() bool { return m.hasUnsealed.Load() }

// Issuer returns the model that has what id names, or "".
func (m *Memory) Issuer(id string) string { return m.issuers.get(hash([]byte(id))) }

// SetIssuer notes that only model has what id names. It does nothing if either is empty.
func (m *Memory) SetIssuer(id, model string) {
	if id != "" && model != "" {
		m.issuers.put(hash([]byte(id)), model)
	}
}

// generationSize is the least number of keys that a table holds. It holds at most twice as many.
const generationSize = 1 << 16

// table maps keys to models' names, in two generations. When the newer is full it takes the place of
// the older, which forgets in bulk what has not been put for longest.
type table struct {
	mu           sync.Mutex // guards the rest
	newer, older map[uint64]string
}

func (t *table) get(key uint64) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return cmp.Or(t.newer[key], t.older[key])
}

func (t *table) put(key uint64, model string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.newer == nil || len(t.newer) == generationSize {
		t.older = t.newer
		t.newer = map[uint64]string{}
	}
	t.newer[key] = model
}

func hash(parts ...[]byte) uint64 {
	h := fnv.New64a()
	for _, part := range parts {
		h.Write(part)
		h.Write([]byte{0})
	}
	return h.Sum64()
}

// mix spreads every bit of x over the result, which FNV alone does not.
func mix(x uint64) uint64 {
	const goldenRatio = 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * goldenRatio
	x = (x ^ x>>29) * goldenRatio
	return x ^ x>>32
}
