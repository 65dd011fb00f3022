package weir

import (
	"cmp"
	"reflect"
	"time"

	"github.com/weir/weir/internal/host"
)

const (
	defaultMaxBody     = 64 << 20
	defaultMaxReply    = 128 << 20
	defaultMaxBuffered = 1 << 30
)

// Resolve returns the settings in effect: c with everything inherited and every default filled in.
// It does not change c, and resolving the result changes nothing.
//
// What stays nil has no fixed default: Limits, MaxTokens, Timeouts.FirstToken, Price, Weight, Params,
// Hedge, and the settings of a textbook Breaker that was not chosen.
//
// If c is not valid, the error joins a [*ConfigError] for each problem, in the order of their paths.
func (c Config) Resolve() (Config, error) {
	if err := c.validate(); err != nil {
		return Config{}, err
	}
	groups := c.groups()
	r := c
	r.MaxBody = cmp.Or(c.MaxBody, defaultMaxBody)
	r.MaxReply = cmp.Or(c.MaxReply, defaultMaxReply)
	r.MaxBuffered = cmp.Or(c.MaxBuffered, max(usualMaxBuffered(), r.MaxBody))
	r.Defaults = c.Defaults.resolve(Policy{})
	r.Providers = mapValues(c.Providers, Provider.resolve)
	r.Models = mapValues(c.Models, func(m Model) Model {
		m.Policy = c.grouped(m.Policy, groups).resolve(c.Defaults)
		m.Price = m.Price.resolve()
		if m.Weight != nil {
			m.Weight = new(*m.Weight)
		}
		return m
	})
	r.Routes = mapValues(c.Routes, func(route Route) Route {
		return layer(Route{Order: OrderListed, Stream: StreamLive}, route)
	})
	r.Clients = mapValues(c.Clients, func(k Client) Client {
		return layer(Client{Share: 1, TopPriority: High}, k)
	})
	return r, nil
}

// resolve returns a copy of p with every price stated, or nil for nil.
func (p *Price) resolve() *Price {
	if p == nil {
		return nil
	}
	defaults := Price{CacheRead: &p.Input, CacheWrite: &p.Input, CacheWrite1h: cmp.Or(p.CacheWrite, &p.Input)}
	return new(layer(defaults, *p))
}

func defaultPolicy() Policy {
	return Policy{
		Deadline: new(10 * time.Minute),
		Queue: Queue{
			MaxWait:     new(2 * time.Minute),
			SpillAfter:  new(3 * time.Second),
			MaxRequests: new(10_000),
			MaxBytes:    new(Bytes(256 << 20)),
		},
		Timeouts: Timeouts{
			Connect: new(5 * time.Second),
			Write:   new(30 * time.Second),
			Idle:    new(10 * time.Minute),
			Stream:  new(time.Hour),
			Attempt: new(10 * time.Minute),
		},
		Retry: Retry{
			MaxRetries:   new(3),
			MaxThrottled: new(10),
			BaseDelay:    new(500 * time.Millisecond),
			Multiplier:   new(2.0),
			MaxDelay:     new(time.Minute),
			Jitter:       JitterFull,
			Budget:       new(0.5),
		},
		Breaker: Breaker{Disabled: new(false)},
		Slow:    Slow{Disabled: new(false)},
	}
}

func defaultPool() Pool {
	return Pool{Connections: new(0), IdleConnections: new(256), IdleTime: new(90 * time.Second), Wait: new(30 * time.Second)}
}

// resolve fills in p from defaults, and what those leave out from Weir's own.
func (p Policy) resolve(defaults Policy) Policy {
	if p.Breaker.textbook() {
		// A model that chooses a form of the breaker does not get the defaults' form as well.
		defaults.Breaker.ConsecutiveFailures = nil
		defaults.Breaker.FailureRate = nil
	}
	p = layer(defaultPolicy(), defaults, p)
	if p.Retry.BeforeFallback == nil {
		p.Retry.BeforeFallback = new(min(1, *p.Retry.MaxRetries))
	}
	if p.Hedge.After != nil {
		p.Hedge = layer(Hedge{Budget: new(0.1)}, p.Hedge)
	}
	if p.Breaker.textbook() {
		p.Breaker = layer(Breaker{Window: new(10), OpenFor: new(30 * time.Second), HalfOpenCalls: new(1)}, p.Breaker)
	}
	return p
}

func (b Breaker) textbook() bool { return b.ConsecutiveFailures != nil || b.FailureRate != nil }

func (p Provider) resolve() Provider {
	address := host.Complete(p.forHost())
	p.API = API(address.API)
	p.BaseURL = address.BaseURL
	p.Vendor = address.Vendor
	return layer(Provider{StreamUsage: new(true), Pool: defaultPool()}, p)
}

// groups returns the lowest limits and queue bounds that the members of each group state.
func (c Config) groups() map[string]Policy {
	groups := map[string]Policy{}
	join := func(p Policy) {
		if name := cmp.Or(p.Limits.Group, c.Defaults.Limits.Group); name != "" {
			g := groups[name]
			lower(&g.Limits.Concurrency, p.Limits.Concurrency)
			lower(&g.Limits.RPM, p.Limits.RPM)
			lower(&g.Limits.Burst, p.Limits.Burst)
			lower(&g.Limits.RPD, p.Limits.RPD)
			lower(&g.Limits.TPM, p.Limits.TPM)
			lower(&g.Queue.MaxRequests, p.Queue.MaxRequests)
			lower(&g.Queue.MaxBytes, p.Queue.MaxBytes)
			groups[name] = g
		}
	}
	join(Policy{Limits: c.Defaults.Limits})
	for _, m := range c.Models {
		join(m.Policy)
	}
	return groups
}

// grouped returns p as if it stated what its group does.
func (c Config) grouped(p Policy, groups map[string]Policy) Policy {
	return layer(p, groups[cmp.Or(p.Limits.Group, c.Defaults.Limits.Group)])
}

// lower makes *limit the tighter of itself and other. Zero is no limit, so any other is tighter.
func lower[T int | Bytes](limit **T, other *T) {
	if other == nil {
		return
	}
	unlimited := value(*limit) == 0
	if unlimited || *other != 0 && *other < **limit {
		*limit = other
	}
}

// layer merges structs one setting at a time: the last that is not nil or zero wins.
func layer[T any](layers ...T) (merged T) {
	for _, l := range layers {
		overlay(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(l))
	}
	return merged
}

func overlay(dst, src reflect.Value) {
	switch {
	case src.IsZero():
	case src.Kind() == reflect.Struct:
		for i := range src.NumField() {
			overlay(dst.Field(i), src.Field(i))
		}
	case src.Kind() == reflect.Pointer:
		// The value is copied, so that the caller's variable is not a live setting.
		dst.Set(reflect.New(src.Type().Elem()))
		dst.Elem().Set(src.Elem())
	default:
		dst.Set(src)
	}
}

func mapValues[V any](m map[string]V, f func(V) V) map[string]V {
	mapped := make(map[string]V, len(m))
	for k, v := range m {
		mapped[k] = f(v)
	}
	return mapped
}
