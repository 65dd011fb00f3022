package weir

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weir/weir/internal/wire/vendors"
)

func mustResolve(t rapid.TB, c Config) Config {
	t.Helper()
	r, err := c.Resolve()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func nilFields(v reflect.Value) (names []string) {
	for f, field := range v.Fields() {
		if field.Kind() == reflect.Struct {
			names = append(names, nilFields(field)...)
		} else if field.Kind() == reflect.Pointer && field.IsNil() {
			names = append(names, f.Name)
		}
	}
	return names
}

func TestResolveFillsDefaults(t *testing.T) {
	r := mustResolve(t, Config{
		Providers: map[string]Provider{"p": {BaseURL: "https://api.openai.com/v1", Pool: Pool{Wait: new(time.Duration(0))}}},
		Models:    map[string]Model{"m": {Provider: "p", Price: &Price{Input: 2, CacheRead: new(0.0)}}},
		Routes:    map[string]Route{"r": {Models: []string{"m"}}},
	})
	unset := []string{
		"MaxTokens", "Concurrency", "RPM", "Burst", "RPD", "TPM", "FirstToken",
		"ConsecutiveFailures", "FailureRate", "Window", "OpenFor", "HalfOpenCalls", "After", "Budget",
	}
	wantNil := func(v any, want []string) {
		if got := nilFields(reflect.ValueOf(v)); !slices.Equal(got, want) {
			t.Errorf("nil in %T: %v, want %v", v, got, want)
		}
	}
	wantNil(r.Defaults, unset)
	wantNil(r.Models["m"], slices.Concat([]string{"Weight", "Params"}, unset))
	p := r.Providers["p"]
	if p.API != OpenAI || p.Vendor != vendors.Of("api.openai.com").Name || !*p.StreamUsage || *p.Pool.Wait != 0 || *p.Pool.IdleConnections != 256 {
		t.Errorf("provider = %+v", p)
	}
	if price := r.Models["m"].Price; *price.CacheRead != 0 || *price.CacheWrite != 2 {
		t.Errorf("cache prices = %v and %v, want 0 and 2", *price.CacheRead, *price.CacheWrite)
	}
	if r.Routes["r"].Order != OrderListed || r.MaxBody != 64<<20 || r.MaxReply != 128<<20 {
		t.Errorf("resolved = %+v", r)
	}
}

func TestResolveInherits(t *testing.T) {
	rules := []Rule{{Status: 418, Verdict: Transient}}
	retries := func(p Policy) any { return [2]int{*p.Retry.MaxRetries, *p.Retry.BeforeFallback} }
	breaker := func(p Policy) any { return p.Breaker }
	ruleCount := func(p Policy) any { return len(p.Rules) }
	for _, tt := range []struct {
		name          string
		defaults, own Policy
		get           func(Policy) any
		want          any
	}{
		{"one setting at a time", Policy{Retry: Retry{MaxRetries: new(7)}}, Policy{Retry: Retry{BeforeFallback: new(2)}}, retries, [2]int{7, 2}},
		{"no retries means none before a fallback", Policy{}, Policy{Retry: Retry{MaxRetries: new(0)}}, retries, [2]int{0, 0}},
		{"that follows the model's own count", Policy{Retry: Retry{MaxRetries: new(0)}}, Policy{Retry: Retry{MaxRetries: new(4)}}, retries, [2]int{4, 1}},
		{"rules", Policy{Rules: rules}, Policy{}, ruleCount, 1},
		{"an empty list of rules replaces them", Policy{Rules: rules}, Policy{Rules: []Rule{}}, ruleCount, 0},
		{
			"a textbook breaker",
			Policy{Breaker: Breaker{FailureRate: new(0.5)}},
			Policy{Breaker: Breaker{Window: new(20)}},
			breaker,
			Breaker{Disabled: new(false), FailureRate: new(0.5), Window: new(20), OpenFor: new(30 * time.Second), HalfOpenCalls: new(1)},
		},
		{
			"not the other form's trigger",
			Policy{Breaker: Breaker{FailureRate: new(0.5), OpenFor: new(time.Minute)}},
			Policy{Breaker: Breaker{ConsecutiveFailures: new(3)}},
			breaker,
			Breaker{Disabled: new(false), ConsecutiveFailures: new(3), Window: new(10), OpenFor: new(time.Minute), HalfOpenCalls: new(1)},
		},
	} {
		r := mustResolve(t, Config{Defaults: tt.defaults, Models: map[string]Model{"m": {Policy: tt.own}}})
		if got := tt.get(r.Models["m"].Policy); !reflect.DeepEqual(got, tt.want) {
			t.Errorf("%s: got %+v, want %+v", tt.name, got, tt.want)
		}
	}
}

func TestResolveSharesLimitsInAGroup(t *testing.T) {
	r := mustResolve(t, Config{
		Defaults: Policy{Limits: Limits{RPM: new(10), Concurrency: new(8)}},
		Models: map[string]Model{
			"a":     {Policy: Policy{Limits: Limits{Group: "g", RPM: new(500), TPM: new(0)}, Queue: Queue{MaxRequests: new(5)}}},
			"b":     {Policy: Policy{Limits: Limits{Group: "g", RPM: new(300), TPM: new(9000)}}},
			"c":     {Policy: Policy{Limits: Limits{Group: "g"}}},
			"apart": {},
		},
	})
	want := Limits{Group: "g", RPM: new(300), TPM: new(9000), Concurrency: new(8)}
	for _, name := range []string{"a", "b", "c"} {
		if m := r.Models[name]; !reflect.DeepEqual(m.Limits, want) || *m.Queue.MaxRequests != 5 {
			t.Errorf("%s: rpm %d, tpm %d, queue %d", name, value(m.Limits.RPM), value(m.Limits.TPM), *m.Queue.MaxRequests)
		}
	}
	if l := r.Models["apart"].Limits; *l.RPM != 10 || l.TPM != nil {
		t.Errorf("outside the group: rpm %d, tpm %d", *l.RPM, value(l.TPM))
	}
}

func TestResolveLeavesItsInputAlone(t *testing.T) {
	build := func() Config {
		return Config{
			Providers: map[string]Provider{"p": {BaseURL: "http://127.0.0.1"}},
			Models:    map[string]Model{"m": {Price: &Price{Input: 1}, Policy: Policy{Deadline: new(time.Second)}}},
			Routes:    map[string]Route{"r": {Models: []string{"m"}}},
		}
	}
	c := build()
	m := mustResolve(t, c).Models["m"]
	*m.Deadline, *m.Price.CacheRead = time.Hour, 9
	if !reflect.DeepEqual(c, build()) {
		t.Errorf("the input became %+v", c)
	}
}

func TestResolveIsIdempotent(t *testing.T) {
	count := rapid.Ptr(rapid.IntRange(0, 3), true)
	policy := rapid.Custom(func(t *rapid.T) Policy {
		return Policy{
			Limits: Limits{
				Group: rapid.SampledFrom([]string{"", "g", "h"}).Draw(t, "group"),
				RPM:   count.Draw(t, "rpm"),
				Burst: rapid.SampledFrom([]*int{nil, nil, nil, new(0), new(1), new(2)}).Draw(t, "burst"),
			},
			Queue: Queue{MaxRequests: count.Draw(t, "max_requests")},
			Retry: Retry{MaxRetries: count.Draw(t, "max_retries"), BeforeFallback: count.Draw(t, "before_fallback")},
			Breaker: rapid.SampledFrom([]Breaker{
				{}, {Disabled: new(true)}, {ConsecutiveFailures: new(3)}, {FailureRate: new(0.5), Window: new(4)},
			}).Draw(t, "breaker"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		c := Config{Defaults: policy.Draw(t, "defaults"), Models: map[string]Model{}}
		for _, name := range []string{"a", "b", "c"} {
			c.Models[name] = Model{Policy: policy.Draw(t, name)}
		}
		once, err := c.Resolve()
		if err != nil {
			t.Skip(err)
		}
		if twice := mustResolve(t, once); !reflect.DeepEqual(once, twice) {
			t.Fatalf("once %+v\ntwice %+v", once, twice)
		}
	})
}
