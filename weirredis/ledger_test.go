package weirredis

import (
	"context"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/testenv"
	"github.com/weir/weir/internal/wire/ratelimit"
	"github.com/weir/weir/internal/wire/vendors"
)

var realPatience = patience

func TestMain(m *testing.M) {
	patience = 20 * time.Second // a busy machine is not a lost Redis
	os.Exit(m.Run())
}

// server returns the URL of a real Redis or, where none is installed, of an imitation.
func server(t *testing.T) string {
	if _, err := exec.LookPath("redis-server"); err != nil && os.Getenv("WEIR_CI") == "" {
		return "redis://" + miniredis.RunT(t).Addr()
	}
	return testenv.StartRedis(t, testenv.FreePort(t)).URL()
}

func open(t *testing.T, url string, o Options) *Store {
	t.Helper()
	s, err := Open(url, o)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

// bench is ledgers in Redis whose clock the test sets, and which write only when it says so.
type bench struct {
	*testing.T
	stores []*Store
	now    time.Time
}

func newBench(t *testing.T, replicas int) *bench {
	script := ledgerScript
	ledgerScript = valkey.NewLuaScript(strings.Replace(ledgerSource, "redis.call('TIME')", "redis.call('HMGET', KEYS[1] .. ':clock', 's', 'us')", 1))
	t.Cleanup(func() { ledgerScript = script })
	b, url := &bench{T: t, now: time.Unix(1_800_000_000, 0)}, server(t)
	for range replicas {
		s := open(t, url, Options{})
		s.link.stop()
		s.link.running.Wait()
		t.Cleanup((*s.link.client.Load()).Close)
		b.stores = append(b.stores, s)
	}
	return b
}

// pass lets time pass for a quota, after which the living ledgers renew their leases.
func (b *bench) pass(d time.Duration, living ...*ledger) {
	b.now = b.now.Add(d)
	client := *b.stores[0].link.client.Load()
	set := client.B().Hset().Key(living[0].keys[0]+":clock").FieldValue().
		FieldValue("s", strconv.FormatInt(b.now.Unix(), 10)).FieldValue("us", strconv.Itoa(b.now.Nanosecond()/1000)).Build()
	if err := client.Do(context.Background(), set).Error(); err != nil {
		b.Fatal(err)
	}
	for _, l := range living {
		l.renewed = time.Time{}
		b.flush(l)
	}
}

func (b *bench) flush(l *ledger) {
	if err := l.flush(patience); err != nil {
		b.Fatal(err)
	}
}

func (b *bench) ledgers(quota string) (all []*ledger) {
	for _, s := range b.stores {
		all = append(all, s.Ledger(quota).(*ledger))
	}
	b.pass(0, all...)
	return all
}

func randomRules(dice *rand.Rand) *admit.Rules {
	r := &admit.Rules{Concurrency: dice.IntN(2) * (1 + dice.IntN(5)), Version: 1}
	units := [admit.NumMeters]admit.Unit{
		admit.Calls, admit.Calls, admit.Tokens, admit.Requests, admit.Tokens,
		admit.Requests, admit.Tokens, admit.Tokens, admit.InputTokens, admit.OutputTokens,
	}
	for i, unit := range units {
		m := &r.Meters[i]
		if m.Unit = unit; dice.IntN(3) == 0 {
			if m.Limit = float64(5 + dice.IntN(60)); unit >= admit.Tokens {
				m.Limit *= 100
				m.Spare = float64(dice.IntN(50))
			}
			m.Period = time.Minute << (2 * dice.IntN(2))
			m.Burst, m.Window = math.Ceil(m.Limit*(0.1+0.9*dice.Float64())), dice.IntN(2) == 0
		}
	}
	return r
}

// One suite for both ledgers: whatever is asked of them, they give the same answers.
func TestLedgersAgree(t *testing.T) {
	b := newBench(t, 1)
	granted, denied := 0, 0
	for seed := range uint64(25) {
		dice := rand.New(rand.NewPCG(seed, 1))
		rules, memory, remote := randomRules(dice), new(admit.Memory), b.ledgers("q" + strconv.Itoa(int(seed)))[0]
		var held [][2]admit.Receipt
		for step := range 120 {
			b.pass(time.Duration(dice.IntN(2)*dice.IntN(4000))*time.Millisecond, remote)
			if len(held) > 0 && dice.IntN(5) < 2 {
				a := admit.Amendment{Release: true, Refused: dice.IntN(8) == 0, Drain: dice.IntN(8) == 0}
				a.Delta[admit.Tokens], a.Delta[admit.Requests] = float64(dice.IntN(200)-100), -flag(a.Refused)
				a.Pause = time.Duration(flag(a.Refused)) * 3 * time.Second
				i := dice.IntN(ratelimit.NumAllowances)
				a.Read[i], a.Remaining[i] = dice.IntN(2) == 0, float64(dice.IntN(500))
				for i, l := range []admit.Ledger{memory, remote} {
					a.Receipt = held[0][i]
					l.Amend(b.now, rules, a)
				}
				b.flush(remote)
				held = held[1:]
				continue
			}
			cost := admit.CostOf(vendors.Count{Total: 100 + dice.IntN(300), Input: dice.IntN(300), Output: dice.IntN(100)})
			want, got := memory.Take(b.now, rules, cost), remote.Take(b.now, rules, cost)
			same := got.Granted == want.Granted && (got.Firm-want.Firm).Abs() < 2*time.Millisecond &&
				(want.Wait == 0 || (got.Wait-max(want.Firm, min(want.Wait, time.Second))).Abs() < 2*time.Millisecond)
			for i := range want.Used {
				same = same && math.Abs(got.Used[i]-want.Used[i]) < 0.01 && (!want.Granted || math.Abs(got.Receipt.Spent[i]-want.Receipt.Spent[i]) < 0.01)
			}
			if !same || want.Granted && got.Receipt.InFlight != want.Receipt.InFlight {
				t.Fatalf("seed %d, step %d:\n Redis %+v\nmemory %+v", seed, step, got, want)
			}
			if denied++; want.Granted {
				held, granted, denied = append(held, [2]admit.Receipt{want.Receipt, got.Receipt}), granted+1, denied-1
			}
		}
	}
	if granted < 300 || denied < 300 {
		t.Errorf("%d granted and %d denied: too few to prove much", granted, denied)
	}
}

var oneCall = admit.CostOf(vendors.Count{})

func (b *bench) take(l *ledger, rules *admit.Rules, want bool) admit.Answer {
	b.Helper()
	a := l.Take(b.now, rules, oneCall)
	if a.Granted != want {
		b.Fatalf("granted is %t", a.Granted)
	}
	return a
}

func TestADeadReplicasSlotsComeBack(t *testing.T) {
	b := newBench(t, 2)
	l, rules := b.ledgers("q"), &admit.Rules{Concurrency: 1}
	b.take(l[0], rules, true)
	for range 5 {
		b.pass(9*time.Second, l...)
		b.take(l[1], rules, false)
	}
	b.pass(11*time.Second, l[1])
	b.take(l[1], rules, true)
}

func TestReplicasTakeTurns(t *testing.T) {
	b := newBench(t, 2)
	l, rules := b.ledgers("q"), &admit.Rules{Concurrency: 1}
	a := b.take(l[0], rules, true)
	b.take(l[1], rules, false)
	l[0].Amend(b.now, rules, admit.Amendment{Receipt: a.Receipt, Release: true})
	b.take(l[0], rules, false)
	a = b.take(l[1], rules, true)

	l[1].Amend(b.now, rules, admit.Amendment{Receipt: a.Receipt, Release: true})
	b.pass(time.Second, l...) // the first has stopped asking
	b.take(l[1], rules, true)
}

func TestWhatOneLearnsAllKnow(t *testing.T) {
	b := newBench(t, 2)
	l, learned := b.ledgers("q"), &admit.Rules{Version: 7, Guess: admit.Guess{Rate: 1}}
	learned.Meters[admit.GuessedRequests] = admit.Rule{Unit: admit.Requests, Limit: 60, Period: time.Minute, Burst: 1}
	a := b.take(l[0], learned, true)
	if got := b.take(l[1], &admit.Rules{}, false).Learned; got == nil || got.Meters != learned.Meters || got.Guess.Rate != 1 {
		t.Errorf("learned %+v", got)
	}
	l[0].Amend(b.now, learned, admit.Amendment{Receipt: a.Receipt, Pause: time.Minute})
	b.flush(l[0])
	if firm := b.take(l[1], learned, false).Firm; firm != time.Minute {
		t.Errorf("paused for %v", firm)
	}
}

// window returns rules that allow so many calls in any period.
func window(calls float64, period time.Duration) *admit.Rules {
	r := &admit.Rules{Concurrency: 1}
	r.Meters[0] = admit.Rule{Unit: admit.Calls, Limit: calls, Burst: calls, Period: period, Window: true}
	return r
}

func (b *bench) exhaust(l *ledger, rules *admit.Rules) {
	b.Helper()
	for range int(rules.Meters[0].Limit) {
		l.Amend(b.now, rules, admit.Amendment{Receipt: b.take(l, rules, true).Receipt, Release: true})
	}
	b.take(l, rules, false)
}

func TestAPlaceInLineDoesNotOutlastItsLimit(t *testing.T) {
	b := newBench(t, 2)
	l := b.ledgers("q")
	b.exhaust(l[0], window(2, 24*time.Hour))
	b.take(l[1], window(1000, 24*time.Hour), true)
}

func TestAnEvictedWindowIsForgotten(t *testing.T) {
	b := newBench(t, 1)
	l, rules, client := b.ledgers("q")[0], window(5, time.Minute), *b.stores[0].link.client.Load()
	b.exhaust(l, rules)
	if err := client.Do(t.Context(), client.B().Del().Key(l.keys[2]).Build()).Error(); err != nil {
		t.Fatal(err)
	}
	b.pass(2*time.Minute, l)
	b.exhaust(l, rules)
}

func TestLosingRedisDoesNotReopenASpentDay(t *testing.T) {
	b := newBench(t, 1)
	l, rules := b.ledgers("q")[0], window(10, 24*time.Hour)
	b.exhaust(l, rules)
	l.link.lost.Store(true)
	b.now = time.Now().Add(12 * time.Hour)
	b.take(l, rules, false)
	b.now = b.now.Add(13 * time.Hour)
	b.take(l, rules, true)
}
