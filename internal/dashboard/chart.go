package dashboard

import "math"

// pointSlots is how many slots a point of a chart covers, which is ten seconds' worth.
const pointSlots = 5

// chart is series by name, each with a value for each point. "time" has the points' Unix seconds, and nil is a gap.
type chart map[string][]*float64

func (c chart) add(series string, value *float64) { c[series] = append(c[series], value) }

func (c chart) addNumber(series string, value float64) { c.add(series, &value) }

// eachPoint calls f with the slots of each point, after adding its time. The present slot is left out, since
// it is not over.
func eachPoint[T any](c chart, slots []slot[T], f func([]slot[T])) {
	for end := 1; end < len(slots); end++ {
		c.addNumber("time", float64(slots[end-1].until.Unix()))
		f(last(slots[:end], pointSlots))
	}
}

func callsChart(slots []slot[callCounts]) chart {
	c := chart{}
	eachPoint(c, slots, func(point []slot[callCounts]) {
		var ended, answered, firstTry float64
		for _, s := range point {
			ended += float64(s.counts.ended())
			answered += float64(s.counts.answered)
			firstTry += float64(s.counts.firstTry)
		}
		c.add("answered", percent(answered, ended))
		c.add("first_try", percent(firstTry, ended))
	})
	return c
}

// modelChart leaves out the cost if none of the total has a price, where a line at zero would look free.
func modelChart(slots []slot[modelCounts], total Cost) chart {
	c := chart{}
	eachPoint(c, slots, func(point []slot[modelCounts]) {
		attempts, cost := sum(point)
		c.addNumber("answered", float64(attempts.Answered))
		c.addNumber("unanswered", float64(attempts.all()-attempts.Answered))
		if total.Unpriced && total.USD == 0 {
			c.add("cost", nil)
		} else {
			c.addNumber("cost", cost.USD.Dollars())
		}

		state := &point[len(point)-1].counts
		c.addNumber("sent", float64(state.sent))
		c.addNumber("queued", float64(state.queued))
		c.add("quota", state.quota)

		if attempts.Answered == 0 {
			c.add("p50", nil)
			c.add("p95", nil)
			return
		}
		var h histogram
		for i := range point {
			h.merge(point[i].counts.latencies)
		}
		c.addNumber("p50", roundToMilli(h.percentile(50)))
		c.addNumber("p95", roundToMilli(h.percentile(95)))
	})
	return c
}

// roundToMilli keeps the JSON short.
func roundToMilli(seconds float64) float64 { return math.Round(1000*seconds) / 1000 }
