package weirredis

import (
	"fmt"
	"testing"
	"time"

	"github.com/weir/weir/internal/admit"
)

// callsIn returns rules that allow so many calls in a period, or any number if that is zero.
func callsIn(calls float64, period time.Duration) *admit.Rules {
	rules := window(calls, period)
	rules.Concurrency = 0
	return rules
}

func TestTheLowestLimitBindsWhileItsReplicaIsAtWork(t *testing.T) {
	const low = 20
	b := newBench(t, 2)
	for _, high := range []float64{0, 1000} {
		l := b.ledgers(fmt.Sprint("q", high))
		rules := []*admit.Rules{callsIn(low, time.Minute), callsIn(high, time.Minute)}
		var granted [2]int
		for range 100 {
			for i := range l {
				if l[i].Take(b.now, rules[i], oneCall).Granted {
					granted[i]++
				}
			}
			b.pass(500*time.Millisecond, l...)
		}
		if granted[0]+granted[1] != low || granted[0] < low/4 {
			t.Errorf("under limits of %d and %v, the replicas made %v calls in a minute", low, high, granted)
		}

		// The replica with the lower limit stops.
		if firm := b.take(l[1], rules[1], false).Firm; firm > 10*time.Second {
			t.Errorf("the other is closed for %v", firm)
		}
		b.pass(10*time.Second, l[1])
		b.take(l[1], rules[1], true)
	}
}

func TestAReplicaWithNoLimitKeepsTheCount(t *testing.T) {
	b := newBench(t, 2)
	l := b.ledgers("q")
	limited, unlimited := callsIn(3, 24*time.Hour), callsIn(0, 24*time.Hour)
	b.take(l[0], limited, true)
	b.pass(time.Hour, l...)
	b.take(l[1], unlimited, true)

	client := clientOf(b.stores[0])
	seconds, err := client.Do(t.Context(), client.B().Ttl().Key(l[0].keys[0]).Build()).AsInt64()
	if err != nil || time.Duration(seconds)*time.Second < 24*time.Hour {
		t.Errorf("the day's count lasts %d s: %v", seconds, err)
	}
	b.take(l[0], limited, true)
	b.take(l[0], limited, false)
}
