package weir

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/weir/weir/internal/host"
	"github.com/weir/weir/internal/prefix"
	"github.com/weir/weir/internal/prices"
	"github.com/weir/weir/internal/wire"
	"github.com/weir/weir/internal/wire/vendors"
)

const (
	maxBreakerWindow = 10_000     // calls that a breaker remembers
	maxDollars       = 10_000_000 // of a budget, well within a USD
	maxPrice         = prices.MaxPerMillion
	maxWeight        = 1_000_000
	maxChoices       = 30 // names that a message lists
)

// ConfigError is one problem in a [Config]. It never quotes a key, a header's value or a URL.
type ConfigError struct {
	// Path leads to the setting by the keys of weir.yaml, as in {"routes", "chat", "models", "0"}.
	Path    []string
	Problem string
}

func (e *ConfigError) Error() string {
	return strings.Join(e.Path, ".") + ": " + e.Problem
}

// validate checks each setting where it is written, so that a bad default is reported once.
func (c Config) validate() error {
	var found []*ConfigError
	top := setting{found: &found}
	groups := c.groups()
	c.Defaults.validate(top.at("defaults"), Policy{}, Limits{})
	for name, p := range c.Providers {
		p.validate(top.at("providers", name))
	}
	for name, m := range c.Models {
		s := top.at("models", name)
		refersTo(s.at("provider"), "provider", m.Provider, c.Providers)
		refersTo(s.at("fallback"), "route", m.Fallback, c.Routes)
		oneOf(s.at("endpoint"), "endpoint", m.Endpoint, wire.ChatEndpoint, wire.ResponsesEndpoint)
		if p := m.Price; p != nil {
			dearest := max(p.Input, p.Output, value(p.CacheRead), value(p.CacheWrite), value(p.CacheWrite1h))
			if dearest > maxPrice {
				s.at("price").fail("is in dollars per million tokens, up to %d", maxPrice)
			}
		}
		if w := m.Weight; w != nil {
			s.at("weight").check(*w > 0 && *w <= maxWeight, "must be above 0 and at most %d; to send it nothing, set disabled", maxWeight)
		}
		if m.Params != nil {
			m.Params.validate(s.at("params"))
		}
		m.validate(s, c.Defaults, c.grouped(m.Policy, groups).Limits)
	}
	for name, r := range c.Routes {
		r.validate(top.at("routes", name), &c)
		_, problem := c.routeSettings().ExpandRoute(name)
		top.at("routes", name, "models").check(problem == "", "%s", problem)
	}
	for name, k := range c.Clients {
		k.validate(top.at("clients", name), c)
	}
	holdsOneBody := c.MaxBuffered == 0 || c.MaxBuffered >= cmp.Or(c.MaxBody, defaultMaxBody)
	top.at("max_buffered").check(holdsOneBody, "must be at least max_body")
	top.wellFormed(reflect.ValueOf(c))

	// A setting keeps its first problem, which is the most specific.
	slices.SortStableFunc(found, func(a, b *ConfigError) int { return slices.Compare(a.Path, b.Path) })
	found = slices.CompactFunc(found, func(a, b *ConfigError) bool { return slices.Equal(a.Path, b.Path) })
	var errs []error
	for _, e := range found {
		errs = append(errs, e)
	}
	return errors.Join(errs...)
}

func (p Provider) validate(s setting) {
	oneOf(s.at("api"), "api", string(p.API), wire.APIs()...)
	oneOf(s.at("cap_field"), "field", p.CapField, wire.CapFields()...)
	oneOf(s.at("vendor"), "vendor", p.Vendor, vendors.Names()...)

	p.validateAddress(s)
	for i, path := range p.Passthrough {
		s.at("passthrough", strconv.Itoa(i)).check(strings.HasPrefix(path, "/"), "must begin with /, as in /audio")
	}
	if p.Proxy != "" {
		s.at("proxy").url(p.Proxy, "http", "https", "socks5", "socks5h")
	}

	p.validateHeaders(s)
	p.validateCredentials(s)
}

