package weirredis

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/breaker"
	"github.com/weir/weir/internal/spend"
	"github.com/weir/weir/internal/testenv"
)

// distant is a client whose commands each take a round trip.
type distant struct {
	valkey.Client
	roundTrip atomic.Int64
}

func (d *distant) Do(ctx context.Context, command valkey.Completed) valkey.ValkeyResult {
	time.Sleep(time.Duration(d.roundTrip.Load()))
	return d.Client.Do(ctx, command)
}

// openDistant returns a Store on virtual time that has had time to measure its round trip.
func openDistant(t *testing.T, roundTrip time.Duration) (*Store, *distant) {
	s := openVirtual(t, newVirtualRedis(t), Options{})
	d := &distant{Client: clientOf(s)}
	d.roundTrip.Store(int64(roundTrip))
	s.link.client.Store(new(valkey.Client(d)))
	time.Sleep(5 * time.Second)
	return s, d
}

func useOnce(l admit.Ledger, rules *admit.Rules) {
	answer := l.Take(time.Now(), rules, oneCall)
	l.Amend(time.Now(), rules, admit.Amendment{Receipt: answer.Receipt, Release: true})
}

func TestRejoiningEndsUnderTraffic(t *testing.T) {
	for roundTrip, quotas := range map[time.Duration]int{35 * time.Millisecond: 3 * maxParallel, 70 * time.Millisecond: 1, 150 * time.Millisecond: 1} {
		t.Run(fmt.Sprint(roundTrip), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, d := openDistant(t, roundTrip)
				rules := &admit.Rules{Concurrency: 100}
				var ledgers []admit.Ledger
				for i := range quotas {
					ledgers = append(ledgers, s.Ledger(fmt.Sprint(i)))
				}
				d.roundTrip.Store(int64(time.Second))
				useOnce(ledgers[0], rules)
				if !s.link.lost.Load() {
					t.Fatal("the stall went unnoticed")
				}
				d.roundTrip.Store(int64(roundTrip))
				for began := time.Now(); s.link.lost.Load(); time.Sleep(20 * time.Millisecond) {
					if time.Since(began) > 3*time.Second {
						t.Fatal("Redis is still lost")
					}
					for _, l := range ledgers {
						useOnce(l, rules)
					}
					s.Settle("k", time.Now(), 0, 1)
				}
			})
		})
	}
}

func TestTheRequestTimeoutFollowsTheRoundTrip(t *testing.T) {
	const ms = time.Millisecond
	for roundTrip, want := range map[time.Duration]time.Duration{ms: 90 * ms, 50 * ms: 150 * ms, 150 * ms: 250 * ms} {
		synctest.Test(t, func(t *testing.T) {
			s, d := openDistant(t, roundTrip)
			d.roundTrip.Store(int64(time.Second))
			began := time.Now()
			useOnce(s.Ledger("q"), &admit.Rules{Concurrency: 1})
			if took := time.Since(began); took != want {
				t.Errorf("with Redis %v away, a stall cost %v, want %v", roundTrip, took, want)
			}
		})
	}
}

func TestWhatWaitsToBeWrittenIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openVirtual(t, newVirtualRedis(t), Options{})
		stopBackground(t, s)
		s.link.setLost(errTimeout)
		rules := &admit.Rules{Concurrency: 1}
		for i := range maxPendingInAll/maxPending + 1 {
			l := s.Ledger(fmt.Sprint(i))
			for range maxPending + 1 {
				useOnce(l, rules)
			}
		}
		waiting := 0
		for l := range s.active {
			waiting += len(l.pending)
		}
		if waiting != maxPendingInAll {
			t.Errorf("%d amendments wait, want %d", waiting, maxPendingInAll)
		}
	})
}

func TestSpendThatTimedOutIsSavedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		redis := newVirtualRedis(t)
		s := openVirtual(t, redis, Options{})
		d := &distant{Client: clientOf(s)}
		d.roundTrip.Store(int64(3 * time.Second))
		s.link.client.Store(new(valkey.Client(d)))
		now := time.Now()
		s.Take("k", now, spend.Day, 30, 100)
		s.Settle("k", now, 30, 20)
		time.Sleep(10 * time.Second)

		other := openVirtual(t, redis, Options{})
		other.Take("k", now, spend.Day, 0, 100)
		if got := other.Total("k", now, spend.Day); got != 20 {
			t.Errorf("Redis has %d, want 20", got)
		}
	})
}

