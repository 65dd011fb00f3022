package weir

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestValidation(t *testing.T) {
	const secret = "sk-secret"
	defaults := func(p Policy) Config {
		return Config{Defaults: p, Models: map[string]Model{"a": {}, "b": {}}}
	}
	server := func(p Provider) Config { return Config{Providers: map[string]Provider{"p": p}} }
	limited := func(l Limits) Model { return Model{Policy: Policy{Limits: l}} }
	for _, tt := range []struct {
		name   string
		config Config
		want   []string // the start of each line
	}{
		{"numbers", Config{MaxBody: -1, Models: map[string]Model{"m": {
			Price:  &Price{Input: math.NaN(), Output: math.Inf(1), CacheRead: new(-1.0)},
			Policy: Policy{Timeouts: Timeouts{Idle: new(-time.Second)}},
		}}}, []string{
			"max_body: must not be negative",
			"models.m.price.cache_read: must not be negative",
			"models.m.price.input: must be a finite number",
			"models.m.price.output: must be a finite number",
			"models.m.timeouts.idle: must not be negative",
		}},
		{"a bad default is reported once", defaults(Policy{Retry: Retry{Multiplier: new(-2.0), Jitter: "ful"}}), []string{
			`defaults.retry.jitter: unknown jitter "ful"; did you mean "full"?`,
			"defaults.retry.multiplier: must be at least 1",
		}},
		{"no such cloud", server(Provider{Cloud: "bedrok"}), []string{`providers.p.cloud: unknown cloud "bedrok"; did you mean "bedrock"?`}},
		{"no cloud", server(Provider{BaseURL: "http://h/v1", Region: "eu", Project: "p"}), []string{
			"providers.p.project: has no effect", "providers.p.region: has no effect",
		}},
		{"bedrock", server(Provider{Cloud: Bedrock, API: Gemini, Region: "example.org/"}), []string{
			"providers.p.api: must be anthropic or openai", "providers.p.region: must name an AWS region",
		}},
		{"vertex", server(Provider{Cloud: Vertex}), []string{
			"providers.p.api: is required", "providers.p.project: must be the ID", "providers.p.region: must name a Vertex location",
		}},
		{"azure", server(Provider{Cloud: Azure, Region: "eastus"}), []string{
			"providers.p.base_url: is required on azure", "providers.p.region: has no effect",
		}},
		{"no version", server(Provider{Cloud: Azure, BaseURL: "https://r/anthropic/"}), []string{"providers.p.base_url: must have no path, or"}},
		{"a cloud's bad URL", server(Provider{Cloud: Vertex, BaseURL: "https://%" + secret}), []string{"providers.p.base_url: is not a valid URL"}},
		{"no room for one body", Config{MaxBuffered: 1 << 20}, []string{"max_buffered: must be at least max_body"}},
		{"negative jitter", defaults(Policy{Retry: Retry{Jitter: "-1s"}}), []string{"defaults.retry.jitter: must not be negative"}},
		{"breaker ranges", defaults(Policy{Breaker: Breaker{
			ConsecutiveFailures: new(0), FailureRate: new(50.0), Window: new(0), OpenFor: new(time.Duration(0)), HalfOpenCalls: new(0),
		}}), []string{
			"defaults.breaker.consecutive_failures: must be at least 1",
			"defaults.breaker.failure_rate: must be above 0 and at most 1",
			"defaults.breaker.half_open_calls: must be at least 1",
			"defaults.breaker.open_for: must be above 0",
			"defaults.breaker.window: must be from 1",
		}},
		{"no textbook form", defaults(Policy{Breaker: Breaker{OpenFor: new(time.Minute)}}), []string{"defaults.breaker.open_for: has no effect"}},
		{"rules", defaults(Policy{Rules: []Rule{
			{Verdict: Transient}, {Status: 42, Verdict: OK}, {Code: "c"}, {Text: "t", Verdict: "throtled"}, {Status: 400, Verdict: Abandoned},
		}}), []string{
			"defaults.rules.0: a rule needs",
			"defaults.rules.1.status: must be an HTTP status",
			`defaults.rules.1.verdict: a rule cannot give the verdict "ok"`,
			"defaults.rules.2.verdict: is required",
			`defaults.rules.3.verdict: unknown verdict "throtled"; did you mean "throttled"?`,
			`defaults.rules.4.verdict: a rule cannot give the verdict "abandoned"`,
		}},
		{"default burst", defaults(Policy{Limits: Limits{RPM: new(4), Burst: new(5)}}), []string{"defaults.limits.burst: must not be above rpm, which is 4"}},
		{"inherited burst", Config{
			Defaults: Policy{Limits: Limits{Burst: new(5)}},
			Models:   map[string]Model{"low": limited(Limits{RPM: new(4)}), "high": limited(Limits{RPM: new(5)})},
		}, []string{"models.low.limits.rpm: is below the burst of 5"}},
		{"burst in a group", Config{Models: map[string]Model{
			"a": limited(Limits{Group: "g", RPM: new(4)}), "b": limited(Limits{Group: "g", Burst: new(5)}), "c": limited(Limits{Group: "g"}),
		}}, []string{"models.b.limits.burst: must not be above rpm, which is 4"}},
		{"references", Config{
			Providers: map[string]Provider{"openai": {BaseURL: "http://127.0.0.1"}},
			Models:    map[string]Model{"gpt": {Provider: "opnai", Fallback: "zzz"}, "*": {}, "": {}},
			Routes:    map[string]Route{"chat": {Models: []string{"gpt", "gpt", "*", "gtp", ""}, Order: "cheapst"}, "none": {}},
		}, []string{
			"models: a name must not be empty",
			`models.gpt.fallback: unknown route "zzz"; choose from chat, none`,
			`models.gpt.provider: unknown provider "opnai"; did you mean "openai"?`,
			`routes.chat.models.1: "gpt" is listed twice`,
			`routes.chat.models.2: "*" cannot be part of a route`,
			`routes.chat.models.3: unknown model "gtp"; did you mean "gpt"?`,
			"routes.chat.models.4: must not be empty",
			`routes.chat.order: unknown order "cheapst"; did you mean "cheapest"?`,
			"routes.none.models: a route needs at least one model",
		}},
		{"provider words", server(Provider{API: "OpenAI", Vendor: "opnai"}), []string{
			`providers.p.api: unknown api "OpenAI"; did you mean "openai"?`,
			"providers.p.base_url: is required",
			`providers.p.vendor: unknown vendor "opnai"; did you mean "openai"?`,
		}},
		{"schemes", server(Provider{BaseURL: secret, Proxy: "ftp://u:" + secret + "@h"}), []string{
			"providers.p.base_url: must begin with http:// or https://",
			"providers.p.proxy: must begin with http:// or",
		}},
		{"hosts", server(Provider{BaseURL: "https:///v1", Proxy: "http://u:" + secret + "@h:port"}), []string{
			"providers.p.base_url: has no host",
			"providers.p.proxy: is not a valid URL",
		}},
		{"credentials in the URL", server(Provider{BaseURL: "https://u:" + secret + "@h"}), []string{"providers.p.base_url: must not hold a user"}},
		{"headers", server(Provider{BaseURL: "https://h", APIKey: secret + "\n", AuthHeader: "Bearer " + secret, Headers: map[string]string{
			"Authorization: " + secret: "", "X-A": secret + "\r\n", "X-B": "1", "x-b": "2",
		}}), []string{
			"providers.p.api_key: must not hold a line break",
			"providers.p.auth_header: a header's name",
			"providers.p.headers: a header's name",
			"providers.p.headers.X-A: must not hold a line break",
			"providers.p.headers.x-b: is set twice",
		}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			_, err := tt.config.Resolve()
			if _, ok := errors.AsType[*ConfigError](err); !ok {
				t.Fatalf("error = %v, want a ConfigError", err)
			}
			if !slices.EqualFunc(strings.Split(err.Error(), "\n"), tt.want, strings.HasPrefix) {
				t.Errorf("got:\n%v\nwant:\n%s", err, strings.Join(tt.want, "\n"))
			}
			if strings.Contains(err.Error(), secret) {
				t.Errorf("the secret is in %q", err)
			}
		})
	}
}