func (p Provider) validateAddress(s setting) {
	oneOf(s.at("cloud"), "cloud", string(p.Cloud), host.Clouds()...)
	base := s.at("base_url")
	if p.BaseURL == "" {
		base.check(p.Cloud != "", "is required, as in https://api.openai.com/v1")
	} else {
		u := base.url(p.BaseURL, "http", "https")
		if u == nil {
			return
		}
		base.check(u.User == nil, "must not hold a user or password; use api_key or headers")
		base.check(u.Fragment == "", `must not hold a "#"`)
	}
	for _, problem := range host.Check(p.forHost()) {
		s.at(problem.Setting).fail("%s", problem.Text)
	}
}

func (p Provider) validateHeaders(s setting) {
	const (
		badName  = "a header's name may hold only letters, digits and marks such as - and _"
		badValue = "must not hold a line break or another control character"
	)
	s.at("api_key").check(isHeaderValue(p.APIKey), badValue)
	s.at("auth_header").check(p.AuthHeader == "" || isHeaderName(p.AuthHeader), badName)
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		// A bad name stays out of the path: it may be a whole header line, secret and all.
		if s.at("headers").check(isHeaderName(name), badName) {
			s.at("headers", name).check(isHeaderValue(p.Headers[name]), badValue)
			s.at("headers", name).check(!seen[strings.ToLower(name)], "is set twice, in different letter case")
			seen[strings.ToLower(name)] = true
		}
	}
}

// isHeaderName reports whether name is a token of RFC 9110, section 5.6.2.
func isHeaderName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return r <= ' ' || r > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, r)
	})
}

func isHeaderValue(v string) bool {
	return !strings.ContainsFunc(v, func(r rune) bool { return r != '\t' && unicode.IsControl(r) })
}

func (p Provider) validateCredentials(s setting) {
	s.at("api_key_file").check(p.APIKey == "" || p.APIKeyFile == "", "cannot be used together with api_key")
	if p.Credentials == nil {
		return
	}
	s.check(p.APIKey == "" && p.APIKeyFile == "", "has both Credentials and a key")
	if cloud := Cloud(p.Credentials.Cloud()); cloud != p.Cloud {
		s.at("cloud").fail("must be %s, which is what its Credentials are for", cloud)
	}
}

func (r Route) validate(s setting, c *Config) {
	oneOf(s.at("order"), "order", r.Order, OrderListed, OrderCheapest, OrderBalanced)
	oneOf(s.at("stream"), "mode", r.Stream, StreamLive, StreamWhole)
	s.at("models").check(len(r.Models) > 0, "a route needs at least one model")
	for i, name := range r.Models {
		item := s.at("models", strconv.Itoa(i))
		item.check(name != "", "must not be empty")
		item.check(!prefix.Is(name), "%q cannot be part of a route; name a model", name)
		item.check(!slices.Contains(r.Models[:i], name), "%q is listed twice", name)
		_, isModel := c.Models[name]
		_, isRoute := c.Routes[name]
		if !isModel && !isRoute {
			oneOf(item, "model", name, slices.Concat(slices.Sorted(maps.Keys(c.Models)), slices.Sorted(maps.Keys(c.Routes)))...)
		}
	}
}

func (k Client) validate(s setting, c Config) {
	k.Limits.validate(s.at("limits"), Limits{}, Limits{})
	s.at("limits", "group").check(k.Limits.Group == "", "is for models; a client's limits are its own")
	oneOf(s.at("top_priority"), "priority", k.TopPriority, High, Normal, Low)
	known := []string{wildcard}
	known = slices.AppendSeq(known, maps.Keys(c.Routes))
	known = slices.AppendSeq(known, maps.Keys(c.Models))
	slices.Sort(known)
	known = slices.Compact(known)
	for i, name := range k.Routes {
		oneOf(s.at("routes", strconv.Itoa(i)), "route or model", name, known...)
	}
	if b := k.Budget; b != nil {
		s.at("budget", "usd").check(b.USD > 0 && b.USD <= maxDollars, "must be above 0 and at most %d", maxDollars)
		s.at("budget", "per").check(b.Per != "", "is required: day or month")
		oneOf(s.at("budget", "per"), "period", b.Per, Day, Month)
	}
}

