//go:build unix

package e2e

import (
	"context"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/weirtest"
)

// Under load, one replica of three is killed and then Redis freezes. No call to a live replica is lost.
func TestReplicasSurviveAKillAndAFreeze(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t, testenv.FreePort(t))
	provider := weirtest.New(weirtest.Config{FirstToken: 100 * time.Millisecond, Quota: weirtest.Quota{RPM: 3000, Burst: 100, Hints: weirtest.Silent}})
	server := httptest.NewServer(provider)
	defer server.Close()

	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	var replicas []*process
	var answered [3]atomic.Int64
	for range 3 {
		replicas = append(replicas, serve(t, `
redis: {url: %q}
defaults: {timeouts: {connect: %v}}
providers: {p: {base_url: %q}}
models: {m: {provider: p, limits: {rpm: 3000, concurrency: 6}}}`, redis.URL(), connectTimeout, server.URL))
	}
	for n := range 3 * 8 {
		wg.Go(func() {
			for i := n % 3; ctx.Err() == nil; answered[i].Add(1) {
				if status, reply := replicas[i].chat("m"); status != 200 {
					if i != 2 {
						t.Errorf("replica %d: status %d: %s", i, status, reply)
					}
					return
				}
			}
		})
	}
	progress := func(live int) {
		t.Helper()
		for i := range live {
			goal := answered[i].Load() + 20
			testenv.Eventually(t, "each replica answers", func() bool { return answered[i].Load() >= goal })
		}
	}
	lastSaid := func(news, old string) {
		t.Helper()
		for _, p := range replicas[:2] {
			testenv.Eventually(t, news, func() bool { return strings.LastIndex(p.said(), news) > strings.LastIndex(p.said(), old) })
		}
	}

	progress(3)
	replicas[2].kill()
	progress(2)
	// A busy machine can make a replica lose Redis by itself, which must not be taken for the freeze.
	for _, p := range replicas[:2] {
		testenv.Eventually(t, "Redis is not lost", func() bool {
			said := p.said()
			return strings.LastIndex(said, "redis back") >= strings.LastIndex(said, "redis lost")
		})
	}
	if err := redis.Signal(syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	lastSaid("redis lost", "redis back")
	lines := strings.Count(replicas[0].said(), "redis")
	progress(2)
	if now := strings.Count(replicas[0].said(), "redis"); now != lines {
		t.Errorf("%d more lines about one incident", now-lines)
	}
	if err := redis.Signal(syscall.SIGCONT); err != nil {
		t.Fatal(err)
	}
	lastSaid("redis back", "redis lost")
	progress(2)
	t.Logf("%+v", provider.Stats())
}
