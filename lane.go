package weir

import (
	"container/list"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/dialect"
	"github.com/weir/weir/internal/retry"
)

// maxLanes bounds the lanes that callers can bring about with new model names, hosts and keys.
const maxLanes = 4096

// lane is the live state of one model at one host under one key.
type lane struct {
	key      laneKey
	name     string // among replicas
	model    *model
	vendor   *dialect.Vendor
	gate     *admit.Gate
	breaker  *breaker.Breaker
	budget   retry.Budget
	estimate estimator
	health   health
	hedges   hedgeBudget

	refusesUsage *atomic.Bool
	parkedBy     atomic.Pointer[failure] // what callers are told while it is parked
	heard        atomic.Uint64           // the serial of the last news from another replica
	riders       atomic.Int64            // callers waiting for the breaker

	// Guarded by laneCache.mu.
	users int
	idle  *list.Element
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

// newLane makes a lane. api is the format of its first request, if the provider is not configured.
func (t *Transport) newLane(m *model, key laneKey, api dialect.API) *lane {
	l := &lane{
		key:          key,
		name:         sharedName(key.model, key.host, string(key.credential[:]), strconv.FormatBool(key.counting)),
		model:        m,
		vendor:       m.provider.vendor,
		gate:         m.gate,
		breaker:      breaker.New(m.breakerSettings()),
		refusesUsage: &m.provider.refusesUsage,
	}
	if key.counting {
		limits := m.admitLimits()
		l.gate = admit.NewGate(t.clock, t.store.Ledger(l.name), admit.Limits{MaxWaiting: limits.MaxWaiting, MaxBytes: limits.MaxBytes})
		l.breaker = breaker.New(breaker.Settings{Disabled: true})
	} else if l.gate == nil {
		l.gate = t.newGate(m, l.name)
	}
	if m.provider.base == nil {
		l.vendor, l.refusesUsage = dialect.VendorFor(key.host, api), new(atomic.Bool)
	}
	return l
}

func (t *Transport) newGate(m *model, name string) *admit.Gate {
	return admit.NewGate(t.clock, t.store.Ledger(name), m.admitLimits())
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

// laneCache holds the lanes that depend on the request. When it is full, the one that has been
// unused longest makes room.
type laneCache struct {
	mu    sync.Mutex // guards the rest, and the users and idle of each lane
	lanes map[laneKey]*lane
	idle  list.List // of *lane, oldest first
}

// hold returns the lane for key, which must be released. It returns nil if all are in use.
func (c *laneCache) hold(t *Transport, m *model, key laneKey, api dialect.API) *lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := c.lanes[key]
	if l == nil {
		if len(c.lanes) == maxLanes {
			if c.idle.Len() == 0 {
				return nil
			}
			delete(c.lanes, c.idle.Remove(c.idle.Front()).(*lane).key)
		}
		if c.lanes == nil {
			c.lanes = map[laneKey]*lane{}
		}
		l = t.newLane(m, key, api)
		c.lanes[key] = l
	}
	if l.idle != nil {
		c.idle.Remove(l.idle)
		l.idle = nil
	}
	l.users++
	return l
}

func (c *laneCache) release(l *lane) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l.users--; l.users == 0 {
		l.idle = c.idle.PushBack(l)
	}
}

func (c *laneCache) all() []*lane {
	c.mu.Lock()
	defer c.mu.Unlock()
	lanes := make([]*lane, 0, len(c.lanes))
	for _, l := range c.lanes {
		lanes = append(lanes, l)
	}
	return lanes
}
