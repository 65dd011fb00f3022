package weirredis

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/valkey-io/valkey-go"

	"github.com/weir/weir/internal/admit"
	"github.com/weir/weir/internal/wire/ratelimit"
	"github.com/weir/weir/internal/wire/vendors"
)

// bench is ledgers in Redis whose clock the test sets, and which write only when it says so.
type bench struct {
	*testing.T
	stores []*Store
	now    time.Time
}

func newBench(t *testing.T, replicas int) *bench {
	// A real server's clock cannot be set, so the script is made to read the time from a key.
	original := ledgerScript
	ledgerScript = valkey.NewLuaScript(numbersSource + strings.Replace(ledgerSource, "redis.call('TIME')", "redis.call('HMGET', KEYS[1] .. ':clock', 's', 'us')", 1))
	t.Cleanup(func() { ledgerScript = original })

	b := &bench{T: t, now: time.Unix(1_800_000_000, 0)}
	url := server(t)
	for range replicas {
		s := open(t, url, Options{})
		stopBackground(t, s)
		b.stores = append(b.stores, s)
	}
	return b
}

// pass lets time pass for a quota, after which the living ledgers renew their leases.
func (b *bench) pass(d time.Duration, living ...*ledger) {
	b.now = b.now.Add(d)
	client := clientOf(b.stores[0])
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
	if err := l.flush(); err != nil {
		b.Fatal(err)
	}
}

// ledgers returns each replica's ledger of a quota.
func (b *bench) ledgers(quota string) (all []*ledger) {
	for _, s := range b.stores {
		all = append(all, s.Ledger(quota).(*ledger))
	}
	b.pass(0, all...)
	return all
}

// randomRules sets about a third of the meters, and a limit on slots half of the time.
func randomRules(random *rand.Rand) *admit.Rules {
	rules := &admit.Rules{Concurrency: random.IntN(2) * (1 + random.IntN(5)), Version: 1}
	units := [admit.NumMeters]admit.Unit{
		admit.Calls, admit.Calls, admit.Tokens, admit.Requests, admit.Tokens,
		admit.Requests, admit.Tokens, admit.Tokens, admit.InputTokens, admit.OutputTokens,
	}
	for i, unit := range units {
		m := &rules.Meters[i]
		m.Unit = unit
		if random.IntN(3) != 0 {
			continue
		}
		m.Limit = float64(5 + random.IntN(60))
		if unit >= admit.Tokens {
			m.Limit *= 100
			m.Spare = float64(random.IntN(50))
		}
		m.Period = time.Minute << (2 * random.IntN(2))
		m.Burst = math.Ceil(m.Limit * (0.1 + 0.9*random.Float64()))
		m.Window = random.IntN(2) == 0
	}
	return rules
}

// randomAmendment ends an attempt. It has no receipt yet.
func randomAmendment(random *rand.Rand) admit.Amendment {
	a := admit.Amendment{Release: true, Refused: random.IntN(8) == 0, Drain: random.IntN(8) == 0}
	a.Delta[admit.Tokens] = float64(random.IntN(200) - 100)
	if a.Refused {
		a.Delta[admit.Requests] = -1
		a.Pause = 3 * time.Second
	}
	i := random.IntN(ratelimit.NumAllowances)
	a.Read[i] = random.IntN(2) == 0
	a.Remaining[i] = float64(random.IntN(500))
	return a
}

// sameAnswer reports whether Redis gave the answer of admit.Memory, apart from rounding and polling.
func sameAnswer(got, want admit.Answer) bool {
	near := func(a, b time.Duration) bool { return (a - b).Abs() < 2*time.Millisecond }
	if got.Granted != want.Granted || !near(got.Firm, want.Firm) {
		return false
	}
	// Redis has a replica ask again within a second, unless the wait is firm.
	if want.Wait != 0 && !near(got.Wait, max(want.Firm, min(want.Wait, time.Second))) {
		return false
	}
	if !sameAmounts(got.Used, want.Used) {
		return false
	}
	if !want.Granted {
		return true
	}
	return sameAmounts(got.Receipt.Spent, want.Receipt.Spent) && got.Receipt.InFlight == want.Receipt.InFlight
}

func sameAmounts(got, want [admit.NumMeters]float64) bool {
	return slices.EqualFunc(got[:], want[:], func(a, b float64) bool { return math.Abs(a-b) < 0.01 })
}

// One suite for both ledgers: whatever is asked of them, they give the same answers.
func TestLedgersAgree(t *testing.T) {
	type receipts struct{ memory, remote admit.Receipt }
	b := newBench(t, 1)
	var granted, denied int
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 1))
		rules := randomRules(random)
		memory := new(admit.Memory)
		remote := b.ledgers("q" + strconv.Itoa(int(seed)))[0]
		var inFlight []receipts
		for step := range 120 {
			b.pass(time.Duration(random.IntN(2)*random.IntN(4000))*time.Millisecond, remote)
			if len(inFlight) > 0 && random.IntN(5) < 2 {
				a := randomAmendment(random)
				a.Receipt = inFlight[0].memory
				memory.Amend(b.now, rules, a)
				a.Receipt = inFlight[0].remote
				remote.Amend(b.now, rules, a)
				b.flush(remote)
				inFlight = inFlight[1:]
				continue
			}
			cost := admit.CostOf(vendors.Count{Total: 100 + random.IntN(300), Input: random.IntN(300), Output: random.IntN(100)})
			want := memory.Take(b.now, rules, cost)
			got := remote.Take(b.now, rules, cost)
			if !sameAnswer(got, want) {
				t.Fatalf("seed %d, step %d:\n Redis %+v\nmemory %+v", seed, step, got, want)
			}
			if want.Granted {
				granted++
				inFlight = append(inFlight, receipts{memory: want.Receipt, remote: got.Receipt})
			} else {
				denied++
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
	l := b.ledgers("q")
	rules := &admit.Rules{Concurrency: 1}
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
	l := b.ledgers("q")
	rules := &admit.Rules{Concurrency: 1}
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
	l := b.ledgers("q")
	learned := &admit.Rules{Version: 7, Guess: admit.Guess{Rate: 1}}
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

// exhaust makes every call that the window allows, and checks that one more is refused.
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
	l := b.ledgers("q")[0]
	rules := window(5, time.Minute)
	client := clientOf(b.stores[0])
	b.exhaust(l, rules)
	if err := client.Do(t.Context(), client.B().Del().Key(l.keys[2]).Build()).Error(); err != nil {
		t.Fatal(err)
	}
	b.pass(2*time.Minute, l)
	b.exhaust(l, rules)
}

func TestLosingRedisDoesNotReopenASpentDay(t *testing.T) {
	b := newBench(t, 1)
	l := b.ledgers("q")[0]
	rules := window(10, 24*time.Hour)
	b.exhaust(l, rules)
	l.link.lost.Store(true)
	b.now = time.Now().Add(12 * time.Hour)
	b.take(l, rules, false)
	b.now = b.now.Add(13 * time.Hour)
	b.take(l, rules, true)
}
