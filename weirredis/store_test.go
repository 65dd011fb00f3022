package weirredis

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir"
	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/spend"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// replica returns a Transport on s whose models may each take so many calls a day.
func replica(t *testing.T, s *Store, provider http.RoundTripper, rpd int) *weir.Transport {
	policy := weir.Policy{
		Limits: weir.Limits{RPD: &rpd},
		// This is longer than a busy machine takes, and far shorter than the wait for a spent day's
		// next call, which is therefore refused at once.
		Queue: weir.Queue{MaxWait: new(5 * time.Minute)},
		Retry: weir.Retry{MaxRetries: new(0)},
	}
	transport, err := weir.New(weir.Config{Store: s, Base: provider, Defaults: policy})
	if err != nil {
		t.Fatal(err)
	}
	return transport
}

// call returns why a call failed, or "" if it did not.
func call(transport *weir.Transport, model string) string {
	req, _ := http.NewRequest(http.MethodPost, "http://provider/v1/chat/completions", strings.NewReader(`{"model":"`+model+`","messages":[]}`))
	req.Header.Set("Authorization", "Bearer sk-planted")
	resp, _ := transport.RoundTrip(req)
	defer resp.Body.Close()
	_, _ = io.Copy(io.Discard, resp.Body)
	return resp.Header.Get("X-Weir-Reason")
}

// wantShared has three replicas race for several quotas of 10 calls.
func wantShared(t *testing.T, url string, o Options) {
	t.Helper()
	o.OnChange = failIfLost(t)
	provider := weirtest.New(weirtest.Config{})
	var wg sync.WaitGroup
	for range 3 {
		transport := replica(t, open(t, url, o), provider, 10)
		for i := range 8 * 10 {
			wg.Go(func() { call(transport, fmt.Sprint("m", i%8)) })
		}
	}
	wg.Wait()
	if calls := provider.Stats().Calls; calls != 8*10 {
		t.Errorf("the provider got %d calls", calls)
	}
}

func TestSingleServer(t *testing.T) { wantShared(t, server(t), Options{}) }

func TestCluster(t *testing.T) {
	var nodes []*testenv.Redis
	for i, slots := range [][]string{{"0", "5460"}, {"5461", "10922"}, {"10923", "16383"}} {
		bus := testenv.FreePort(t)
		nodes = append(nodes, testenv.StartRedis(t, testenv.FreePort(t), "--cluster-enabled", "yes", "--cluster-port", bus))
		nodes[i].Command("cluster", "addslotsrange", slots[0], slots[1])
		nodes[0].Command("cluster", "meet", "127.0.0.1", nodes[i].Port, bus)
	}
	for _, node := range nodes {
		testenv.Eventually(t, "the cluster is up", func() bool { return strings.Contains(node.Command("cluster", "info"), "cluster_state:ok") })
	}
	wantShared(t, nodes[0].URL(), Options{})
	for _, node := range nodes {
		keys := node.Command("keys", "*")
		if !strings.Contains(keys, ":state") || strings.Count(keys, "weir:1:") != strings.Count(keys, "\n")+1 {
			t.Errorf("a node holds %q", keys)
		}
		for key := range strings.Lines(keys) {
			key = strings.TrimSpace(key)
			holdsCredential := strings.Contains(key+node.Command("hgetall", key), "planted")
			neverExpires := node.Command("ttl", key) == "-1"
			if holdsCredential || neverExpires {
				t.Errorf("%s holds a credential, or lasts for ever", key)
			}
		}
	}
}

