package drill

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/clock"
	"github.com/weir/weir/internal/config"
	"github.com/weir/weir/internal/dashboard"
	"github.com/weir/weir/weirtest"
)

// showConfig is the gateway of weir demo --serve. Its providers are in memory.
const showConfig = `
defaults: {timeouts: {first_token: 5s, attempt: 10s}}
providers:
  east: {base_url: "http://east/v1"}
  west: {base_url: "http://west/v1", api: anthropic}
models:
  large: {provider: east, price: {input: 2, output: 8}}
  small: {provider: east, price: {input: 0.4, output: 1.6}, limits: {concurrency: 20}, fallback: search}
  spare: {provider: west, price: {input: 3, output: 15}}
  "*": {provider: east, price: {input: 2, output: 8}, fallback: chat}
routes:
  chat: {models: [large, spare]}
  search: {models: [small, spare]}
`

// states are what a provider of the show can be switched to.
var states = []struct {
	name   string
	script weirtest.Script
	quota  weirtest.Quota
}{
	{name: "healthy", quota: weirtest.Quota{RPM: 1200}},
	{name: "flaky", script: weirtest.Always(weirtest.Status(503)).Share(0.25, 1).Or(weirtest.Always(weirtest.ErrorAfter(0)).Share(0.05, 2))},
	{name: "rationed", quota: weirtest.Quota{RPM: 240, Burst: 8}},
	{name: "down", script: weirtest.Always(weirtest.Status(503))},
	{name: "no credit", script: weirtest.Always(weirtest.NoCredit())},
}

// Show is simulated providers with switches, and traffic for them. It is safe for concurrent use.
type Show struct {
	providers hosts
	mu        sync.Mutex // guards switches
	switches  []dashboard.Switch
}

// NewShow returns a Show, and the settings of a gateway in front of it.
func NewShow() (*Show, config.File, error) {
	s := &Show{providers: hosts{}}
	var names []string
	for _, state := range states {
		names = append(names, state.name)
	}
	for i, name := range []string{"east", "west"} {
		s.providers[name] = weirtest.New(weirtest.Config{OutputTokens: 120, FirstToken: 400 * time.Millisecond, TokensPerSecond: 90, Spread: 0.3, Seed: uint64(i)})
		s.switches = append(s.switches, dashboard.Switch{Name: name, States: names})
		s.Flip(name, "healthy")
	}
	f, err := config.Parse("the demo", []byte(showConfig), nil)
	f.Base = s.providers
	return s, f, err
}

// List returns the switches.
func (s *Show) List() []dashboard.Switch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.switches)
}

// Flip sets a provider's state, and reports whether there are such.
func (s *Show) Flip(name, state string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.switches, func(s dashboard.Switch) bool { return s.Name == name })
	for _, to := range states {
		if to.name == state && i >= 0 {
			s.switches[i].State = state
			s.providers[name].SetScript(to.script)
			s.providers[name].SetQuota(to.quota)
			return true
		}
	}
	return false
}

// Run sends about six calls a second through t until ctx ends.
func (s *Show) Run(ctx context.Context, t *weir.Transport) {
	var wg sync.WaitGroup
	defer wg.Wait()
	for (clock.Clock{}).Sleep(ctx, time.Duration(rand.ExpFloat64()*float64(time.Second)/6)) {
		client, route := "support-bot", "chat"
		if rand.IntN(3) == 0 {
			client, route = "search-team", "search"
		}
		a := Arrival{Input: 200 + rand.IntN(2000), Output: 20 + rand.IntN(100), Stream: route == "chat"}
		wg.Go(func() { fetch(t, a.Request(weir.WithClient(ctx, client), route)) })
	}
}
