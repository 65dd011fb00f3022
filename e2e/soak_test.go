//go:build unix

package e2e

import (
	"context"
	"flag"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

var soakRounds = flag.Int("soak", 1, "rounds of the soak of replicas, each of about 15 s")

const (
	soakPhase    = 3 * time.Second
	soakRPM      = 1200
	soakBudget   = 0.5  // dollars, of the client "thrifty"
	soakPerToken = 1e-3 // dollars for a token of output

	soakConcurrency = 6
	// soakMostInFlight is the bound in docs/replicas.md. At the moment that Redis is lost, one replica
	// may hold every slot, and the other two begin to use their thirds.
	soakMostInFlight = soakConcurrency + 2*soakConcurrency/3
)

// Each model has a provider of its own, so that each client's bill can be read from one.
const soakConfig = `
redis: {url: "redis://%s"}
admin_key: admin
max_body: 1MiB
max_buffered: 16MiB
defaults: {timeouts: {connect: %v}, queue: {max_wait: %ds}}
providers: {paced: {base_url: %q}, capped: {base_url: %q}}
models:
  paced: {provider: paced, max_tokens: 20, price: {input: 0, output: 1000}, limits: {rpm: %d, concurrency: %d}}
  capped: {provider: capped, max_tokens: 20, price: {input: 0, output: 1000}}
clients:
  busy: {key: busy, budget: {usd: 100000, per: month}}
  thrifty: {key: thrifty, budget: {usd: %v, per: month}}`

// soak is three gateways that share a Redis 30 ms away, which has a standby.
type soak struct {
	*testing.T
	primary, standby *testenv.Redis
	relay            *relay
	replicas         []*process

	paced, capped       *weirtest.Provider
	pacedURL, cappedURL string
	maxWait             int // seconds; each reload changes it

	answered, refused atomic.Int64
}

func newSoak(t *testing.T) *soak {
	t.Setenv("GOMEMLIMIT", "96MiB")
	s := &soak{T: t, maxWait: 120}
	s.primary = testenv.StartRedis(t, testenv.FreePort(t), "--repl-diskless-sync-delay", "0")
	s.standby = testenv.StartRedis(t, testenv.FreePort(t), "--repl-diskless-sync-delay", "0", "--replicaof", "127.0.0.1", s.primary.Port)
	s.relay = newRelay(t, s.primary.Port, 30*time.Millisecond)
	// The provider's bucket holds five seconds of calls, for those that a busy machine bunches.
	quota := weirtest.Quota{RPM: soakRPM, Burst: soakRPM / 12, Hints: weirtest.Silent}
	s.paced, s.pacedURL = provide(t, weirtest.Config{FirstToken: 50 * time.Millisecond, Quota: quota})
	s.capped, s.cappedURL = provide(t, weirtest.Config{FirstToken: 50 * time.Millisecond})
	for range 3 {
		dir := t.TempDir()
		s.configure(dir)
		s.replicas = append(s.replicas, start(t, dir, "serve", "--listen", "127.0.0.1:0").listening(t))
	}
	testenv.Eventually(t, "all are in the fleet", s.allInFleet)
	time.Sleep(time.Second) // Each learns of the others at its next heartbeat.
	return s
}

func (s *soak) configure(dir string) {
	write(s.T, dir, "next.yaml", soakConfig, s.relay.address, connectTimeout, s.maxWait, s.pacedURL, s.cappedURL, soakRPM, soakConcurrency, soakBudget)
	if err := os.Rename(filepath.Join(dir, "next.yaml"), filepath.Join(dir, "weir.yaml")); err != nil {
		s.Fatal(err)
	}
}

func (s *soak) allInFleet() bool { return s.primary.Command("zcard", "weir:1:{fleet}:replicas") == "3" }

func (s *soak) waitUntilJoined() {
	for _, p := range s.replicas {
		testenv.Eventually(s, "each replica has joined", func() bool {
			said := p.said()
			return strings.LastIndex(said, "redis back") >= strings.LastIndex(said, "redis lost")
		})
	}
	testenv.Eventually(s, "all are in the primary's fleet", s.allInFleet)
}

// keepCalling makes one call after another. Only the thrifty client may be refused, and only with a 429.
func (s *soak) keepCalling(ctx context.Context, p *process, client, model string, pause time.Duration) {
	body := `{"model":"` + model + `","max_tokens":20,"messages":[{"role":"user","content":"` + strings.Repeat("word ", 10_000) + `"}]}`
	for ctx.Err() == nil {
		status, reply := send(p.url+"/v1/chat/completions", body, "Authorization", "Bearer "+client)
		switch {
		case status == http.StatusOK && gjson.Get(reply, "choices.0.finish_reason").Exists():
			s.answered.Add(1)
		case status == http.StatusTooManyRequests && client == "thrifty":
			s.refused.Add(1)
		default:
			s.Errorf("%s got status %d: %s", client, status, reply)
			return
		}
		time.Sleep(pause)
	}
}

func (s *soak) failOver() {
	testenv.Eventually(s, "the standby follows", func() bool {
		return strings.Contains(s.standby.Command("info", "replication"), "master_link_status:up")
	})
	testenv.Eventually(s, "the failover begins", func() bool { return s.primary.Command("failover") == "OK" })
	testenv.Eventually(s, "the standby leads", func() bool { return strings.HasPrefix(s.standby.Command("role"), "master") })
	s.primary, s.standby = s.standby, s.primary
	s.relay.port.Store(new(s.primary.Port))
}

func (s *soak) stall() {
	if err := s.primary.Signal(syscall.SIGSTOP); err != nil {
		s.Fatal(err)
	}
	time.Sleep(soakPhase)
	if err := s.primary.Signal(syscall.SIGCONT); err != nil {
		s.Fatal(err)
	}
}

func (s *soak) reload() {
	s.maxWait++
	for _, p := range s.replicas {
		before := strings.Count(p.said(), "reloaded")
		s.configure(p.Dir)
		_ = p.Process.Signal(syscall.SIGHUP)
		testenv.Eventually(s, "it reloads", func() bool { return strings.Count(p.said(), "reloaded") > before })
	}
}

// wantSpent waits until every replica shows what the provider has billed a client.
func (s *soak) wantSpent(client string, provider *weirtest.Provider) (billed float64) {
	billed = float64(provider.Stats().OutputTokens) * soakPerToken
	for _, p := range s.replicas {
		testenv.Eventually(s, "the spend of "+client+" is what was billed", func() bool {
			_, status := send(p.url+"/status", "", "Authorization", "Bearer admin")
			spent := gjson.Get(status, `clients.#(client=="`+client+`").budget.spent`).Float()
			return math.Abs(spent-billed) < soakPerToken/2
		})
	}
	return billed
}

func TestSoakOfReplicas(t *testing.T) {
	s := newSoak(t)
	began := time.Now()
	ctx, stop := context.WithCancel(t.Context())
	var callers sync.WaitGroup
	defer callers.Wait()
	defer stop()
	for _, p := range s.replicas {
		for range 6 {
			callers.Go(func() { s.keepCalling(ctx, p, "busy", "paced", 0) })
		}
		callers.Go(func() { s.keepCalling(ctx, p, "thrifty", "capped", 500*time.Millisecond) })
	}
	for range *soakRounds {
		for _, trouble := range []func(){s.reload, s.failOver, s.stall} {
			trouble()
			time.Sleep(soakPhase)
			s.waitUntilJoined()
		}
	}
	stop()
	callers.Wait()
	s.waitUntilJoined()

	paced := s.paced.Stats()
	capped := s.capped.Stats()
	t.Logf("in %v, %d answered and %d refused; paced: %+v", time.Since(began), s.answered.Load(), s.refused.Load(), paced)
	if calls := paced.Calls + capped.Calls; int64(calls) != s.answered.Load() {
		t.Errorf("the providers got %d calls for %d answers", calls, s.answered.Load())
	}
	if paced.Refused > 0 || paced.PeakInFlight > soakMostInFlight {
		t.Errorf("the quota was passed: %+v", paced)
	}
	s.wantSpent("busy", s.paced)
	billed := s.wantSpent("thrifty", s.capped)
	if billed == 0 || billed > soakBudget {
		t.Errorf("$%v was billed on a budget of $%v", billed, soakBudget)
	}
}