func TestTLSAndPassword(t *testing.T) {
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	file := filepath.Join(t.TempDir(), "redis.pem")
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	if err := os.WriteFile(file, both, 0o600); err != nil {
		t.Fatal(err)
	}
	port := testenv.FreePort(t)
	testenv.StartRedis(t, port, "--port", "0", "--tls-port", port, "--tls-cert-file", file, "--tls-key-file", file, "--tls-auth-clients", "no", "--requirepass", "sesame")
	o := Options{TLS: &tls.Config{RootCAs: x509.NewCertPool()}}
	o.TLS.RootCAs.AddCert(source.Certificate())

	wantShared(t, "rediss://:sesame@127.0.0.1:"+port, o)
	for _, url := range []string{"rediss://:planted@127.0.0.1:" + port, "rediss://:planted@127.0.0.1:bad", "http://:planted@127.0.0.1"} {
		if _, err := openURL(url, o, generousTimeouts); err == nil || strings.Contains(err.Error(), "planted") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestBreakersAreShared(t *testing.T) {
	url := server(t)
	provider := weirtest.New(weirtest.Config{})
	stores := []*Store{open(t, url, Options{}), open(t, url, Options{})}
	a, b := replica(t, stores[0], provider, 0), replica(t, stores[1], provider, 0)
	// The hint outlasts the test, so that no probe is due.
	provider.SetScript(weirtest.Always(weirtest.NoCredit().WithHeader("Retry-After", "600")))
	call(a, "m")
	testenv.Eventually(t, "the other has heard", func() bool {
		stores[1].news.mu.RLock()
		defer stores[1].news.mu.RUnlock()
		return len(stores[1].heard) > 0
	})
	if reason, calls := call(b, "m"), provider.Stats().Calls; reason != "circuit_open" || calls != 1 {
		t.Errorf("the other replica said %q, after %d calls in all", reason, calls)
	}
}

func TestSpendIsShared(t *testing.T) {
	url := server(t)
	now := time.Now()
	var taken atomic.Int64
	var wg sync.WaitGroup
	stores := []*Store{open(t, url, Options{}), open(t, url, Options{}), open(t, url, Options{})}
	for _, s := range stores {
		for range 40 {
			wg.Go(func() {
				if s.Take("team {a}", now, spend.Day, 10, 500) {
					taken.Add(10)
					s.Settle("team {a}", now, 10, 10)
				}
			})
		}
	}
	wg.Wait()
	stores[0].Settle("team {a}", now, 0, 3)
	for _, s := range stores {
		s.Close()
	}
	later := open(t, url, Options{})
	testenv.Eventually(t, "a new replica knows the total", func() bool { return later.Total("team {a}", now, spend.Month) == taken.Load()+3 })
	if taken.Load() > 500 || taken.Load() == 0 || later.Take("team {a}", now, spend.Day, 498-taken.Load(), 500) {
		t.Errorf("%d of 500 was taken, or more could be", taken.Load())
	}
}

func TestWhatAnotherSetsAsideIsNotYetSpent(t *testing.T) {
	url := server(t)
	now := time.Now()
	a, b := open(t, url, Options{}), open(t, url, Options{})
	if !a.Take("k", now, spend.Day, 90, 100) || b.Take("k", now, spend.Day, 20, 100) || b.Total("k", now, spend.Day) != 0 {
		t.Errorf("the budget was passed, or %d was spent", b.Total("k", now, spend.Day))
	}
	// Another replica set 7 aside ten minutes ago, and has not been heard from since.
	client := clientOf(b)
	died := client.B().Hset().Key(b.link.prefix+"spend:{k}:"+spend.Day.Name(now)).FieldValue().FieldValue("dead", fmt.Sprint("1 7 7 ", now.Unix()-600)).Build()
	if err := client.Do(t.Context(), died).Error(); err != nil {
		t.Fatal(err)
	}
	if b.Take("k", now, spend.Day, 20, 100) || b.Total("k", now, spend.Day) != 7 {
		t.Errorf("%d was spent, want what the dead replica had set aside", b.Total("k", now, spend.Day))
	}
}

func TestAnEmptyRedisGetsSpendBack(t *testing.T) {
	port := testenv.FreePort(t)
	now := time.Now()
	redis := testenv.StartRedis(t, port)
	s := open(t, redis.URL(), Options{})
	s.Settle("k", now, 0, 90)
	known := func() bool {
		fresh := open(t, redis.URL(), Options{})
		defer fresh.Close()
		return !fresh.Take("k", now, spend.Month, 1, 0) && fresh.Total("k", now, spend.Month) == 90
	}
	testenv.Eventually(t, "it is written", known)
	_ = redis.Kill()
	testenv.Eventually(t, "the loss is noticed", s.link.lost.Load)
	testenv.StartRedis(t, port)
	testenv.Eventually(t, "it is back", func() bool { return !s.link.lost.Load() })
	if !known() {
		t.Error("the spend was forgotten")
	}
}

func TestLostAndBack(t *testing.T) {
	port := testenv.FreePort(t)
	redis := testenv.StartRedis(t, port)
	changes := make(chan error, 100)
	s := open(t, redis.URL(), Options{OnChange: func(err error) { changes <- err }})
	other := open(t, redis.URL(), Options{})
	testenv.Eventually(t, "both are counted", func() bool { return s.link.replicas.Load() == 2 })
	provider := weirtest.New(weirtest.Config{})
	transport := replica(t, s, provider, 20)
	calls := func(transport *weir.Transport, n int) int {
		for range n {
			call(transport, "m")
		}
		return provider.Stats().Calls
	}
	calls(transport, 4)

	_ = redis.Kill()
	if err := <-changes; err == nil {
		t.Fatal("no cause")
	}
	if got := calls(transport, 20); got != 4+8 {
		t.Errorf("%d calls, want 4 and half of the 16 left", got)
	}
	testenv.Eventually(t, "the other has noticed", other.link.lost.Load)
	testenv.StartRedis(t, port) // with no data
	if err := <-changes; err != nil || len(changes) > 0 {
		t.Fatalf("%v, and %d more changes", err, len(changes))
	}
	testenv.Eventually(t, "the other is back", func() bool { return !other.link.lost.Load() })
	if got := calls(replica(t, other, provider, 20), 5); got != 4+8 {
		t.Errorf("%d calls: what was spent meanwhile has been forgotten", got)
	}
}

// frozen is a client whose server never answers, and which heeds no deadline.
type frozen struct {
	valkey.Client
	thaw chan struct{}
}

func (f frozen) Do(context.Context, valkey.Completed) valkey.ValkeyResult {
	<-f.thaw
	return valkey.ValkeyResult{}
}

func TestAFrozenRedisDelaysOneRequestBriefly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openVirtual(t, newVirtualRedis(t), Options{})
		stopBackground(t, s)
		f := frozen{Client: clientOf(s), thaw: make(chan struct{})}
		defer close(f.thaw)
		s.link.client.Store(new(valkey.Client(f)))
		s.link.replicas.Store(3)

		l := s.Ledger("q")
		rules := &admit.Rules{Concurrency: 2}
		began := time.Now()
		first := l.Take(time.Now(), rules, oneCall)
		second := l.Take(time.Now(), rules, oneCall)
		if took := time.Since(began); !first.Granted || second.Granted || took > 100*time.Millisecond {
			t.Errorf("granted %t and %t in %v, want its one slot within 100 ms", first.Granted, second.Granted, took)
		}
	})
}

// The other tests choose their timeouts, so this one sees that Open gives the product's.
func TestOpenUsesTheProductsTimeouts(t *testing.T) {
	s, err := Open(server(t), Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	if got, want := s.link.timeouts, defaultTimeouts(); got != want {
		t.Errorf("the timeouts are %+v, want %+v", got, want)
	}
}
