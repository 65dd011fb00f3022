package schedule

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"
)

// figures are what the callers of one client felt in one scene.
type figures struct {
	answered float64 // percent of the calls
	// median and p95 are the seconds by which an answer came later than a healthy provider would have given
	// it. They are infinite if there was no answer, so that none cannot pass for quick.
	median, p95 float64
	inVain      float64 // percent of the billed calls that gave no caller an answer
	pace        float64 // answers a second while calls kept arriving; meaningless if all came at once
}

func (f figures) String() string {
	return fmt.Sprintf("%.1f%% answered, %.1f s median, %.1f s p95, %.1f%% in vain, %.1f a second",
		f.answered, f.median, f.p95, f.inVain, f.pace)
}

// measure sums up a scene's outcomes. A bill cannot be split by caller, so inVain is always that of all.
func measure(s scene, outcomes []outcome, billed int) figures {
	lastArrival := outcomes[len(outcomes)-1].At
	var calls, allAnswers, answersWhileArriving int
	var delays []float64
	for _, o := range outcomes {
		if o.answered {
			allAnswers++
		}
		if s.only != "" && o.caller.name != s.only {
			continue
		}
		calls++
		if !o.answered {
			continue
		}
		delays = append(delays, (o.took - o.usual).Seconds())
		if o.At+o.took <= lastArrival {
			answersWhileArriving++
		}
	}
	slices.Sort(delays)
	return figures{
		answered: percent(len(delays), calls),
		median:   quantile(delays, 0.5),
		p95:      quantile(delays, 0.95),
		inVain:   percent(billed-allAnswers, billed),
		pace:     float64(answersWhileArriving) / lastArrival.Seconds(),
	}
}

func percent(n, of int) float64 { return 100 * float64(n) / float64(of) }

func quantile(sorted []float64, q float64) float64 {
	if len(sorted) == 0 {
		return math.Inf(1)
	}
	return sorted[int(q*float64(len(sorted)-1))]
}

// average returns the mean of each figure.
func average(runs []figures) figures {
	var m figures
	n := float64(len(runs))
	for _, f := range runs {
		m.answered += f.answered / n
		m.median += f.median / n
		m.p95 += f.p95 / n
		m.inVain += f.inVain / n
		m.pace += f.pace / n
	}
	return m
}

func TestMeasure(t *testing.T) {
	ended := func(who caller, at, took time.Duration, answered bool) outcome {
		c := call{caller: who, usual: time.Second}
		c.At = at
		return outcome{call: c, took: took, answered: answered}
	}
	outcomes := []outcome{
		ended(patient, 0, 2*time.Second, true),
		ended(patient, 0, 4*time.Second, true),
		ended(patient, 0, 20*time.Second, true),
		ended(hangsUp, 0, time.Second, true),
		ended(patient, 10*time.Second, time.Second, false),
	}
	got := measure(scene{only: patient.name}, outcomes, 5)
	want := figures{answered: 75, median: 3, p95: 3, inVain: 20, pace: 0.2}
	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