func TestCloseSaysHowMuchWasNotSaved(t *testing.T) {
	const cent = 1e9
	port := testenv.FreePort(t)
	redis := testenv.StartRedis(t, port)
	joined := open(t, redis.URL(), Options{})
	joined.Settle("k", time.Now(), 0, 100*cent)
	testenv.Eventually(t, "it is saved", func() bool { return len(joined.unsaved()) == 0 })
	_ = redis.Kill()
	testenv.Eventually(t, "the loss is noticed", joined.link.lost.Load)
	neverJoined := open(t, redis.URL(), Options{})
	for _, s := range []*Store{joined, neverJoined} {
		s.Settle("k", time.Now(), 0, 25*cent)
		if err := s.Close(); err == nil || !strings.HasPrefix(err.Error(), "$0.25 ") {
			t.Errorf("got %v, want the 25 cents named", err)
		}
	}
}

// startSentinel returns a sentinel with a password, which watches a primary under the name "main".
func startSentinel(t *testing.T, primary *testenv.Redis) *testenv.Redis {
	port := testenv.FreePort(t)
	dir := t.TempDir()
	file := filepath.Join(dir, "sentinel.conf")
	settings := fmt.Sprintf("bind 127.0.0.1\nport %s\ndir %q\nrequirepass sesame\n"+
		"sentinel monitor main 127.0.0.1 %s 1\nsentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 5000\n", port, dir, primary.Port)
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("redis-server", file, "--sentinel")
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return &testenv.Redis{Process: cmd.Process, Port: port}
}

func TestSentinel(t *testing.T) {
	primary := testenv.StartRedis(t, testenv.FreePort(t), "--repl-diskless-sync-delay", "0")
	standby := testenv.StartRedis(t, testenv.FreePort(t), "--replicaof", "127.0.0.1", primary.Port)
	testenv.Eventually(t, "the standby follows", func() bool {
		return strings.Contains(standby.Command("info", "replication"), "master_link_status:up")
	})
	sentinel := startSentinel(t, primary)
	testenv.Eventually(t, "the sentinel knows the standby", func() bool {
		return strings.Contains(sentinel.Command("-a", "sesame", "sentinel", "replicas", "main"), "master-link-status\nok")
	})
	url := sentinel.URL() + "?master_set=main&sentinel_password="
	if _, err := openURL(url+"planted", Options{}, generousTimeouts); err == nil || strings.Contains(err.Error(), "planted") {
		t.Errorf("with a wrong password: %v", err)
	}

	s := open(t, url+"sesame", Options{})
	now := time.Now()
	if !s.Take("k", now, spend.Day, 10, 100) || s.link.lost.Load() {
		t.Fatal("the primary was not found")
	}
	_ = primary.Kill()
	testenv.Eventually(t, "the loss is noticed", s.link.lost.Load)
	s.Settle("k", now, 10, 7)
	testenv.Eventually(t, "it is back", func() bool { return !s.link.lost.Load() })
	direct := open(t, standby.URL(), Options{})
	testenv.Eventually(t, "the new primary has the spend", func() bool { return direct.Total("k", now, spend.Day) == 7 })
}

// loseToAStall has a call wait for Redis in vain. Redis stays too slow to be rejoined.
func loseToAStall(t *testing.T, s *Store, d *distant) {
	t.Helper()
	d.roundTrip.Store(int64(time.Second))
	useOnce(s.Ledger("q"), &admit.Rules{Concurrency: 1})
	if !s.link.lost.Load() {
		t.Fatal("the stall went unnoticed")
	}
}

func TestRejoiningNeedsTimeToSpare(t *testing.T) {
	for roundTrip, wantLost := range map[time.Duration]bool{180 * time.Millisecond: false, 195 * time.Millisecond: true} {
		synctest.Test(t, func(t *testing.T) {
			s, d := openDistant(t, roundTrip)
			loseToAStall(t, s, d)
			d.roundTrip.Store(int64(roundTrip))
			time.Sleep(10 * time.Second)
			if lost := s.link.lost.Load(); lost != wantLost {
				t.Errorf("with Redis %v away, lost is %v, want %v", roundTrip, lost, wantLost)
			}
		})
	}
}

func TestRejoiningTellsNoStaleNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		redis := newVirtualRedis(t)
		s, other := openVirtual(t, redis, Options{}), openVirtual(t, redis, Options{})
		d := &distant{Client: clientOf(s)}
		s.link.client.Store(new(valkey.Client(d)))
		opened := breaker.Change{To: breaker.Open, For: time.Minute}

		loseToAStall(t, s, d)
		s.Tell("while-lost", opened)
		d.roundTrip.Store(0)
		time.Sleep(5 * time.Second)
		s.Tell("once-back", opened)
		time.Sleep(time.Second)

		for name, want := range map[string]bool{"while-lost": false, "once-back": true} {
			if _, heard := other.Heard(name); heard != want {
				t.Errorf("%s: heard is %v, want %v", name, heard, want)
			}
		}
	})
}
