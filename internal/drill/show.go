package drill

import (
	"context"
	"math/rand/v2"
	"net/http"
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

// showCallsPerSecond is the mean rate of the show's traffic.
const showCallsPerSecond = 6

// A providerState is one position of a provider's switch. It replaces both the provider's script and
// its quota, so nothing lingers from the state before.
type providerState struct {
	name   string
	script weirtest.Script
	quota  weirtest.Quota
}

// providerStates are the positions of every switch, in the dashboard's order.
var providerStates = []providerState{
	{name: "healthy", quota: weirtest.Quota{RPM: 1200}},
	{
		name: "flaky",
		script: weirtest.Always(weirtest.Status(503)).Share(0.25, 1).
			Or(weirtest.Always(weirtest.ErrorAfter(0)).Share(0.05, 2)),
	},
	{name: "rationed", quota: weirtest.Quota{RPM: 240, Burst: 8}},
	{name: "down", script: weirtest.Always(weirtest.Status(503))},
	{name: "no credit", script: weirtest.Always(weirtest.NoCredit())},
}

// Show is the live demo: simulated providers, a switch for each that the dashboard flips, and endless
// traffic on the real clock. It is safe for concurrent use.
type Show struct {
	providers hosts // by the name of their switch; never changed after NewShow

	mu       sync.Mutex // guards switches, and keeps each in step with its provider
	switches []dashboard.Switch
}

// NewShow returns a Show whose providers are healthy, and the settings of a gateway in front of it.
func NewShow() (*Show, config.File, error) {
	var stateNames []string
	for _, state := range providerStates {
		stateNames = append(stateNames, state.name)
	}
	s := &Show{providers: hosts{}}
	for i, name := range []string{"east", "west"} {
		s.providers[name] = weirtest.New(weirtest.Config{
			OutputTokens:    120,
			FirstToken:      400 * time.Millisecond,
			TokensPerSecond: 90,
			Spread:          0.3,
			Seed:            uint64(i),
		})
		s.switches = append(s.switches, dashboard.Switch{Name: name, States: stateNames})
		s.Flip(name, "healthy")
	}
	file, err := config.Parse("the demo", []byte(showConfig), nil)
	file.Base = s.providers
	return s, file, err
}

// List returns a copy of the switches.
func (s *Show) List() []dashboard.Switch {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.switches)
}

// Flip puts the named provider in a state. It reports false if there is no such provider or state.
func (s *Show) Flip(name, state string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switchIndex := slices.IndexFunc(s.switches, func(sw dashboard.Switch) bool { return sw.Name == name })
	stateIndex := slices.IndexFunc(providerStates, func(ps providerState) bool { return ps.name == state })
	if switchIndex < 0 || stateIndex < 0 {
		return false
	}
	s.switches[switchIndex].State = state
	s.providers[name].SetScript(providerStates[stateIndex].script)
	s.providers[name].SetQuota(providerStates[stateIndex].quota)
	return true
}

// Run sends calls through t at random times until ctx ends, and then waits for those in flight.
func (s *Show) Run(ctx context.Context, t *weir.Transport) {
	var realClock clock.Clock
	var callers sync.WaitGroup
	defer callers.Wait()
	for {
		gap := time.Duration(rand.ExpFloat64() * float64(time.Second) / showCallsPerSecond)
		if !realClock.Sleep(ctx, gap) {
			return
		}
		req := showRequest(ctx)
		callers.Go(func() { fetch(t, req, Chat) })
	}
}

// showRequest returns a call of a random size. One in three is an unstreamed search, and the others
// are streamed chat from a different client.
func showRequest(ctx context.Context) *http.Request {
	a := Arrival{Input: 200 + rand.IntN(2000), Output: 20 + rand.IntN(100)}
	if rand.IntN(3) == 0 {
		return a.Request(weir.WithClient(ctx, "search-team"), "search")
	}
	a.Stream = true
	return a.Request(weir.WithClient(ctx, "support-bot"), "chat")
}
