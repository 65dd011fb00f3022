package weir

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/dialect"
	"github.com/weir/weir/internal/retry"
)

// lane is one model at one host under one key, as one catalog has it. Its state outlives the catalog.
type lane struct {
	*laneState
	key     laneKey
	name    string // among replicas
	keyName string // in events and snapshots
	model   *model
	vendor  *dialect.Vendor
	gate    *admit.Gate
	ownGate bool       // no other lane has it
	entry   *laneEntry // nil if it is the model's own
}

type laneState struct {
	breaker  *breaker.Breaker
	budget   retry.Budget
	estimate estimator
	health   health
	hedges   hedgeBudget

	refusesUsage *atomic.Bool
	parkedBy     atomic.Pointer[failure] // what callers are told while it is parked
	heard        atomic.Uint64           // the serial of the last news from another replica
	riders       atomic.Int64            // callers waiting for the breaker
}

type laneKey struct {
	model, host string
	credential  digest // zero under a configured key
	counting    bool   // providers ration the counting of tokens apart from the model
}

// digest stands for a caller's key, which is not kept.
type digest [16]byte

func digestOf(key string) digest {
	sum := sha256.Sum256([]byte(key))
	return digest(sum[:])
}

// newLane makes a lane behind a gate, or with its own if that is nil. It carries on from old, unless
// that is nil. api is the format of its first request, if the provider is not configured.
func (t *Transport) newLane(m *model, key laneKey, api dialect.API, gate *admit.Gate, old *lane) *lane {
	p, limits, settings := m.provider, admitLimits(m.Limits, m.Queue), m.breakerSettings()
	l := &lane{key: key, model: m, vendor: p.vendor, gate: gate, ownGate: gate == nil || key.counting}
	l.name = sharedName(key.model, key.host, string(key.credential[:]), strconv.FormatBool(key.counting))
	if key.credential != (digest{}) {
		l.keyName = hex.EncodeToString(key.credential[:4])
	}
	if p.base == nil {
		l.vendor = dialect.VendorFor(key.host, api)
	}
	if key.counting {
		limits, settings = admitLimits(Limits{}, m.Queue), breaker.Settings{Disabled: true}
	}
	if l.ownGate {
		if l.gate = nil; old != nil && old.ownGate {
			l.gate = old.gate
		}
		l.gate = t.gate(l.gate, l.name, limits)
	}

	// A new key or address may be the very cure for what opened the breaker.
	if old != nil && old.model.Name == m.Name && old.model.provider.BaseURL == p.BaseURL && old.model.provider.APIKey == p.APIKey {
		l.laneState = old.laneState
		l.breaker.Set(settings)
		return l
	}
	l.laneState = &laneState{breaker: breaker.New(settings), refusesUsage: &p.refusesUsage}
	if p.base == nil {
		l.refusesUsage = new(atomic.Bool)
	}
	if old != nil {
		state, _ := old.breaker.Status()
		l.breaker.Doubt(t.clock.Now(), state)
		l.heard.Store(old.heard.Load())
	}
	return l
}

// gate returns old with new limits, or a new gate if old is nil.
func (t *Transport) gate(old *admit.Gate, name string, limits admit.Limits) *admit.Gate {
	if old == nil {
		return admit.NewGate(t.clock, t.store.Ledger(name), limits)
	}
	old.SetLimits(t.clock.Now(), limits)
	return old
}

// sharedName returns the name by which replicas know a quota or a breaker.
func sharedName(parts ...string) string {
	sum := digestOf(strings.Join(parts, "\x00"))
	return hex.EncodeToString(sum[:])
}

// listen brings the breaker of o into line with what other replicas have found.
func (c *call) listen(now time.Time, o *option) {
	l := o.lane
	news, ok := c.t.store.Heard(l.name)
	if !ok || l.heard.Swap(news.Serial) == news.Serial {
		return
	}
	var f *failure
	if news.State != breaker.Closed {
		f = refusal(http.StatusServiceUnavailable, codeCircuitOpen, fmt.Sprintf("another replica has taken %q out of service", l.key.model))
		if f.Verdict = dialect.Transient; news.State == breaker.Parked {
			f.Verdict = dialect.Exhausted
			l.parkedBy.Store(f)
		}
	}
	if change := l.breaker.Adopt(now, news.State, news.Until.Sub(now)); change.To != "" {
		c.emit(now, o, f, Event{Kind: EventBreaker, Breaker: BreakerState(change.To), Wait: change.For})
	}
}
