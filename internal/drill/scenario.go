package drill

import (
	"math"
	"time"

	"github.com/weir/weir/weirtest"
)

// surgeFactor is how many times the usual traffic arrives during a surge.
const surgeFactor = 10

// In an overload the provider allows this share of the traffic, and callers leave after this long.
const (
	overloadShare    = 2.0 / 3
	overloadPatience = 30 * time.Second
)

// slowFactor is how many times longer a slow provider takes.
const slowFactor = 15

// A scenario is one way for the first model to misbehave. The other models stay healthy.
type scenario struct {
	name  string
	story string // what happens, in the report's words

	// apply changes the first model's simulator, for traffic of so many calls a minute that lasts for span.
	apply func(c *weirtest.Config, rate float64, span time.Duration)

	// These shape the traffic.
	surge       bool // It is multiplied by surgeFactor for a while.
	allStreamed bool // Every call is streamed, where otherwise every second one is.
	impatient   bool // Callers leave after overloadPatience, if the plan's patience is longer.

	// These tell the diagnosis when a breaker is right to open.
	outage bool // The provider serves nothing for a while, so a breaker should open.
	flaky  bool // The provider still serves most calls, so a breaker should stay closed.

	// slow tells the diagnosis that late answers are the provider's doing, though it gives no error.
	slow bool
}

// scenarios are all the drills, in the order of the report.
var scenarios = []scenario{
	{
		name:  "surge",
		story: "Ten times the traffic, for a sixth of the time.",
		surge: true,
		apply: func(c *weirtest.Config, rate float64, _ time.Duration) {
			// A provider with no rate limit would not notice the surge, so it is given one.
			if c.Quota.RPM == 0 && c.Quota.TPM == 0 {
				c.Quota.RPM = max(1, int(3*rate))
			}
		},
	},
	{
		name:  "quota",
		story: "The provider allows about three quarters of the traffic, and sends no limit headers.",
		apply: func(c *weirtest.Config, rate float64, _ time.Duration) {
			c.Quota = weirtest.Quota{
				RPM:   max(1, int(math.Round(0.75*rate))),
				Burst: max(2, int(rate/20)), // three seconds of traffic
				Hints: weirtest.Silent,
			}
		},
	},
	{
		name:      "overload",
		story:     "The provider allows two thirds of the traffic, and callers hang up within 30 s.",
		impatient: true,
		apply: func(c *weirtest.Config, rate float64, _ time.Duration) {
			c.Quota = weirtest.Quota{
				RPM:   max(1, int(math.Round(overloadShare*rate))),
				Burst: max(2, int(rate/6)), // ten seconds of traffic
			}
		},
	},
	{
		name:  "flaky",
		story: "One call in five gets a 503.",
		flaky: true,
		apply: func(c *weirtest.Config, _ float64, _ time.Duration) {
			c.Script = weirtest.Always(weirtest.Status(503)).Share(0.2, 1)
		},
	},
	{
		name:   "outage",
		story:  "Every call gets a 503, for the middle third of the time.",
		outage: true,
		apply: func(c *weirtest.Config, _ float64, span time.Duration) {
			c.Script = weirtest.Always(weirtest.Status(503)).During(span/3, 2*span/3)
		},
	},
	{
		name:   "blackhole",
		story:  "Calls are taken and never answered, for the middle third of the time.",
		outage: true,
		apply: func(c *weirtest.Config, _ float64, span time.Duration) {
			c.Script = weirtest.Always(weirtest.BlackHole()).During(span/3, 2*span/3)
		},
	},
	{
		name:  "slow",
		story: "Answers take 15 times as long, with no error, for the middle third of the time.",
		slow:  true,
		apply: func(c *weirtest.Config, _ float64, span time.Duration) {
			c.Plan = func(call weirtest.Call, plan weirtest.Plan) weirtest.Plan {
				inMiddleThird := call.Elapsed >= span/3 && call.Elapsed < 2*span/3
				if inMiddleThird {
					plan.FirstToken *= slowFactor
					plan.Duration *= slowFactor
				}
				return plan
			}
		},
	},
	{
		name:        "cut",
		story:       "One stream in five ends early as if all were well, half of them after their first words.",
		allStreamed: true,
		apply: func(c *weirtest.Config, _ float64, _ time.Duration) {
			beforeContent := weirtest.Always(weirtest.EndAfter(0)).Share(0.1, 1)
			// This is asked only about the nine calls in ten that are left, so 11% of them is a tenth of all.
			afterContent := weirtest.Always(weirtest.EndAfter(10)).Share(0.11, 2)
			c.Script = beforeContent.Or(afterContent)
		},
	},
}

// Names returns the names of the drills.
func Names() []string {
	names := make([]string, len(scenarios))
	for i, s := range scenarios {
		names[i] = s.name
	}
	return names
}

// patience returns how long the scenario's callers wait, where the plan's would wait for so long.
func (s *scenario) patience(planned time.Duration) time.Duration {
	if s.impatient {
		return min(planned, overloadPatience)
	}
	return planned
}

// traffic returns the scenario's arrivals, taken from a trace at so many calls a minute to fill span.
func (s *scenario) traffic(trace []Arrival, rate float64, span time.Duration) []Arrival {
	var arrivals []Arrival
	if s.surge {
		arrivals = stretchWithSurge(trace, rate, span)
	} else {
		arrivals = Stretch(trace, rate, span)
	}
	for i := range arrivals {
		arrivals[i].Stream = s.allStreamed || i%2 == 0
	}
	return arrivals
}

// stretchWithSurge is like Stretch, but a surge begins after a third of span and lasts for a sixth of
// it. The surge is made by taking surgeFactor times its length from the trace and playing that part
// so many times faster. Whatever follows it moves up by the time saved.
func stretchWithSurge(trace []Arrival, rate float64, span time.Duration) []Arrival {
	start := span / 3
	length := span / 6
	taken := surgeFactor * length

	arrivals := Stretch(trace, rate, span-length+taken)
	for i := range arrivals {
		a := &arrivals[i]
		if a.At > start {
			spedUp := min(a.At-start, taken)
			a.At -= spedUp * (surgeFactor - 1) / surgeFactor
		}
	}
	return arrivals
}
