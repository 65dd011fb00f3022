package drill

import (
	"math"
	"time"

	"github.com/weir/weir/weirtest"
)

// A scenario is one way for the first model to misbehave. The others stay healthy.
type scenario struct {
	name, story string
	// apply changes the first model's simulator, for traffic of a rate a minute that lasts so long.
	apply func(c *weirtest.Config, rate float64, span time.Duration)
	surge bool // the traffic is tenfold for a while
	// streams is how many calls in two are streamed.
	streams int
}

var scenarios = []scenario{
	{name: "surge", story: "Ten times the traffic, for a sixth of the time.", surge: true, streams: 1,
		apply: func(c *weirtest.Config, rate float64, _ time.Duration) {
			if c.Quota.RPM == 0 && c.Quota.TPM == 0 {
				c.Quota.RPM = max(1, int(3*rate))
			}
		}},
	{name: "quota", story: "The provider allows about three quarters of the traffic, and sends no limit headers.", streams: 1,
		apply: func(c *weirtest.Config, rate float64, _ time.Duration) {
			c.Quota = weirtest.Quota{RPM: max(1, int(math.Round(0.75*rate))), Burst: max(2, int(rate/20)), Hints: weirtest.Silent}
		}},
	{name: "flaky", story: "One call in five gets a 503.", streams: 1,
		apply: func(c *weirtest.Config, _ float64, _ time.Duration) {
			c.Script = weirtest.Always(weirtest.Status(503)).Share(0.2, 1)
		}},
	{name: "outage", story: "Every call gets a 503, for the middle third of the time.", streams: 1,
		apply: func(c *weirtest.Config, _ float64, span time.Duration) {
			c.Script = weirtest.Always(weirtest.Status(503)).During(span/3, 2*span/3)
		}},
	{name: "blackhole", story: "Calls are taken and never answered, for the middle third of the time.", streams: 1,
		apply: func(c *weirtest.Config, _ float64, span time.Duration) {
			c.Script = weirtest.Always(weirtest.BlackHole()).During(span/3, 2*span/3)
		}},
	{name: "cut", story: "One stream in five ends early as if all were well, half of them after their first words.", streams: 2,
		apply: func(c *weirtest.Config, _ float64, _ time.Duration) {
			c.Script = weirtest.Always(weirtest.EndAfter(0)).Share(0.1, 1).Or(weirtest.Always(weirtest.EndAfter(10)).Share(0.11, 2))
		}},
}

// Names returns the names of the drills.
func Names() (names []string) {
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	return names
}

// traffic returns the scenario's arrivals, taken from a trace.
func (s *scenario) traffic(trace []Arrival, rate float64, span time.Duration) []Arrival {
	from, length, extra := span/3, span/6, time.Duration(0)
	if s.surge {
		extra = 9 * length
	}
	arrivals := Stretch(trace, rate, span+extra)
	for i := range arrivals {
		a := &arrivals[i]
		if a.Stream = i%2 < s.streams; s.surge && a.At > from {
			a.At -= min(a.At-from, 10*length) * 9 / 10
		}
	}
	return arrivals
}