// validate checks p, which inherits from defaults and gets the limits of its group from shared.
func (p Policy) validate(s setting, defaults Policy, shared Limits) {
	p.Limits.validate(s.at("limits"), defaults.Limits, shared)
	p.Retry.validate(s.at("retry"))
	p.Breaker.validate(s.at("breaker"), defaults.Breaker)
	s.at("hedge", "budget").check(isShare(p.Hedge.Budget), "must be above 0 and at most 1")
	for i, r := range p.Rules {
		r.validate(s.at("rules", strconv.Itoa(i)))
	}
}

// validate blames a burst above rpm on whoever states that burst or, if it is a default that is
// sound in itself, on whoever states that rpm.
func (l Limits) validate(s setting, defaults, shared Limits) {
	effect := layer(defaults, l, shared)
	burst := value(effect.Burst)
	rpm := value(effect.RPM)
	defaultsAreSound := value(defaults.RPM) <= 0 || burst <= *defaults.RPM
	switch {
	case rpm <= 0 || burst <= rpm:
	case value(l.Burst) == burst:
		s.at("burst").fail("must not be above rpm, which is %d", rpm)
	case value(l.RPM) == rpm && value(defaults.Burst) == burst && defaultsAreSound:
		s.at("rpm").fail("is below the burst of %d under defaults; set a lower burst here", burst)
	}
}

func (r Retry) validate(s setting) {
	s.at("multiplier").check(r.Multiplier == nil || *r.Multiplier >= 1, "must be at least 1")
	if d, err := time.ParseDuration(string(r.Jitter)); err == nil {
		s.at("jitter").check(d >= 0, "must not be negative")
	} else {
		oneOf(s.at("jitter"), "jitter", r.Jitter, JitterNone, JitterFull, JitterProportional, "a duration such as 500ms")
	}
}

func (b Breaker) validate(s setting, defaults Breaker) {
	if !b.textbook() && !defaults.textbook() {
		const idle = "has no effect without consecutive_failures or failure_rate"
		s.at("window").check(b.Window == nil, idle)
		s.at("open_for").check(b.OpenFor == nil, idle)
		s.at("half_open_calls").check(b.HalfOpenCalls == nil, idle)
	}
	s.at("consecutive_failures").check(isPositive(b.ConsecutiveFailures), "must be at least 1; to turn the breaker off, set disabled")
	s.at("failure_rate").check(isShare(b.FailureRate), "must be above 0 and at most 1, as in 0.5 for half")
	s.at("window").check(isPositive(b.Window) && value(b.Window) <= maxBreakerWindow, "must be from 1 to %d calls", maxBreakerWindow)
	s.at("open_for").check(isPositive(b.OpenFor), "must be above 0")
	s.at("half_open_calls").check(isPositive(b.HalfOpenCalls), "must be at least 1")
}

// isShare and isPositive also hold of a setting that is not given.
func isShare(p *float64) bool { return p == nil || *p > 0 && *p <= 1 }

func isPositive[T int | time.Duration](p *T) bool { return p == nil || *p > 0 }

func (r Rule) validate(s setting) {
	s.check(r.Status != 0 || r.Code != "" || r.Text != "", "a rule needs a status, a code or a text to match")
	s.at("status").check(r.Status == 0 || r.Status >= 100 && r.Status <= 599, "must be an HTTP status, from 100 to 599")
	verdict := s.at("verdict")
	verdict.check(r.Verdict != "", "is required")
	verdict.check(r.Verdict != OK && r.Verdict != Abandoned, "a rule cannot give the verdict %q", r.Verdict)
	oneOf(verdict, "verdict", r.Verdict, Transient, ServerFault, Stalled, Throttled, Exhausted, TooLarge, CallerFault)
}
