package admit

import (
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// line is a queue that numbers its own arrivals.
type line struct {
	queue
	arrivals uint64
	hurried  bool // of those who join next
}

func newLine() *line { return &line{queue: newQueue()} }

// join adds n alike waiters, and returns the last.
func (l *line) join(n int, class Class, caller string, weight, tokens float64) (last *waiter) {
	for range n {
		l.arrivals++
		last = &waiter{Ask: Ask{
			Likely:  Cost{Calls: 1, Tokens: tokens},
			Bytes:   10,
			Class:   class,
			Caller:  caller,
			Weight:  weight,
			Place:   l.arrivals,
			Hurried: l.hurried,
		}}
		// Multiplying by a prime scatters the deadlines, so that their order is not that of arrival.
		last.deadline = time.Unix(int64(l.arrivals*7919%1000), 0)
		l.add(last)
	}
	return last
}

// next serves the head of the queue and returns it.
func (l *line) next() *waiter {
	w := l.head(time.Time{})
	l.serve(w)
	return w
}

func TestSharesFollowWeightsInTokens(t *testing.T) {
	l := newLine()
	l.join(2000, Normal, "bulk", 1, 5000)
	l.join(20000, Normal, "chat", 1, 100)
	l.join(20000, Normal, "paid", 3, 700)
	got := map[string]float64{}
	total := 0.0
	for range 10000 {
		w := l.next()
		got[w.Caller] += w.Likely[Tokens]
		total += w.Likely[Tokens]
	}
	for caller, want := range map[string]float64{"bulk": 0.2, "chat": 0.2, "paid": 0.6} {
		if share := got[caller] / total; math.Abs(share-want) > 0.005 {
			t.Errorf("%s got %.3f of the tokens, want %.1f", caller, share, want)
		}
	}
}

func TestLowerClassesGetOneTurnInTwenty(t *testing.T) {
	l := newLine()
	for class := range numClasses {
		l.join(1000, class, "", 1, 10)
	}
	if l.head(time.Time{}).Class != High {
		t.Error("high is not first")
	}
	var turns [numClasses]int
	for range 1000 {
		turns[l.next().Class]++
	}
	if turns[Normal] < 45 || turns[Normal] > 50 || turns[Low] < 45 || turns[Low] > 50 {
		t.Errorf("turns of 1000: %v", turns)
	}
}

func TestNewcomersCannotStarveALargeRequest(t *testing.T) {
	l := newLine()
	l.join(1, Normal, "large", 1, 100_000)
	second := l.join(1, Normal, "large", 1, 100_000)
	for i := 0; second.queued(); i++ {
		l.join(1, Normal, strconv.Itoa(i), 1, 100)
		l.next()
		if i > 2000 {
			t.Fatal("still waiting after twice its own size has been served")
		}
	}
}

func TestARetryKeepsItsPlace(t *testing.T) {
	l := newLine()
	l.join(5, Normal, "", 1, 10)
	retry := l.next()
	if ahead := l.ahead(&retry.Ask); ahead[Calls] != 0 {
		t.Errorf("%v calls are ahead of it", ahead[Calls])
	}
	if ahead := l.ahead(&Ask{Class: Normal, Place: 6}); ahead[Calls] != 4 {
		t.Errorf("%v calls are ahead of a newcomer", ahead[Calls])
	}
	l.add(retry)
	if l.head(time.Time{}) != retry {
		t.Error("it is not at the head")
	}
}

func TestAStandingFlowServesItsHurriedWaitersNewestFirst(t *testing.T) {
	l := newLine()
	l.join(3, Normal, "", 1, 10)
	l.hurried = true
	last := l.join(3, Normal, "", 1, 10)
	other := l.join(2, Normal, "other", 1, 10)
	l.stand(&last.Ask)
	if l.victim(&Ask{Class: Normal, Place: 99, Hurried: true}).Place != 4 {
		t.Error("the oldest hurried waiter should give way to a newcomer")
	}

	var order []uint64
	for l.len() > 0 {
		order = append(order, l.next().Place)
	}
	// The other caller has every second turn, in order. The rest alternate between hurried and patient.
	if want := []uint64{6, 7, 1, other.Place, 5, 2, 4, 3}; !slices.Equal(order, want) {
		t.Errorf("served %v, want %v", order, want)
	}
}

func TestVictim(t *testing.T) {
	l := newLine()
	l.join(1, Normal, "small", 1, 10)
	bulk := l.join(5, Normal, "bulk", 1, 10)
	low := l.join(2, Low, "", 1, 10)
	if l.victim(&Ask{Class: High}) != low {
		t.Error("the newest of the lowest class should give way to a higher class")
	}
	if l.victim(&Ask{Class: Low, Place: 99}) != nil {
		t.Error("nobody should give way to a newcomer of the lowest class")
	}
	l.remove(low)
	l.remove(l.victim(&Ask{Class: Normal}))
	if l.victim(&Ask{Class: Normal, Caller: "small", Place: 99}) != bulk {
		t.Error("within a class, the longest flow should give way")
	}
	if l.victim(&Ask{Class: Normal, Caller: "bulk", Place: 99}) != nil {
		t.Error("nobody should give way to the longest flow")
	}
}

func TestQueueTotalsMatchItsWaiters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := newLine()
		var waiting []*waiter
		t.Repeat(map[string]func(*rapid.T){
			"join": func(t *rapid.T) {
				class := Class(rapid.IntRange(0, 2).Draw(t, "class"))
				caller := rapid.StringMatching("[a-d]").Draw(t, "caller")
				tokens := rapid.Float64Range(0, 1e6).Draw(t, "tokens")
				l.hurried = rapid.Bool().Draw(t, "hurried")
				waiting = append(waiting, l.join(1, class, caller, 1, tokens))
			},
			"stand": func(t *rapid.T) {
				if l.len() > 0 {
					l.stand(&rapid.SampledFrom(waiting).Draw(t, "waiter").Ask)
				}
			},
			"serve": func(*rapid.T) {
				if l.len() > 0 {
					l.next()
				}
			},
			"leave": func(t *rapid.T) {
				if l.len() > 0 {
					if w := rapid.SampledFrom(waiting).Draw(t, "waiter"); w.queued() {
						l.remove(w)
					}
				}
			},
			// rapid runs the action with no name after each of the others.
			"": func(t *rapid.T) {
				n := 0
				for _, w := range waiting {
					if w.queued() {
						n++
					}
				}
				if l.len() != n || l.bytes != int64(10*n) || (l.head(time.Time{}) == nil) != (n == 0) {
					t.Fatalf("%d waiting, but the queue has %d and %d bytes", n, l.len(), l.bytes)
				}
				for i := range l.classes {
					if c := &l.classes[i]; c.waiting == 0 && len(c.flows) > 0 {
						t.Fatal("an empty class remembers callers")
					}
				}
			},
		})
	})
}

func BenchmarkQueue(b *testing.B) {
	for _, n := range []int{100, 100_000} {
		b.Run(strconv.Itoa(n), func(b *testing.B) {
			l := newLine()
			for i := range n {
				l.join(1, Class(i%3), strconv.Itoa(i%(n/10)), 1, 100)
			}
			for b.Loop() {
				w := l.next()
				l.join(1, w.Class, w.Caller, 1, 100)
			}
		})
	}
}

// BenchmarkStandingQueue has 100,000 hurried calls wait at a gate. One operation is an arrival, with its
// estimate and its shedding, and a turn.
func BenchmarkStandingQueue(b *testing.B) {
	const waiting, callers = 100_000, 100
	g := newGate(Limits{RPM: 60_000})
	g.dispatching = true // The benchmark takes the turns itself.
	now := time.Now()
	a := ask(100, time.Hour)
	a.Hurried = true
	arrive := func() {
		a.Place++
		a.Caller = strconv.Itoa(int(a.Place % callers))
		g.enqueueLocked(now, a)
		g.queue.stand(&a)
	}
	for range waiting {
		arrive()
	}
	for b.Loop() {
		arrive()
		g.queue.serve(g.queue.head(now))
	}
	if g.queue.len() != waiting {
		b.Fatalf("%d are waiting", g.queue.len())
	}
}
